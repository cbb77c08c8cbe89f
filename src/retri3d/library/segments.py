"""One file of the index: the regions of a run of scenes, shortened to 192 bytes each, in inverted lists."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from retri3d.analysis.result import Regions
from retri3d.arrays import Float32
from retri3d.threads import blas_threads, spread

DIMENSIONS = 384
VIEW_BITS = 10
"""A vector's id is its scene's, then its view's number."""
SAMPLED_SCENES, SAMPLES_A_LIST = 256, 32
SCENES_AT_ONCE = 32
SPREAD = 0.3
"""Queries are taken to be like the vocabulary's names, plus this much of anything at all."""
CODE_RANGE = 5.5
"""In standard deviations. It is wide, since the vectors that a query finds are those that stand out."""


def build_segment(
    scenes: Sequence[int], regions_of: Callable[[int], Regions | None], names: np.ndarray, path: Path
) -> None:
    """`regions_of` gives None for a scene that has gone meanwhile."""
    rng, chosen = np.random.default_rng(0), scenes[:: len(scenes) // SAMPLED_SCENES + 1]
    sampled = [regions for regions in map(regions_of, chosen) if regions]
    lists = 2 ** round(np.log2(1.5 * np.sqrt(max(sum(map(len, sampled)) * len(scenes) / len(chosen), 1))))
    each = lists * SAMPLES_A_LIST // max(len(sampled), 1) + 1
    sample = np.concatenate([regions.vectors(rng.permutation(len(regions))[:each]) for regions in sampled] or [names])
    mean = sample.mean(axis=0)
    for_vectors, for_queries = _projections(sample - mean, names)
    # A last dimension, 1 in every vector, gives back the query's product with the mean.
    for_vectors, for_queries = np.pad(for_vectors, ((0, 0), (0, 1))), np.column_stack([for_queries, mean])
    offset = np.eye(for_vectors.shape[1], dtype=np.float32)[-1] - mean @ for_vectors
    short, width = sample @ for_vectors + offset, for_vectors.shape[1]

    means = faiss.Kmeans(width, min(lists, len(short)), niter=8, min_points_per_centroid=1, seed=0)
    means.train(short)
    centres = faiss.IndexFlatIP(width)
    centres.add(means.centroids)
    index = faiss.IndexIVFScalarQuantizer(
        centres, width, means.k, faiss.ScalarQuantizer.QT_4bit, faiss.METRIC_INNER_PRODUCT
    )
    residuals = short - means.centroids[_nearest(short, means.centroids)]
    reach = CODE_RANGE * residuals.std(axis=0) + 1e-9
    faiss.copy_array_to_vector(np.concatenate([-reach * 16 / 15, 2 * reach]).astype(np.float32), index.sq.trained)
    index.is_trained = True

    def shortened(scene: int) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        if not (regions := regions_of(scene)):
            return None
        short = regions.times(for_vectors) + offset
        return short, _nearest(short, means.centroids), scene << VIEW_BITS | regions.views.astype(np.int64)

    for first in range(0, len(scenes), SCENES_AT_ONCE):
        with blas_threads(1):
            parts = list(filter(None, spread(shortened, scenes[first : first + SCENES_AT_ONCE])))
        if parts:
            short, chosen_lists, ids = map(np.concatenate, zip(*parts, strict=True))  # FAISS keeps only addresses.
            add_preassigned(index, short, chosen_lists, ids)
    shorten = faiss.LinearTransform(*for_queries.shape, False)
    faiss.copy_array_to_vector(for_queries.T.ravel(), shorten.A)
    shorten.is_trained = True
    with path.open("wb") as stream:
        faiss.write_index(faiss.IndexPreTransform(shorten, index), faiss.PyCallbackIOWriter(stream.write))


def _projections(centred: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For vectors and for queries. Texts lie far from pictures, so what is kept is what moves their products most."""
    moments = names.T @ names / len(names)
    variances, axes = np.linalg.eigh(moments + SPREAD * np.trace(moments) / len(moments) * np.eye(len(moments)))
    stretch, shrink = axes * variances**0.5, axes * variances**-0.5
    stretched = centred @ stretch.astype(np.float32)
    kept = np.linalg.eigh(stretched.T @ stretched)[1][:, ::-1][:, : min(DIMENSIONS, len(moments)) - 1]
    return (stretch @ kept).astype(np.float32), (shrink @ kept).astype(np.float32)


def _nearest(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Lists are filled by distance, and chosen by product."""
    centred = centres[:, :-1]
    products = vectors[:, :-1] @ centred.T
    products -= np.einsum("ij,ij->i", centred, centred) / 2
    return products.argmax(axis=1)


def checksum_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:24]


class SegmentFile:
    """Mapped into memory, not read."""

    def __init__(self, path: Path) -> None:
        self._whole = faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC)
        self._lists = faiss.extract_index_ivf(self._whole).nlist

    def scan(self, query: Float32[np.ndarray, "d"], share: float) -> tuple[np.ndarray, np.ndarray]:
        """The rough scores and the ids of all vectors in the best `share` of the lists."""
        probes = faiss.SearchParametersIVF(nprobe=int(np.ceil(min(share, 1) * self._lists)))
        return self._whole.range_search(query[None], -1e30, params=probes)[1:]
