"""Random viewpoints: the paper's baseline, the smart camera's starts, and the source of noise to fit on."""

import numpy as np

from retri3d.camera import Camera, Direction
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


def noisy_cameras(scene: Scene, count: int, rng: np.random.Generator) -> list[Camera]:
    """A.2: positions uniform in the central unit box. Noise has no up."""
    positions = np.mean(scene.bounds, axis=0) + reach(scene) * rng.uniform(-0.5, 0.5, (count, 3))
    return [Camera.looking(position, rng.uniform(-1, 1, 3), rng.normal(size=3)) for position in positions]
