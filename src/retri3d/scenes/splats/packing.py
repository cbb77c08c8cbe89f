"""Lay Gaussians out for the rasteriser: neighbours together, sixteen to a block."""

from dataclasses import dataclass

import numpy as np

from retri3d import lanes
from retri3d.arrays import Float32, UInt32
from retri3d.camera import Vector
from retri3d.lanes import WIDTH, kernel, step
from retri3d.scenes.scene import Bounds
from retri3d.scenes.splats.gaussians import Gaussians
from retri3d.threads import available, spread

MEAN, QUAT, SCALE, COLOR = 0, 3, 7, 10
OPACITY, REACH, DETAIL = 13, 14, 15
"""REACH: how many standard deviations out a Gaussian is still seen. DETAIL: its size before any thinning."""
FIELDS = 16
MIN_ALPHA = 1 / 255
CELL_BITS = 12
ROW_BITS = 64 - 3 * CELL_BITS


@dataclass(frozen=True)
class Packed:
    origin: Vector
    """Subtracted in float64, so that a scene far from its frame's origin keeps its detail."""
    blocks: Float32[np.ndarray, "b fields lanes"]
    spheres: Float32[np.ndarray, "b 4"]
    """The centre and radius of a ball around each block."""
    rows: UInt32[np.ndarray, "n"]
    """Each lane's row in `harmonics`."""
    harmonics: Float32[np.ndarray, "n 3 k"]


def pack(gaussians: Gaussians, bounds: Bounds, budget: int | None = None) -> Packed:
    """With a `budget`, keep about that many, grown to cover what the others did."""
    growth = np.ones(len(gaussians), np.float32)
    if budget is not None:
        gaussians, growth = thinned(gaussians, budget)
    origin = bounds.mean(axis=0)
    means = (gaussians.means - origin).astype(np.float32, order="C")
    rows = neighbours_together(means, float((bounds[1] - bounds[0]).max()) / 2)
    *columns, harmonics = spread(
        lambda column: np.require(column, np.float32, ["C", "W"]),
        [*gaussians.columns()[1:-1], gaussians.harmonics.swapaxes(1, 2)],
    )
    blocks = lanes.allocate(-(-len(rows) // WIDTH), FIELDS)
    spheres = np.empty((len(blocks), 4), np.float32)
    edges = np.linspace(0, len(blocks), available() + 1).astype(int)
    spread(
        lambda part: _fill(blocks, spheres, *edges[part : part + 2], rows, means, *columns, growth), range(available())
    )
    return Packed(origin, blocks, spheres, rows, harmonics)


def neighbours_together(means: Float32[np.ndarray, "n 3"], radius: float) -> UInt32[np.ndarray, "n"]:
    """An order of the rows, for content that lies mostly within `radius` of the origin."""
    keys = _morton_keys(means, radius)
    keys.sort()
    return (keys & np.uint64((1 << ROW_BITS) - 1)).astype(np.uint32)


def thinned(gaussians: Gaussians, budget: int) -> tuple[Gaussians, Float32[np.ndarray, "n"]]:
    """Draw each Gaussian with a chance that rises with its size and opacity."""
    worth = np.sqrt(np.einsum("ij,ij->i", gaussians.scales, gaussians.scales) * np.clip(gaussians.opacities, 0, 1))
    worth = np.nan_to_num(worth) + np.float32(1e-30)
    sample = worth[:: len(worth) // 20_000 + 1].astype(np.float64)
    certain = np.median(sample)
    for _ in range(20):
        certain *= np.minimum(sample / certain, 1).mean() * len(worth) / budget
    chance = np.minimum(worth / certain, 1).astype(np.float32)
    kept = np.flatnonzero(np.random.default_rng(0).random(len(chance), np.float32) < chance)
    return gaussians[kept], chance[kept] ** -0.5


@step
def _spaced(cell: int) -> int:
    """Put two zeros after each bit."""
    cell = (cell | cell << 16) & 0x1F0000FF0000FF
    cell = (cell | cell << 8) & 0x100F00F00F00F00F
    cell = (cell | cell << 4) & 0x10C30C30C30C30C3
    return (cell | cell << 2) & 0x1249249249249249


@kernel
def _morton_keys(means: np.ndarray, radius: float) -> np.ndarray:
    """Each row's place on a space-filling curve, over a grid that is finest within `radius`; then the row itself."""
    keys = np.empty(len(means), np.uint64)
    for row in range(len(means)):
        code = 0
        for axis in range(3):
            squashed = means[row, axis] / (abs(means[row, axis]) + radius)
            code |= _spaced(int((squashed + 1) / 2 * ((1 << CELL_BITS) - 1))) << axis
        keys[row] = code << ROW_BITS | row
    return keys


@kernel
def _fill(
    blocks: np.ndarray,
    spheres: np.ndarray,
    first: int,
    last: int,
    rows: np.ndarray,
    means: np.ndarray,
    quats: np.ndarray,
    scales: np.ndarray,
    opacities: np.ndarray,
    colors: np.ndarray,
    growth: np.ndarray,
) -> None:
    for block in range(first, last):
        centre = rows[min(block * WIDTH + WIDTH // 2, len(rows) - 1)]
        radius = 0.0
        for lane in range(WIDTH):
            row = rows[min(block * WIDTH + lane, len(rows) - 1)]
            opacity = opacities[row] if block * WIDTH + lane < len(rows) else 0.0
            distance = 0.0
            for axis in range(3):
                blocks[block, MEAN + axis, lane] = means[row, axis]
                blocks[block, SCALE + axis, lane] = scales[row, axis] * growth[row]
                blocks[block, COLOR + axis, lane] = colors[row, axis]
                distance += (means[row, axis] - means[centre, axis]) ** 2
            for axis in range(4):
                blocks[block, QUAT + axis, lane] = quats[row, axis]
            a, b, c = abs(scales[row, 0]), abs(scales[row, 1]), abs(scales[row, 2])
            reach = np.sqrt(2 * np.log(max(opacity / MIN_ALPHA, 1.0)))
            blocks[block, OPACITY, lane] = opacity
            blocks[block, REACH, lane] = reach
            blocks[block, DETAIL, lane] = max(np.sqrt(max(a * b, b * c, a * c)), 1e-20)
            radius = max(radius, np.sqrt(distance) + reach * max(a, b, c) * growth[row])
        for axis in range(3):
            spheres[block, axis] = means[centre, axis]
        spheres[block, 3] = radius
