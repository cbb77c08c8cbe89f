"""Look at a scene through the encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from retri3d.arrays import Bool, Float32
from retri3d.camera import Camera
from retri3d.clock import Clock
from retri3d.errors import SceneError
from retri3d.scenes.scene import Frame, Scene, details_of
from retri3d.threads import spread
from retri3d.vision.encoder import Encoder, Encoding, Glance, Pictures
from retri3d.vision.pictures import squares

BATCH = 16
MIN_COVER = 0.15
"""A region in which less is drawn is left out, as the paper leaves out nearly empty masks."""
SPOTS = 56
"""The side of the grid of pixels from which a region's position is picked."""


@dataclass(frozen=True)
class Sight:
    """One view at full resolution, and its regions. Row 0 is the whole picture."""

    camera: Camera
    picture: Image.Image
    vectors: Float32[np.ndarray, "regions d"]
    masks: Bool[np.ndarray, "regions h w"]
    offsets: Float32[np.ndarray, "regions 3"]
    """From the camera to a point of the surface in each region; NaN where that is not known."""


class Observer:
    def __init__(self, scene: Scene, encoder: Encoder, clock: Clock | None = None) -> None:
        self.scene = scene
        self.encoder = encoder
        self.clock = clock or Clock()

    def render(self, cameras: Sequence[Camera], shorter_side: int) -> list[tuple[Camera, Frame]]:
        sized = [
            camera.resized(round(shorter_side * max(camera.width / camera.height, camera.height / camera.width)))
            for camera in cameras
        ]
        with self.clock.timing("rendering"):
            details = details_of(self.scene)
            draw = partial(self.scene.render, background=details.background)
            frames = spread(draw, sized) if details.thread_safe else list(map(draw, sized))
        for camera, frame in zip(sized, frames, strict=True):
            if np.shape(frame.rgb) != (camera.height, camera.width, 3):
                raise SceneError(f"it rendered {np.shape(frame.rgb)} for a camera of {camera.width} x {camera.height}")
        return list(zip(sized, frames, strict=True))

    def small_pictures(self, cameras: Sequence[Camera]) -> Pictures:
        """The paper's low-resolution renderings, at half the encoder's size."""
        side = self.encoder.size // 2
        return squares([frame.picture() for _, frame in self.render(cameras, side)], side)

    def glance(self, cameras: Sequence[Camera], layer: int) -> list[Glance]:
        pictures = self.small_pictures(cameras)
        with self.clock.timing("noise analysis"):
            return self.encoder.glance(pictures, layer)

    def gists(self, cameras: Sequence[Camera]) -> Float32[np.ndarray, "cameras features"]:
        pictures = self.small_pictures(cameras)
        with self.clock.timing("encoding"):
            return np.array([glance.gist for glance in self.encoder.glance(pictures, self.encoder.noise_layer)])

    def look(self, cameras: Sequence[Camera]) -> list[Sight]:
        sights: list[Sight] = []
        for first in range(0, len(cameras), BATCH):
            rendered = self.render(
                cameras[first : first + BATCH], self.encoder.size * details_of(self.scene).oversampling
            )
            with self.clock.timing("rendering"):
                pictures = spread(Frame.picture, [frame for _, frame in rendered])
                small = squares(pictures, self.encoder.size)
            with self.clock.timing("encoding"):
                encodings = self.encoder.encode(small)
            with self.clock.timing("storing"):
                seen = zip(*zip(*rendered, strict=True), pictures, encodings, strict=True)
                sights += spread(lambda parts: _sight(*parts), seen)
        return sights


def _sight(camera: Camera, frame: Frame, picture: Image.Image, encoding: Encoding) -> Sight:
    vectors, masks = encoding.vectors, encoding.masks
    along = (np.arange(SPOTS) + 0.5) / SPOTS
    rows, columns = (along * camera.height).astype(int), (along * camera.width).astype(int)
    regions = masks[:, (along * masks.shape[1]).astype(int)][:, :, (along * masks.shape[2]).astype(int)]
    solid = np.ones((SPOTS, SPOTS), dtype=bool) if frame.alpha is None else frame.alpha[rows][:, columns] > 0.5
    kept = (regions & solid).sum(axis=(1, 2)) >= MIN_COVER * regions.sum(axis=(1, 2))
    kept[0] = True
    vectors, masks, regions = vectors[kept], masks[kept], regions[kept] & solid
    if frame.alpha is not None:
        drawn = (
            np.asarray(Image.fromarray(solid.astype(np.float32)).resize(masks.shape[:0:-1], Image.Resampling.BOX)) > 0
        )
        masks = np.where((masks & drawn).any(axis=(1, 2), keepdims=True), masks & drawn, masks)
    offsets = np.full((len(masks), 3), np.nan, np.float32)
    if frame.depth is not None:
        depth = frame.depth[rows][:, columns]
        spots, found = _foreground_centres(regions & (depth > 0), depth)
        rays = camera.rays(np.column_stack([columns[spots % SPOTS], rows[spots // SPOTS]]) + 0.5)
        offsets[found] = (rays * depth.ravel()[spots, None])[found]
    return Sight(camera, picture, vectors, masks, offsets)


def _foreground_centres(
    regions: Bool[np.ndarray, "n h w"], depth: Float32[np.ndarray, "h w"]
) -> tuple[np.ndarray, np.ndarray]:
    """For each region, the pixel that is most central and not behind the rest, and whether it has any pixel."""
    members = regions.reshape(len(regions), -1)
    shares = members.astype(np.float32) / np.maximum(members.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    y, x = np.indices(depth.shape, np.float32).reshape(2, -1)
    distances = (x - (shares @ x)[:, None]) ** 2 + (y - (shares @ y)[:, None]) ** 2
    log_depth = np.log(np.maximum(depth.ravel(), 1e-30))
    behind = np.maximum(log_depth - (shares @ log_depth)[:, None], 0)
    costs = distances / np.maximum(members.sum(axis=1, keepdims=True, dtype=np.float32), 1) + 2 * behind
    return np.where(members, costs, np.inf).argmin(axis=1), members.max(axis=1)
