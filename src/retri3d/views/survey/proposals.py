"""Cameras worth probing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retri3d.arrays import Float
from retri3d.camera import Camera, Direction, directions_around, unit
from retri3d.scenes.scene import Geometric
from retri3d.views.survey.landmarks import Landmarks

FOV = 50.0
ELEVATIONS = (-5.0, 50.0)
"""Degrees: people photograph things from the side and from above."""
FURTHEST = 1.8
"""In radii."""
CRAMPED = 0.15
"""In radii. A camera with this much room is tried, though the scene be too coarse for so near a look."""
SIGHT_SIDE, SIGHT_FOV = 4, 8.0
"""The tiny picture that tells how far a line of sight is free."""
Points = Float[np.ndarray, "n 3"]


@dataclass(frozen=True)
class Proposer:
    scene: Geometric
    landmarks: Landmarks
    up: Direction | None
    """While it is unknown, cameras come from every side and are rolled at random."""
    rng: np.random.Generator

    def overviews(self, count: int) -> list[Camera]:
        """A ring of cameras that each frame the whole content."""
        turns = self.rng.random() + np.arange(count) * (math.sqrt(5) - 1) / 2
        sides = self._sides(turns, (np.arange(count) + 0.5) / count)
        offsets = self.landmarks.points - self.landmarks.centre
        offsets = offsets[np.linalg.norm(offsets, axis=1) < 1.8 * self.landmarks.radius]
        cameras = []
        for side in sides:
            rotation = self._camera(side, -side).rotation
            local = offsets @ rotation
            middle = np.quantile(local, [0.01, 0.99], axis=0).mean(axis=0)
            local -= middle
            needed = np.abs(local[:, :2]).max(axis=1) / math.tan(math.radians(FOV / 2)) - local[:, 2]
            distance = max(1.12 * float(np.quantile(needed, 0.99)), self.landmarks.radius)
            position = self.landmarks.centre + rotation @ middle + distance * side
            cameras.append(Camera.looking(position, -side, -rotation[:, 1], fov=FOV))
        return cameras

    def scattered(self, count: int, worth: Float[np.ndarray, "n"]) -> list[Camera]:
        """Aimed at landmarks from any side and distance, but never through a wall."""
        chosen = self.rng.choice(len(worth), 2 * count, p=worth / worth.sum())
        targets, normals = self.landmarks.points[chosen], self.landmarks.normals[chosen]
        sides = self._sides(self.rng.random(len(chosen)), self.rng.random(len(chosen)))
        facing = normals * np.sign((normals * sides).sum(axis=1, keepdims=True))
        sides = self._natural(sides + 0.8 * facing * self.landmarks.flatness[chosen, None])
        closest = self.landmarks.closest[chosen]
        furthest = np.maximum(FURTHEST * self.landmarks.radius, 1.5 * closest)
        distances = closest * (furthest / closest) ** self.rng.random(len(chosen))
        return self._with_free_sight(targets, sides, distances, closest)[:count]

    def nearby(
        self, good: Sequence[Camera], wanted: Float[np.ndarray, "cameras n"], count: int, *, closer: bool
    ) -> list[Camera]:
        """Variations on good cameras: each is aimed at a landmark that it sees and that is still wanted.

        The space between a good camera and what it sees is free, and was most likely photographed from that side.
        """
        chances = wanted.ravel().astype(np.float64)
        parents, chosen = np.divmod(self.rng.choice(len(chances), count, p=chances / chances.sum()), wanted.shape[1])
        targets = self.landmarks.points[chosen]
        offsets = np.array([good[parent].position for parent in parents]) - targets
        sides = self._natural(unit(offsets) + self.rng.normal(0, 0.25, offsets.shape))
        closest = self.landmarks.closest[chosen]
        octaves = (-1.6, 0.3) if closer else (-0.6, 0.9)
        distances = np.maximum(np.linalg.norm(offsets, axis=1) * 2 ** self.rng.uniform(*octaves, count), closest)
        return self._with_free_sight(targets, sides, distances, closest)

    def _camera(self, position: np.ndarray, forward: np.ndarray) -> Camera:
        return Camera.looking(position, forward, self.rng.normal(size=3) if self.up is None else self.up, fov=FOV)

    def _sides(self, turns: np.ndarray, heights: np.ndarray) -> Points:
        """Directions from two numbers in 0..1 each."""
        low, high = (-1, 1) if self.up is None else np.sin(np.radians(ELEVATIONS))
        return directions_around(self.up or (0, 0, 1), turns, low + (high - low) * heights)

    def _natural(self, sides: Points) -> Points:
        """Brought within the elevations that people look from, give or take."""
        sides = unit(sides)
        if self.up is None:
            return sides
        rise = (sides @ self.up)[:, None]
        allowed = np.clip(rise, *np.sin(np.radians([ELEVATIONS[0] - 15, ELEVATIONS[1] + 10])))
        return unit(sides - rise * self.up) * np.sqrt(1 - allowed**2) + allowed * self.up

    def _with_free_sight(
        self, targets: Points, sides: Points, distances: np.ndarray, closest: np.ndarray
    ) -> list[Camera]:
        """Look back from each target, and stop the camera short of the first wall, floater or sky shell."""
        clearances = np.minimum(0.15 * distances, 0.5 * closest)
        lookouts = [
            Camera.looking(target + clearance * side, side, (0.36, 0.48, 0.8), size=SIGHT_SIDE, fov=SIGHT_FOV)
            for target, side, clearance in zip(targets, sides, clearances, strict=True)
        ]
        alpha, depth = np.array([(sight.alpha, sight.depth) for sight in self.scene.probe(lookouts)]).swapaxes(0, 1)
        free = np.median(np.where(alpha > 0.5, depth, np.inf), axis=(1, 2))
        distances = np.minimum(distances, clearances + 0.8 * free)
        usable = np.flatnonzero(distances > np.minimum(0.7 * closest, CRAMPED * self.landmarks.radius))
        return [self._camera(targets[index] + distances[index] * sides[index], -sides[index]) for index in usable]
