"""Fields of a hash grid and small networks: instant-ngp's, and nerfacto's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from retri3d.errors import SceneError
from retri3d.lanes import kernel
from retri3d.scenes.fields.hash_grid import HashGrid
from retri3d.scenes.fields.network import Network, Rows
from retri3d.scenes.fields.volume import Values
from retri3d.scenes.scene import Bounds
from retri3d.scenes.splats import harmonics
from retri3d.scenes.splats.gaussians import C0

HARMONICS = 16
MAX_LOG_DENSITY = 30.0


def direction_code(directions: Rows) -> Rows:
    """tiny-cuda-nn's spherical harmonics, which are those of splats."""
    return np.stack([np.full(len(directions), C0, np.float32), *harmonics.basis(*directions.T)], axis=1)


def torch_direction_code(directions: Rows) -> Rows:
    """nerfstudio's torch code has no minus signs, and takes the direction as it was shifted for tiny-cuda-nn."""
    return direction_code((directions + 1) / 2) * np.resize(np.array([1, -1], np.float32), HARMONICS)


@dataclass(frozen=True)
class HashDensity:
    grid: HashGrid
    network: Network
    box: Bounds | None
    """What the grid spans; without one, all of space is contracted into it."""
    factor: float = 1.0

    def outputs(self, points: Rows) -> tuple[Values, Rows]:
        low, high = (np.full((2, 3), 2.0) * [[-1], [1]] if self.box is None else self.box).astype(np.float32)
        places, inside = _in_unit_cube(points, self.box is None, low, 1 / (high - low))
        outputs = self.network(self.grid(places))
        return np.exp(np.minimum(outputs[:, 0], MAX_LOG_DENSITY)) * inside * np.float32(self.factor), outputs

    def __call__(self, points: Rows) -> Values:
        return self.outputs(points)[0]


@dataclass(frozen=True)
class HashField:
    base: HashDensity
    head: Network
    head_inputs: Callable[[Rows, Rows], list[np.ndarray]]
    """From the base's outputs and the directions."""
    activation: Callable[[Rows], Rows]

    def __post_init__(self) -> None:
        empty = np.empty((0, self.base.network.outputs), np.float32), np.empty((0, 3), np.float32)
        given = sum(part.shape[1] for part in self.head_inputs(*empty))
        if (given, 3) != (self.head.inputs, self.head.outputs):
            raise SceneError(
                f"its sizes do not fit: the colour network takes {self.head.inputs} values and is given {given}"
            )

    def density(self, points: Rows) -> tuple[Values, Rows]:
        return self.base.outputs(points)

    def color(self, features: Rows, directions: Rows) -> Rows:
        return self.activation(self.head(np.concatenate(self.head_inputs(features, directions), axis=1)))


@kernel
def _in_unit_cube(
    points: np.ndarray, contract: bool, low: np.ndarray, per_unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A point outside the cube has no density, and is looked up at its corner."""
    places, inside = np.empty_like(points), np.ones(len(points), np.float32)
    for row in range(len(points)):
        extent = max(abs(points[row, 0]), abs(points[row, 1]), abs(points[row, 2]))
        shrink = np.float32((2 - 1 / extent) / extent if contract and extent > 1 else 1)
        for axis in range(3):
            places[row, axis] = (points[row, axis] * shrink - low[axis]) * per_unit[axis]
            inside[row] *= 0 < places[row, axis] < 1
        if not inside[row]:
            places[row] = 0
    return places, inside
