"""Scenes and measures that several tests use."""

import numpy as np

from retri3d import Camera
from retri3d.demo.shapes import Builder
from retri3d.scenes.splats.gaussians import Gaussians
from retri3d.scenes.splats.writing import write_ply

from toy_model import COLORS

UP = (0.0, 0.0, 1.0)


def psnr(one, other):
    return -10 * np.log10(np.mean((np.asarray(one, float) - other) ** 2) + 1e-20)


def facing_origin(position, size=48, fov=50):
    return Camera.looking(position, np.negative(position), UP, size=size, fov=fov)


def random_gaussians(count=300, coefficients=15, seed=0):
    rng = np.random.default_rng(seed)
    columns = (
        rng.uniform(-1, 1, (count, 3)),
        rng.normal(size=(count, 4)),
        np.exp(rng.uniform(-4, -1.5, (count, 3))),
        rng.uniform(0.05, 0.99, count),
        rng.uniform(0.1, 0.9, (count, 3)),
        rng.normal(0, 0.1, (count, coefficients, 3)),
    )
    return Gaussians(*(column.astype(np.float32) for column in columns))


def balls(*placed):
    """Each (colour, x, y) is a ball of radius 0.25 on a grey floor."""
    build = Builder(spacing=0.03)
    build.ground(1.2, (0.5, 0.5, 0.5))
    for color, x, y in placed:
        build.ball((x, y, 0.25), 0.25, COLORS[color])
    return build.gaussians()


def write_balls(path, *placed):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_ply(path, balls(*placed))
    return path
