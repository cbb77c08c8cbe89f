"""Gaussians that can be drawn, differentiated and stepped."""

from collections.abc import Callable

import numpy as np

from retri3d import lanes
from retri3d.arrays import Float32
from retri3d.camera import Camera, Vector, unit
from retri3d.lanes import WIDTH
from retri3d.scenes.splats import packing, projection, unblending
from retri3d.scenes.splats.gaussians import Gaussians, logit, sigmoid
from retri3d.scenes.splats.packing import COLOR, MEAN, OPACITY, QUAT, SCALE, Packed
from retri3d.scenes.splats.rasteriser import Rasteriser
from retri3d.scenes.splats.scene import CLASSIC_DILATION
from retri3d.threads import available, in_parts
from retri3d.training.splats import parameters
from retri3d.training.splats.parameters import HARMONICS

Rows = Float32[np.ndarray, "n fields"]
Planes = Float32[np.ndarray, "planes h w"]
MOST_THREADS = 8
"""Each needs sums of its own."""


def rows_of(gaussians: Gaussians, origin: Vector) -> Rows:
    columns = gaussians.means - origin, gaussians.quats, np.log(gaussians.scales), gaussians.colors
    rest = logit(gaussians.opacities[:, None]), gaussians.harmonics.reshape(len(gaussians), -1)
    return np.hstack([*columns, *rest], dtype=np.float32)


def gaussians_of(rows: Rows, origin: Vector) -> Gaussians:
    means, quats, scales, colors, logits, rest = np.split(rows, [QUAT, SCALE, COLOR, OPACITY, HARMONICS], axis=1)
    harmonics = rest.reshape(len(rows), rest.shape[1] // 3, 3)
    return Gaussians(means + origin, unit(quats), np.exp(scales), sigmoid(logits[:, 0]), colors, harmonics)


class Cloud:
    """The LOG_BLUR plane of its pictures holds the blended depth."""

    def __init__(self, rows: Rows, origin: Vector, near: float, moments: tuple[Rows, Rows] | None = None) -> None:
        """`moments` are Adam's. Drawing is quickest where neighbours lie together."""
        self.count = len(rows)
        self.values = _blocked(rows)
        self._means, self._squares = map(_blocked, moments or (np.zeros_like(rows),) * 2)
        self.gradient = _blocked(np.zeros_like(rows))
        count = len(self.values)
        self.strain = np.zeros((count, WIDTH), np.float32)
        """Of the last view."""
        self._gains, self._blocks = lanes.allocate(count, 1), lanes.allocate(count, packing.FIELDS)
        self._sums = [unblending.no_sums(count) for _ in range(min(available(), MOST_THREADS))]
        everywhere = np.tile(np.array([0, 0, 0, np.inf], np.float32), (count, 1))
        packed = Packed(origin, self._blocks, everywhere, np.empty(0, np.uint32), np.empty((0, 3, 0), np.float32))
        self._rasteriser = Rasteriser(packed, near, CLASSIC_DILATION, antialiased=False, linear_light=False)

    def rows(self, blocked: np.ndarray) -> Rows:
        return blocked.transpose(0, 2, 1).reshape(-1, blocked.shape[1])[: self.count]

    def state(self) -> tuple[Rows, Rows, Rows]:
        """The rows and their moments."""
        return self.rows(self.values), self.rows(self._means), self.rows(self._squares)

    def differentiate(self, camera: Camera, gains: np.ndarray | float, loss: Callable[[Planes], Planes]) -> None:
        """Set `gradient`. `loss` is given the picture and gives its gradient. `gains` multiply the opacities."""
        lens, blocks, count = self._rasteriser.lens(camera), self._blocks, len(self._blocks)
        self._gains.ravel()[: self.count], self._gains.ravel()[self.count :] = gains, 0
        in_parts(count, lambda *part: parameters.activate(self.values, self._gains, *part, lens, blocks))
        with self._rasteriser.projected(camera) as projected:
            splats = projected.splats
            splats[:, projection.LOG_BLUR] = splats[:, projection.DEPTH]
            planes = self._rasteriser.draw(projected)
            self._rasteriser.pull_back(projected, planes, loss(planes), self._sums)
            total = self._sums[0]

            def pull(first: int, last: int) -> None:
                for other in self._sums[1:]:
                    total[first:last] += other[first:last]
                parameters.pull_parameters(self.values, blocks, splats, total, first, last, lens, self.gradient)
                self.strain[first:last] = total[first:last, unblending.STRAIN]
                for sums in self._sums:
                    sums[first:last] = 0

            in_parts(count, pull)

    def step(self, rates: Float32[np.ndarray, "fields"], limits: Float32[np.ndarray, "2 fields"]) -> None:
        arrays = self.values, self.gradient, self._means, self._squares
        in_parts(len(self.values), lambda *part: parameters.adam(*arrays, *part, rates, limits))


def _blocked(rows: Rows) -> np.ndarray:
    """The last block is filled up with copies, which are never drawn."""
    blocks = lanes.allocate(-(-len(rows) // WIDTH), rows.shape[1])
    blocks[:] = (
        np.pad(rows, ((0, -len(rows) % WIDTH), (0, 0)), "edge").reshape(len(blocks), WIDTH, -1).transpose(0, 2, 1)
    )
    return blocks


def by_field(
    fields: int, mean: float, quat: float, scale: float, color: float, opacity: float, rest: float
) -> np.ndarray:
    widths = np.diff([MEAN, QUAT, SCALE, COLOR, OPACITY, HARMONICS, fields])
    return np.repeat(np.array([mean, quat, scale, color, opacity, rest], np.float32), widths)
