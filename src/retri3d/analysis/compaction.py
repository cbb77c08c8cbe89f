"""Fit a scene's pictures and regions into its share of the library."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from retri3d.analysis.result import Regions, View
from retri3d.arrays import Float32
from retri3d.threads import spread
from retri3d.views.observer import Sight
from retri3d.vision.vocabulary import Vocabulary

SCENE_BYTES = 940_000
"""With the database's own overhead, under a megabyte."""
PICTURE_BYTES = 280_000
VIEW_OVERHEAD = 900
QUALITY = 55
SIDES = (448, 384, 320, 256, 224, 192, 160, 128)
TEMPERATURE = 0.02
"""A region that matches a name better by this much counts e times more."""


def compact(sights: Sequence[Sight], vocabulary: Vocabulary | None) -> tuple[list[View], Regions]:
    """With a vocabulary, the least useful regions give way until the scene fits SCENE_BYTES. Without, all stay."""
    views = [View(sight.camera, picture) for sight, picture in zip(sights, _pictures(sights), strict=True)]
    vectors, offsets, masks = (
        np.concatenate([getattr(sight, name) for sight in sights]) for name in ("vectors", "offsets", "masks")
    )
    numbers = np.repeat(np.arange(len(sights)), [len(sight.vectors) for sight in sights])
    room = SCENE_BYTES - sum(len(view.picture) + VIEW_OVERHEAD for view in views)
    fitting = max(room // (vectors.shape[1] // 2 + masks[0].size // 8 + 16), len(sights))
    kept = np.arange(len(vectors))
    if vocabulary and fitting < len(vectors):
        usefulness = np.concatenate([_usefulness(sight.vectors, vocabulary) for sight in sights])
        kept = np.sort(np.argsort(-usefulness, kind="stable")[:fitting])
    return views, Regions.compress(vectors[kept], numbers[kept], offsets[kept], masks[kept])


def _usefulness(vectors: Float32[np.ndarray, "regions d"], vocabulary: Vocabulary) -> np.ndarray:
    """A region is worth keeping for the names that it matches better than any other region of its view does."""
    scores = vectors @ vocabulary.names.T
    usefulness = np.bincount(scores.argmax(axis=0), np.exp(scores.max(axis=0) / TEMPERATURE), len(vectors))
    usefulness[0] = np.inf
    return usefulness


def _webp(picture: Image.Image, side: int) -> bytes:
    small, stream = picture.copy(), io.BytesIO()
    small.thumbnail((side, side), Image.Resampling.BILINEAR)
    small.save(stream, "WEBP", quality=QUALITY, method=1)
    return stream.getvalue()


def _pictures(sights: Sequence[Sight]) -> list[bytes]:
    """The cover at the largest size, and the others as large as their share allows."""
    cover = _webp(sights[0].picture, SIDES[0])
    share = (PICTURE_BYTES - len(cover)) / max(len(sights) - 1, 1)
    # Bytes grow a little slower than pixels do.
    side = next((side for side in SIDES if len(cover) * (side / SIDES[0]) ** 1.6 <= share), SIDES[-1])
    return [cover, *spread(lambda sight: _webp(sight.picture, side), sights[1:])]
