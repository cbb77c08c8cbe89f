"""The CPU rasteriser: project on every core, then draw rows of tiles on every core."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from retri3d import lanes
from retri3d.arrays import Float32
from retri3d.camera import Camera
from retri3d.scenes.scene import Color, Frame
from retri3d.scenes.splats import blending, projection, unblending
from retri3d.scenes.splats.packing import Packed
from retri3d.scenes.splats.tiling import TILE
from retri3d.scenes.srgb import to_linear, to_srgb
from retri3d.threads import in_parts, spread


class Projected(NamedTuple):
    splats: np.ndarray
    boxes: np.ndarray
    lens: projection.Lens


def composited(planes: np.ndarray, light: np.ndarray, background: Color, linear_light: bool) -> np.ndarray:
    """The first three planes over the background, as sRGB [h, w, 3]."""
    rgb = np.empty((*light.shape, 3), np.float32)
    for channel, shade in enumerate(background):
        if linear_light:
            rgb[..., channel] = to_srgb(planes[channel] + light * to_linear(shade))
        else:
            rgb[..., channel] = planes[channel] + light * shade if shade else planes[channel]
    return rgb.clip(0, 1, out=rgb)


class Rasteriser:
    """Any number of threads may render at once."""

    def __init__(self, packed: Packed, near: float, dilation: float, antialiased: bool, linear_light: bool) -> None:
        self._packed = packed
        self._near = near
        self._dilation = dilation
        self._antialiased = antialiased
        self._linear_light = linear_light
        self._idle_buffers: deque[tuple[np.ndarray, np.ndarray]] = deque()

    @contextmanager
    def projected(self, camera: Camera) -> Iterator[Projected]:
        packed, lens = self._packed, self.lens(camera)
        count = len(packed.blocks)
        try:  # Fresh memory costs more to touch than the projection does to compute.
            splats, boxes = self._idle_buffers.pop()
        except IndexError:
            splats, boxes = lanes.allocate(count, projection.FIELDS), np.zeros((count, 4), np.int16)
        in_parts(count, lambda *part: projection.project(packed.blocks, packed.spheres, *part, lens, splats, boxes))
        yield Projected(splats, boxes, lens)
        self._idle_buffers.append((splats, boxes))

    def draw(self, projected: Projected) -> Float32[np.ndarray, "planes h w"]:
        packed, height = self._packed, projected.lens.height
        planes = np.empty((blending.PLANES, height, projected.lens.width), np.float32)
        # The middle rows are the busiest, so they start first.
        tops = sorted(range(0, height, TILE), key=lambda top: abs(2 * top + TILE - height))
        spread(
            lambda top: blending.draw_strip(packed.blocks, packed.rows, packed.harmonics, *projected, top, planes), tops
        )
        return planes

    def pull_back(
        self, projected: Projected, planes: np.ndarray, upstream: np.ndarray, sums: Sequence[np.ndarray]
    ) -> None:
        """Add the gradient of each splat to one of `sums`, given that of the `planes`. Each has its own thread."""
        strips = range(0, projected.lens.height, TILE)

        def work(part: int) -> None:
            for top in strips[part :: len(sums)]:
                unblending.pull_strip(self._packed.blocks, *projected, top, planes, upstream, sums[part])

        spread(work, range(len(sums)))

    def lifted(self, camera: Camera, maps: Float32[np.ndarray, "k h w"]) -> Float32[np.ndarray, "k gaussians"]:
        """The gradient of a Gaussian's colour is its blend weights."""
        upstream, rows = np.zeros((blending.PLANES, *maps.shape[1:]), np.float32), self._packed.rows
        upstream[: len(maps)] = maps
        sums = unblending.no_sums(len(self._packed.blocks))
        with self.projected(camera) as projected:
            self.pull_back(projected, upstream, upstream, [sums])
        lifted = np.empty((len(maps), len(rows)), np.float32)
        lifted[:, rows] = sums[:, : len(maps)].transpose(1, 0, 2).reshape(len(maps), -1)[:, : len(rows)]
        return lifted

    def render(self, camera: Camera, background: Color) -> Frame:
        with self.projected(camera) as projected:
            planes = self.draw(projected)
        light = planes[blending.LIGHT]
        alpha = 1 - light
        blur = np.exp2(np.minimum(planes[blending.LOG_BLUR] / np.maximum(alpha, 1e-6), 8))
        return Frame(composited(planes, light, background, self._linear_light), alpha, planes[blending.DEPTH], blur)

    def lens(self, camera: Camera) -> projection.Lens:
        position, right, down, forward = (
            tuple(vector.tolist())
            for vector in (camera.position - self._packed.origin, *camera.rotation.T.astype(float))
        )
        size = int(camera.width), int(camera.height)
        fx, fy, cx, cy = map(float, (camera.fx, camera.fy, camera.cx, camera.cy))
        return projection.Lens(
            *size, fx, fy, cx, cy, position, right, down, forward, self._near, self._dilation, self._antialiased
        )
