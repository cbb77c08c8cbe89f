"""What close views say of each Gaussian: the pixels' matches, lifted through the renderer's blend weights."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import minimum_filter
from scipy.special import expit

from retri3d.arrays import Float32
from retri3d.camera import Camera, Vector, unit
from retri3d.scenes.splats.scene import SplatScene
from retri3d.vision.encoder import Encoder, Pictures
from retri3d.vision.pictures import squares
from retri3d.vision.vocabulary import Vocabulary

SYNONYM = 0.35
"""A name that is this like the query is no rival to it."""
RIVAL_WEIGHT = 0.3
ABSENT = 0.035
"""No patch of a thing that is there scores below this at its best."""
CUTOFF, SOFTNESS = 0.4, 0.12
"""As shares of the best patches' score."""
THICKNESS = 0.45
EARLIER = 0.7
"""What earlier rounds still count, since they were framed on a guess."""


class Evidence:
    def __init__(self, scene: SplatScene, encoder: Encoder, vocabulary: Vocabulary, query: np.ndarray) -> None:
        self._scene, self._encoder, self._query = scene, encoder, query
        self._rivals = vocabulary.names[unit(vocabulary.names) @ unit(query) < SYNONYM]
        self.support = np.zeros(len(scene.gaussians), np.float32)
        """Of `weight`, the part that fell on the thing."""
        self.weight = np.zeros(len(scene.gaussians), np.float32)
        """The area that each Gaussian has shown, so that far views count as near ones do."""
        self._unit = float(np.ptp(scene.bounds, axis=0).max()) / 1000
        self.peak = 0.0

    def look(self, cameras: Sequence[Camera], centre: Vector | None = None, radius: float = np.inf) -> float:
        """`centre` and `radius` are the thing's, once they are known. Tells how well these views match, from 0 to 1."""
        size = self._encoder.size
        frames = [self._scene.render(camera.resized(2 * size)) for camera in cameras]
        patches = _patches(self._encoder, squares([frame.picture() for frame in frames], size))
        margins = patches @ self._query - RIVAL_WEIGHT * (patches @ self._rivals.T).max(axis=3)
        views = []
        for camera, frame, coarse in zip((each.resized(size) for each in cameras), frames, margins, strict=True):
            margin = _resized(coarse, camera, Image.Resampling.BILINEAR)
            depth = _resized(frame.depth, camera, Image.Resampling.NEAREST)
            own = (depth > 0) & (centre is None or np.linalg.norm(camera.unproject(depth) - centre, axis=2) < radius)
            best = np.quantile(margin[own], 0.997 if centre is None else 0.93) if own.any() else 0
            views.append((camera, margin, depth, best))
        self.peak = max(self.peak, *(best for *_, best in views))
        top = max(self.peak, ABSENT)
        self.support *= EARLIER
        self.weight *= EARLIER
        for camera, margin, depth, best in views:
            # From some sides a thing is hard to know. Such a view is judged more mildly, and counts less.
            chance = expit((margin / max(best, 0.3 * top) - CUTOFF) / SOFTNESS)
            support, weight = self._scene.lifted(
                camera, np.stack([chance, np.ones_like(chance)]) * np.clip(best / top, 0.1, 1) ** 2
            )
            front = minimum_filter(np.where((depth > 0) & (chance > 0.5), depth, np.inf), 2 * size // len(margins[0]))
            rows = np.flatnonzero(weight)
            pixels, depths = camera.project(self._scene.gaussians.means[rows])
            x, y = pixels.clip(0, (camera.width - 1, camera.height - 1)).astype(int).T
            # A patch matches as a whole, and what is seen past or through the thing lies behind the nearest of it.
            in_front = np.exp(-((np.maximum(depths - front[y, x], 0) / (THICKNESS * radius)) ** 4))
            self.support[rows] += support[rows] * in_front * (areas := (depths / camera.fx / self._unit) ** 2)
            self.weight[rows] += weight[rows] * areas
        return float(np.quantile([best for *_, best in views], 0.75)) / top


def _resized(values: np.ndarray | None, camera: Camera, way: Image.Resampling) -> np.ndarray:
    return np.asarray(Image.fromarray(np.asarray(values)).resize((camera.width, camera.height), way))


def _patches(encoder: Encoder, pictures: Pictures) -> Float32[np.ndarray, "n h w d"]:
    """Where an encoder has no vector for each patch, those of the small regions over it stand in."""
    if hasattr(encoder, "patches"):
        return encoder.patches(pictures)
    maps = []
    for encoding in encoder.encode(pictures):
        shares = encoding.masks / encoding.masks.sum(axis=(1, 2), keepdims=True) ** 2.0
        maps.append(unit(np.tensordot(shares, encoding.vectors, (0, 0))))
    return np.array(maps, np.float32)
