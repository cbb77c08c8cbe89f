"""Viewpoints from the bounds alone: the paper's baseline, the smart camera's starts, and noise to fit on."""

import numpy as np
from numpy.typing import ArrayLike

from retri3d.camera import Camera, Direction, directions_around
from retri3d.scenes.scene import Scene

SPREAD = 0.5
"""The deviation of the starting points (A.4.1), in units of `reach`."""


def reach(scene: Scene) -> float:
    """What stands for 1 in the paper's scenes, which are scaled so that their cameras fill [-1, 1]^3."""
    low, high = np.asarray(scene.bounds)
    return float(np.linalg.norm(high - low)) / 2


def random_cameras(scene: Scene, up: Direction, count: int, seed: int) -> list[Camera]:
    """A.4.1: normal positions, uniform directions. A smaller count gives the first few of a larger one."""
    centre, deviation = np.mean(scene.bounds, axis=0), SPREAD * reach(scene)
    rng = np.random.default_rng(seed)
    return [Camera.looking(rng.normal(centre, deviation), rng.uniform(-1, 1, 3), up) for _ in range(count)]


def circling_cameras(scene: Scene, up: ArrayLike, count: int) -> list[Camera]:
    """For a scene with no geometry: views of its middle, in turn from outside its bounds and from within."""
    sides = directions_around(up, np.arange(count) * 0.382, np.full(count, 0.4))
    positions = np.mean(scene.bounds, axis=0) + reach(scene) * np.resize([1.8, 0.7], (count, 1)) * sides
    return [Camera.looking(position, -side, up) for position, side in zip(positions, sides, strict=True)]


def noisy_cameras(scene: Scene, count: int, rng: np.random.Generator) -> list[Camera]:
    """A.2: positions uniform in the central unit box. Noise has no up."""
    positions = np.mean(scene.bounds, axis=0) + reach(scene) * rng.uniform(-0.5, 0.5, (count, 3))
    return [Camera.looking(position, rng.uniform(-1, 1, 3), rng.normal(size=3)) for position in positions]
