"""Surfaces covered in flat Gaussians, with the light baked in. Z is up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from retri3d.camera import unit
from retri3d.scenes.splats.gaussians import Gaussians, no_harmonics

SUN = unit([0.4, -0.5, 0.8])
Paint = ArrayLike | Callable[[np.ndarray], np.ndarray]
"""A colour, or the colours of points."""


@dataclass
class Builder:
    spacing: float = 0.014
    """Between neighbouring Gaussians."""
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    parts: list[Gaussians] = field(default_factory=list)

    def lathe(
        self,
        at: ArrayLike,
        profile: Sequence[Sequence[float]],
        paint: Paint,
        *,
        axis: ArrayLike = (0, 0, 1),
        grain: float = 0.03,
    ) -> None:
        """Spin a line of (radius, height) points, which runs upward on the outside, about `axis`."""
        line = np.array(profile, float)
        along = np.diff(line, axis=0)
        areas = np.pi * (line[1:, 0] + line[:-1, 0]) * np.linalg.norm(along, axis=1)
        pieces = self.rng.choice(len(areas), self._count(areas.sum()), p=areas / areas.sum())
        # A piece is a cone's frustum, on which the area grows with the radius.
        inner, outer, chance = line[pieces, 0], line[pieces + 1, 0], self.rng.random(len(pieces))
        radii = np.sqrt(inner**2 + chance * (outer**2 - inner**2))
        heights = line[pieces, 1] + chance * (inner + outer) / np.maximum(inner + radii, 1e-9) * along[pieces, 1]
        angles = self.rng.uniform(0, 2 * np.pi, len(pieces))
        outward = np.column_stack([np.cos(angles), np.sin(angles)])
        turn = Rotation.align_vectors([axis], [(0, 0, 1)])[0]
        points = turn.apply(np.column_stack([outward * radii[:, None], heights])) + at
        self._cover(points, turn.apply(np.column_stack([outward * along[pieces, 1:], -along[pieces, 0]])), paint, grain)

    def ball(self, at: ArrayLike, radius: float, paint: Paint, *, grain: float = 0.03) -> None:
        angles = np.linspace(0, np.pi, 24)
        self.lathe(at, (radius * np.column_stack([np.sin(angles), -np.cos(angles)])).tolist(), paint, grain=grain)

    def rod(self, start: ArrayLike, end: ArrayLike, radius: float, paint: Paint, *, tip: float | None = None) -> None:
        """A cylinder or, with another radius at the `tip`, a cone."""
        axis = np.subtract(end, start)
        length = float(np.linalg.norm(axis))
        self.lathe(
            start, [(0, 0), (radius, 0), (radius if tip is None else tip, length), (0, length)], paint, axis=axis
        )

    def sheet(self, corner: ArrayLike, one: ArrayLike, other: ArrayLike, paint: Paint, *, half: bool = False) -> None:
        """A parallelogram or, with `half`, a triangle. It faces along `one` x `other`."""
        normal = np.cross(np.asarray(one, float), np.asarray(other, float))
        shares = self.rng.random((self._count(float(np.linalg.norm(normal))), 2))
        shares = shares[shares.sum(axis=1) < 1] if half else shares
        self._cover(corner + shares @ np.array([one, other]), np.tile(normal, (len(shares), 1)), paint, 0.03)

    def box(self, low: ArrayLike, high: ArrayLike, paint: Paint) -> None:
        edges = np.diag(np.subtract(high, low))
        for one, other in zip(edges, np.roll(edges, -1, axis=0), strict=True):
            self.sheet(low, other, one, paint)
            self.sheet(high, -one, -other, paint)

    def ground(self, radius: float, paint: Paint) -> None:
        self.lathe((0, 0, 0), [(radius, 0), (0, 0)], paint, grain=0.1)

    def floaters(self, count: int, distance: float, size: float, *, around: ArrayLike = (0, 0, 0.5)) -> None:
        """Large, faint blobs, as training leaves where no camera looked."""
        rng = self.rng
        means = around + unit(rng.normal(size=(count, 3))) * distance * rng.uniform(1, 1.5, (count, 1))
        scales = size * rng.lognormal(0, 0.6, (count, 3))
        colors = rng.uniform(0.2, 0.7, (count, 1)) + rng.normal(0, 0.1, (count, 3))
        self._add(means, rng.normal(size=(count, 4)), scales, rng.uniform(0.1, 0.7, count), colors)

    def gaussians(self) -> Gaussians:
        return Gaussians.concatenate(self.parts)

    def _count(self, area: float) -> int:
        return max(round(1.5 * area / self.spacing**2), 24)

    def _cover(self, points: np.ndarray, normals: np.ndarray, paint: Paint, grain: float) -> None:
        normals, count = unit(normals), len(points)
        light = (0.68 + 0.32 * normals @ SUN) * self.rng.normal(1.05, grain, count)
        colors = light[:, None] * (paint(points) if callable(paint) else np.asarray(paint))
        # The shortest turn from Z to the normal.
        quats = unit(np.column_stack([1 + normals[:, 2], 1e-6 - normals[:, 1], normals[:, 0], np.zeros(count)]))
        self._add(
            points, quats, np.tile(self.spacing * np.array([0.7, 0.7, 0.1]), (count, 1)), np.full(count, 0.95), colors
        )

    def _add(self, *columns: np.ndarray) -> None:
        means, quats, scales, opacities, colors = (column.astype(np.float32) for column in columns)
        self.parts.append(Gaussians(means, quats, scales, opacities, colors, no_harmonics(len(means))))
