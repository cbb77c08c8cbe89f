"""Landmarks: the points on a scene that its views should show between them."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from retri3d.arrays import Float
from retri3d.camera import Direction, Vector
from retri3d.scenes.scene import Geometric, Surface

COUNT = 4096
NEIGHBOURS = 16
CORE_QUANTILE = 0.9
CLOSEST = 75.0
"""From nearer than this many times its detail, a surface shows no more: a Gaussian then spans several pixels."""
MIN_DISTANCE = 0.04
"""In radii."""
GROUND_DISCOUNT, WALL_DISCOUNT = 0.8, 0.3
DENSITY_POWER = 0.5
RARITY_POWER = 0.5
COLOR_CELLS = 16


@dataclass(frozen=True)
class Landmarks:
    """Nothing here depends on how the scene is turned, scaled or placed in its file."""

    surface: Surface
    normals: Float[np.ndarray, "n 3"]
    """Of the neighbourhood; of either sign and of length 1."""
    flatness: Float[np.ndarray, "n"]
    """1 on a plane, 0 in a clump."""
    spacing: Float[np.ndarray, "n"]
    """The radius of the neighbourhood."""
    closest: Float[np.ndarray, "n"]
    """The least distance worth looking from."""
    rarity: Float[np.ndarray, "n"]
    """Of its colour in the scene: 1 is the median."""
    centre: Vector
    radius: float
    """Of the ball that holds most of the content."""

    @property
    def points(self) -> Float[np.ndarray, "n 3"]:
        return self.surface.points

    def worth(self, up: Direction | None) -> Float[np.ndarray, "n"]:
        """How much each matters, summing to 1. People look for things, more than for floors, walls and skies."""
        level = np.abs(self.normals @ up) ** 4 if up is not None else 0.5
        worth = 1 - self.flatness * (WALL_DISCOUNT + (GROUND_DISCOUNT - WALL_DISCOUNT) * level)
        # Trainers pile Gaussians on fine texture, which would otherwise take every view.
        typical = np.median(self.spacing)
        worth *= np.clip(self.spacing / typical, 0.25, 1.5) ** DENSITY_POWER
        worth *= np.clip(self.rarity, 0.25, 25) ** RARITY_POWER
        worth /= np.maximum(np.linalg.norm(self.points - self.centre, axis=1) / (1.5 * self.radius), 1) ** 2
        return worth / worth.sum()


def find_landmarks(scene: Geometric, rng: np.random.Generator) -> Landmarks:
    surface = scene.sample_surface(COUNT, rng)
    points = surface.points
    centre = _geometric_median(points)
    radius = max(
        float(np.quantile(np.linalg.norm(points - centre, axis=1), CORE_QUANTILE)), 2 * float(np.median(surface.sizes))
    )
    distances, neighbours = KDTree(points).query(points, NEIGHBOURS)
    offsets = points[neighbours] - points[neighbours].mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(offsets.swapaxes(1, 2) @ offsets)
    flatness = np.clip(1 - 2 * np.sqrt(np.abs(variances[:, 0]) / np.maximum(variances[:, 1], 1e-30)), 0, 1)
    closest = np.clip(CLOSEST * np.median(surface.sizes[neighbours], axis=1), MIN_DISTANCE * radius, 2 * radius)
    spacing = np.maximum(distances[:, -1], 1e-4 * radius)
    rarity = _rarity(surface.colors[neighbours[:, :4]].mean(axis=1))
    return Landmarks(surface, axes[:, :, 0], flatness, spacing, closest, rarity, centre, radius)


def _rarity(colors: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n"]:
    """Light and shade matter less than hue."""
    red, green, blue = colors.T
    opponent = np.stack([colors.mean(axis=1) / 2, 0.5 + (red - green), 0.5 + (red + green) / 2 - blue])
    cells = tuple(np.clip(opponent * COLOR_CELLS, 0, COLOR_CELLS - 1).astype(int))
    counts = np.zeros((COLOR_CELLS,) * 3)
    np.add.at(counts, cells, 1)
    density = gaussian_filter(counts, 0.8)[cells]
    return np.median(density) / density


def _geometric_median(points: Float[np.ndarray, "n 3"]) -> Vector:
    centre = np.median(points, axis=0)
    for _ in range(10):
        distances = np.linalg.norm(points - centre, axis=1)
        centre = np.average(points, axis=0, weights=1 / (distances + 0.5 * np.median(distances) + 1e-30))
    return centre
