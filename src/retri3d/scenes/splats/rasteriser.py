"""The CPU rasteriser: project on every core, then draw rows of tiles on every core."""

from collections import deque

import numpy as np

from retri3d.camera import Camera
from retri3d.scenes import lanes
from retri3d.scenes.scene import Color, Frame
from retri3d.scenes.splats import blending, projection
from retri3d.scenes.splats.packing import Packed
from retri3d.scenes.splats.tiling import TILE
from retri3d.scenes.srgb import to_linear, to_srgb
from retri3d.threads import available, spread

BLOCKS_A_JOB = 4096


class Rasteriser:
    """Any number of threads may render at once."""

    def __init__(self, packed: Packed, near: float, dilation: float, antialiased: bool, linear_light: bool) -> None:
        self._packed = packed
        self._near = near
        self._dilation = dilation
        self._antialiased = antialiased
        self._linear_light = linear_light
        self._idle_buffers: deque[tuple[np.ndarray, np.ndarray]] = deque()

    def render(self, camera: Camera, background: Color) -> Frame:
        packed, lens = self._packed, self._lens(camera)
        count = len(packed.blocks)
        try:  # Fresh memory costs more to touch than the projection does to compute.
            splats, boxes = self._idle_buffers.pop()
        except IndexError:
            splats, boxes = lanes.allocate(count, projection.FIELDS), np.zeros((count, 4), np.int16)
        stride = max(BLOCKS_A_JOB, -(-count // (4 * available())))
        spread(
            lambda first: projection.project(
                packed.blocks, packed.spheres, first, min(first + stride, count), lens, splats, boxes
            ),
            range(0, count, stride),
        )
        planes = np.empty((blending.PLANES, camera.height, camera.width), np.float32)
        rgb = np.empty((camera.height, camera.width, 3), np.float32)

        def draw(top: int) -> None:
            blending.draw_strip(packed.blocks, packed.rows, packed.harmonics, splats, boxes, lens, top, planes)

        # The middle rows are the busiest, so they start first.
        spread(draw, sorted(range(0, camera.height, TILE), key=lambda top: abs(2 * top + TILE - camera.height)))
        self._idle_buffers.append((splats, boxes))

        light = planes[blending.LIGHT]
        for channel, shade in enumerate(background):
            if self._linear_light:
                rgb[..., channel] = to_srgb(planes[channel] + light * to_linear(shade))
            else:
                rgb[..., channel] = planes[channel] + light * shade if shade else planes[channel]
        alpha = 1 - light
        blur = np.exp2(np.minimum(planes[blending.LOG_BLUR] / np.maximum(alpha, 1e-6), 8))
        return Frame(rgb.clip(0, 1, out=rgb), alpha, planes[blending.DEPTH], blur)

    def _lens(self, camera: Camera) -> projection.Lens:
        position, right, down, forward = (
            tuple(vector.tolist())
            for vector in (camera.position - self._packed.origin, *camera.rotation.T.astype(float))
        )
        size = int(camera.width), int(camera.height)
        fx, fy, cx, cy = map(float, (camera.fx, camera.fy, camera.cx, camera.cy))
        return projection.Lens(
            *size, fx, fy, cx, cy, position, right, down, forward, self._near, self._dilation, self._antialiased
        )
