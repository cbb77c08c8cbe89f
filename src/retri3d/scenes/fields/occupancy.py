"""March rays through a grid of occupied cells, skipping empty space."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from retri3d.arrays import Bool, Float
from retri3d.lanes import kernel
from retri3d.scenes.fields.network import Rows
from retri3d.scenes.fields.volume import SAMPLES_A_ROUND, Field, Intervals, Walk, in_jobs
from retri3d.scenes.scene import Bounds

PROBED_CELLS = 128
STEPS_A_CELL = 2
EMPTY = 0.01
"""A cell is empty where a ray across it would lose less than this share of its light."""


class Stride(NamedTuple):
    least: float
    growth: float
    """A step is at least this share of the distance."""


@dataclass(frozen=True)
class Occupancy:
    cells: Bool[np.ndarray, "cascades side side side"]
    """Each cascade covers a cube twice as wide as the one before, about the same centre."""
    centre: float
    """On every axis."""
    side: float
    """Of the first cube."""
    stride: Stride
    crop: Bounds
    to_crop: Float[np.ndarray, "3 3"]
    """Turns a point into the frame of `crop`."""

    def walk(self, origins: Rows, directions: Rows) -> Walk:
        with np.errstate(divide="ignore", invalid="ignore"):
            crossings = (self.crop[:, None] - origins @ self.to_crop.T) / (directions @ self.to_crop.T)
        return self.walk_between(origins, directions, np.fmin(*crossings).max(axis=1), np.fmax(*crossings).min(axis=1))

    def walk_between(self, origins: Rows, directions: Rows, starts: np.ndarray, ends: np.ndarray) -> Walk:
        travelled, centred = np.maximum(starts, 0) + self.stride.least / 2, (origins - self.centre).astype(np.float64)

        def advance(rays: np.ndarray) -> Intervals:
            return _march(self.cells, self.side, self.stride, centred, directions, rays, travelled, ends)

        return advance


def probe_occupancy(field: Field, side: float) -> Occupancy:
    """For a field that comes with no grid: one over a cube about the origin."""
    from scipy.ndimage import maximum_filter

    cell = side / PROBED_CELLS
    along = ((np.arange(PROBED_CELLS) + 0.5) * cell - side / 2).astype(np.float32)

    def densities(slab: slice) -> np.ndarray:
        return field.density(np.stack(np.meshgrid(along[slab], along, along, indexing="ij"), -1).reshape(-1, 3))[0]

    dense = np.concatenate(in_jobs(PROBED_CELLS, 1, densities)).reshape((PROBED_CELLS,) * 3) * cell > EMPTY
    box = np.outer([-0.5, 0.5], [side] * 3)
    return Occupancy(maximum_filter(dense, 3)[None], 0.0, side, Stride(cell / STEPS_A_CELL, 0.0), box, np.eye(3))


@kernel
def _march(
    cells: np.ndarray,
    side: float,
    stride: Stride,
    origins: np.ndarray,
    directions: np.ndarray,
    rays: np.ndarray,
    travelled: np.ndarray,
    ends: np.ndarray,
) -> Intervals:
    distances = np.zeros((len(rays), SAMPLES_A_ROUND), np.float32)
    lengths = np.zeros((len(rays), SAMPLES_A_ROUND), np.float32)
    count, cell = cells.shape[1], np.empty(3, np.int64)
    for row, ray in enumerate(rays):
        distance, taken = travelled[ray], 0
        while taken < SAMPLES_A_ROUND and distance < ends[ray]:
            extent, cascade, width = 0.0, 0, side
            for axis in range(3):
                extent = max(extent, abs(origins[ray, axis] + distance * directions[ray, axis]))
            while 2 * extent > width and cascade < len(cells) - 1:
                cascade, width = cascade + 1, 2 * width
            to_next_cell = np.inf
            for axis in range(3):
                heading = directions[ray, axis]
                place = ((origins[ray, axis] + distance * heading) / width + 0.5) * count
                cell[axis] = min(max(int(place), 0), count - 1)
                if heading:
                    to_next_cell = min(to_next_cell, (cell[axis] + (heading > 0) - place) / heading * width / count)
            length = max(stride.least, distance * stride.growth, distance * 1e-9)
            if cells[cascade, cell[0], cell[1], cell[2]]:
                distances[row, taken], lengths[row, taken] = distance, length
                distance, taken = distance + length, taken + 1
            else:
                distance += length * max(np.ceil(to_next_cell / length), 1.0)
        travelled[ray] = distance
    return distances, lengths
