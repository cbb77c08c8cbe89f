"""Score one scene against query vectors (Eq. 10 and B.5)."""

from dataclasses import dataclass

import faiss
import numpy as np
from jaxtyping import Float32, Integer

from retri3d.analysis.result import Regions

VIEW_WEIGHTS = (0.5, 0.3, 0.2)
"""A scene scores by the best region of each of its best views, so that one lucky glimpse counts less than a thing
seen from several sides. Eq. 10 is the special case of one view."""
BEST_VECTOR = (1.0,)
Queries = Float32[np.ndarray, "queries d"]


@dataclass(frozen=True)
class Match:
    score: float
    rows: Integer[np.ndarray, "views"]
    """The best region of each of the best views, best first."""
    weights: Float32[np.ndarray, "views"]
    scores: Float32[np.ndarray, "regions"]


class SceneIndex:
    """One scene's regions in FAISS, which scores the stored four-bit codes as they are."""

    def __init__(self, regions: Regions) -> None:
        self.regions = regions
        self._index = faiss.IndexScalarQuantizer(
            len(regions.steps), faiss.ScalarQuantizer.QT_4bit_uniform, faiss.METRIC_INNER_PRODUCT
        )
        # FAISS decodes a level as low + span * (level + 0.5) / 15, so with these it gives the level itself.
        faiss.copy_array_to_vector(np.array([-0.5, 15], np.float32), self._index.sq.trained)
        self._index.is_trained = True
        self._index.add_sa_codes(regions.codes)
        self._wholes = regions.wholes

    def scores(self, queries: Queries) -> Float32[np.ndarray, "queries regions"]:
        _, found, rows = self._index.range_search(queries * self.regions.steps, -1e30)
        scores = np.empty((len(queries), len(self.regions)), np.float32)
        np.put_along_axis(scores, rows.reshape(scores.shape), found.reshape(scores.shape), axis=1)
        return scores + (queries @ self.regions.lowest)[:, None]

    def match(self, queries: Queries, view_weights: tuple[float, ...] = VIEW_WEIGHTS) -> list[Match]:
        weights = np.array(view_weights[: len(self._wholes)], np.float32)
        weights /= weights.sum()
        matches, ends = [], [*self._wholes.tolist(), len(self.regions)]
        for scores in self.scores(queries):
            views = np.argsort(-np.maximum.reduceat(scores, self._wholes), kind="stable")[: len(weights)].tolist()
            rows = np.array([ends[view] + scores[ends[view] : ends[view + 1]].argmax() for view in views])
            matches.append(Match(float(weights @ scores[rows]), rows, weights, scores))
        return matches


def combined(scores: Float32[np.ndarray, "... texts"]) -> Float32[np.ndarray, "..."]:
    """B.5 ranks by the product of exp(1 + score) over the texts. The mean gives the same order, on one text's scale."""
    return np.mean(scores, axis=-1)
