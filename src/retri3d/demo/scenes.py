"""The demo's scenes."""

from collections.abc import Callable

import numpy as np

from retri3d.camera import unit
from retri3d.demo.shapes import Builder
from retri3d.scenes.splats.gaussians import Gaussians

WHITE, BLACK, RED, ORANGE, YELLOW = (1, 1, 1), (0.1, 0.1, 0.11), (0.85, 0.1, 0.08), (1, 0.45, 0.05), (1, 0.85, 0.2)
GRASS = (0.3, 0.55, 0.2)
FIR = (0.08, 0.42, 0.18)
WOOD = (0.42, 0.26, 0.13)
STONE = (0.5, 0.48, 0.45)
SEA = (0.1, 0.35, 0.6)
SNOW = (0.8, 0.87, 0.97)


def winter(build: Builder) -> None:
    """A snowman beside a Christmas tree."""
    build.ground(1.3, SNOW)
    for height, radius in ((0.3, 0.36), (0.8, 0.27), (1.19, 0.2)):
        build.ball((-0.5, 0, height), radius, WHITE)
    build.rod((-0.5, -0.18, 1.19), (-0.5, -0.44, 1.17), 0.04, ORANGE, tip=0.002)
    for x, y, z in (
        (-0.57, -0.17, 1.26),
        (-0.43, -0.17, 1.26),
        (-0.5, -0.26, 0.88),
        (-0.5, -0.27, 0.75),
        (-0.5, -0.34, 0.45),
    ):
        build.ball((x, y, z), 0.028, BLACK)
    build.lathe((-0.5, 0, 1.34), [(0, 0), (0.23, 0), (0.23, 0.02), (0.14, 0.02), (0.15, 0.26), (0, 0.26)], BLACK)
    build.rod((-0.5, 0, 0.99), (-0.5, 0, 1.07), 0.19, RED)
    for side in (-1, 1):
        build.rod((-0.5 + 0.24 * side, 0, 0.85), (-0.5 + 0.6 * side, -0.05, 1.08), 0.016, WOOD)
    _fir(build, 0.65, 0.25, 1.0)
    build.ball((0.65, 0.25, 1.52), 0.06, YELLOW)
    for number, height in enumerate(np.linspace(0.3, 1.2, 26)):
        angle, radius = 2.4 * number, 0.52 - 0.33 * height
        build.ball(
            (0.65 + radius * np.cos(angle), 0.25 + radius * np.sin(angle), height), 0.04, (RED, YELLOW)[number % 2]
        )


def _fir(build: Builder, x: float, y: float, size: float) -> None:
    build.rod((x, y, 0), (x, y, 0.3 * size), 0.07 * size, WOOD)
    for foot, radius in ((0.22, 0.5), (0.5, 0.4), (0.78, 0.3), (1.04, 0.2)):
        build.lathe((x, y, foot * size), [(0, 0), (radius * size, 0), (0, 0.5 * size)], FIR, grain=0.2)


def cottage(build: Builder) -> None:
    """A house with a red roof, behind a white fence."""
    build.ground(1.4, GRASS)
    wall, glass = (0.98, 0.92, 0.75), (0.35, 0.6, 0.85)
    build.box((-0.6, -0.3, 0), (0.4, 0.5, 0.6), wall)

    def tiles(points: np.ndarray) -> np.ndarray:
        return np.outer(0.7 + 0.3 * (points[:, 2] * 14 % 1), RED)

    build.sheet((-0.68, -0.4, 0.54), (1.16, 0, 0), (0, 0.5, 0.46), tiles)
    build.sheet((0.48, 0.6, 0.54), (-1.16, 0, 0), (0, -0.5, 0.46), tiles)
    for x in (-0.6, 0.4):
        build.sheet((x, -0.3, 0.6), (0, 0.8, 0), (0, 0.4, 0.38), wall, half=True)
        build.box((x - 0.02, -0.02, 0.25), (x + 0.02, 0.22, 0.48), glass)
    build.box((-0.2, -0.33, 0), (0, -0.3, 0.42), WOOD)
    for x in (-0.5, 0.1):
        build.box((x, -0.32, 0.24), (x + 0.2, 0.52, 0.44), glass)
    build.box((0.1, 0.15, 0.8), (0.24, 0.29, 1.15), STONE)
    for x in np.arange(-0.9, 0.95, 0.1):
        build.box((x - 0.02, -0.9, 0), (x + 0.02, -0.88, 0.26), WHITE)
    build.box((-0.9, -0.88, 0.14), (0.9, -0.87, 0.18), WHITE)
    _fir(build, 0.9, 0.3, 0.75)


def coast(build: Builder) -> None:
    """A lighthouse on rocks, and a sailing boat."""
    build.ground(1.4, SEA)
    for x, y in build.rng.normal((-0.45, 0.1), 0.17, (9, 2)):
        build.ball((x, y, 0.08), 0.15, STONE, grain=0.15)

    def stripes(points: np.ndarray) -> np.ndarray:
        return np.where(points[:, 2:] * 2.2 % 1 < 0.5, RED, WHITE)

    build.rod((-0.45, 0.1, 0.1), (-0.45, 0.1, 1.35), 0.24, stripes, tip=0.14)
    build.rod((-0.45, 0.1, 1.35), (-0.45, 0.1, 1.4), 0.22, BLACK)
    build.rod((-0.45, 0.1, 1.4), (-0.45, 0.1, 1.57), 0.11, YELLOW)
    build.rod((-0.45, 0.1, 1.57), (-0.45, 0.1, 1.75), 0.17, RED, tip=0.0)
    build.lathe(
        (0.3, -0.4, 0.06), [(0, 0), (0.08, 0.03), (0.11, 0.3), (0.08, 0.55), (0, 0.75)], WOOD, axis=(1, 0, 0.05)
    )
    build.rod((0.68, -0.4, 0.1), (0.68, -0.4, 0.95), 0.012, WOOD)
    build.sheet((0.66, -0.4, 0.24), (0, 0, 0.7), (-0.36, 0.05, 0), WHITE, half=True)
    build.sheet((0.7, -0.4, 0.22), (0.33, 0.05, 0), (0, 0, 0.6), WHITE, half=True)


def glade(build: Builder) -> None:
    """Toadstools in the grass."""
    build.ground(1.2, GRASS)
    for x, y, size in ((-0.2, 0.1, 1.0), (0.55, -0.3, 0.6), (-0.7, -0.5, 0.4)):
        stalk = size * np.array([(0.16, 0), (0.12, 0.3), (0.1, 0.75)])
        build.lathe((x, y, 0), stalk.tolist(), (1, 0.96, 0.85))
        spots = unit(build.rng.normal(size=(110, 3)))

        def cap(points: np.ndarray, middle: tuple = (x, y, 0.6 * size), spots: np.ndarray = spots) -> np.ndarray:
            return np.where((unit(points - middle) @ spots.T).max(axis=1, keepdims=True) > 0.995, WHITE, RED)

        angles = np.linspace(0, np.pi / 2, 12)
        build.lathe(
            (x, y, 0.72 * size), (size * np.column_stack([0.5 * np.cos(angles), 0.32 * np.sin(angles)])).tolist(), cap
        )
        build.lathe((x, y, 0.72 * size), [(0, 0), (0.5 * size, 0)], (1, 0.93, 0.8))


SCENES: dict[str, Callable[[Builder], None]] = {scene.__name__: scene for scene in (winter, cottage, coast, glade)}


def build_scene(name: str) -> Gaussians:
    """With floaters around it. Z is up."""
    SCENES[name](build := Builder())
    build.floaters(90, 3.0, 0.12)
    return build.gaussians()
