"""A start for ordinary photos: points at the depths at which neighbouring photos agree (a plane sweep)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter, uniform_filter

from retri3d.camera import Camera, unit
from retri3d.captures.extent import Extent
from retri3d.captures.photo import Shot
from retri3d.lanes import kernel
from retri3d.threads import spread

SIDE, PLANES, WINDOW = 144, 80, 5
MOST_VIEWS, NEIGHBOURS = 24, 4
BEST_ANGLE = np.radians(8)
"""Between two photos, as seen from the scene."""
MISMATCH = 0.25
"""The most that a pixel can cost, so that an occlusion does not outvote the rest."""
AGREEMENT = 0.03
"""Two depths agree within this share."""
DOUBTFUL = 0.05
"""A pixel whose depth no neighbour confirms is drawn this much more rarely: plain walls and sky need points too."""


def stereo_points(
    shots: Sequence[Shot], extent: Extent, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points and their colours."""
    small = spread(lambda shot: shot.resized(min(SIDE, max(shot.rgb.shape[:2]))), shots)
    chosen = [small[int(at)] for at in np.linspace(0, len(small), min(len(small), MOST_VIEWS), endpoint=False)]
    depths = spread(lambda shot: _depth_map(shot, _neighbours(shot, small, extent), extent), chosen)
    points = np.concatenate(
        [shot.camera.unproject(depth).reshape(-1, 3) for shot, depth in zip(chosen, depths, strict=True)]
    )
    colors = np.concatenate([shot.rgb.reshape(-1, 3) for shot in chosen])
    tried = rng.permutation(len(points))[: 5 * count]
    points, colors = points[tried], colors[tried]
    agreeing, hidden = np.sum(
        [_verdicts(points, shot.camera, depth) for shot, depth in zip(chosen, depths, strict=True)], axis=0
    )
    confirmed = agreeing > min(2, len(chosen) - 1)
    # What many photos share would be drawn from each of them.
    chance = np.where(confirmed, 1 / np.maximum(agreeing, 1) ** 0.5, DOUBTFUL / (1 + hidden) ** 2)
    drawn = rng.choice(len(points), min(count, len(points) // 3), replace=False, p=chance / chance.sum())
    return points[drawn], colors[drawn]


def _neighbours(shot: Shot, shots: Sequence[Shot], extent: Extent) -> list[Shot]:
    own = shot.camera
    target = own.position + extent.distance * own.forward

    def unfitness(other: Shot) -> float:
        angle = np.arccos(np.clip(unit(target - other.camera.position) @ own.forward, -1, 1))
        return abs(np.log((angle + 1e-4) / BEST_ANGLE)) + 3 * (1 - other.camera.forward @ own.forward)

    return sorted((other for other in shots if other is not shot), key=unfitness)[:NEIGHBOURS]


def _depth_map(shot: Shot, others: Sequence[Shot], extent: Extent) -> np.ndarray:
    if not others:
        return np.full(shot.rgb.shape[:2], extent.distance)
    depths = 1 / np.linspace(1 / extent.near, 1 / (2 * extent.far), PLANES)
    costs, own = np.empty((len(others), PLANES, *shot.rgb.shape[:2]), np.float32), _detail(shot)
    rays = shot.camera.rays()
    for other, cost in zip(others, costs, strict=True):
        camera = other.camera
        lens = camera.rotation @ replace(camera, cx=camera.cx - 0.5, cy=camera.cy - 0.5).intrinsics.T
        _sweep(own, _detail(other), rays @ lens, (shot.camera.position - camera.position) @ lens, depths, cost)
    costs = uniform_filter(costs, WINDOW, axes=(2, 3))
    # A point may be hidden from some of the neighbours.
    blended = np.minimum(costs, costs.mean(axis=0)).sum(axis=0)
    return depths[median_filter(blended.argmin(axis=0), 3)]


def _detail(shot: Shot) -> np.ndarray:
    """Mostly without the local mean, which changes with the exposure."""
    return shot.rgb - np.float32(0.7) * uniform_filter(shot.rgb, 9, axes=(0, 1))


@kernel
def _sweep(
    own: np.ndarray, other: np.ndarray, rays: np.ndarray, origin: np.ndarray, depths: np.ndarray, costs: np.ndarray
) -> None:
    """`rays` and `origin` are in the other photo's homogeneous pixels."""
    for plane, depth in enumerate(depths):
        for row in range(own.shape[0]):
            for column in range(own.shape[1]):
                z = origin[2] + depth * rays[row, column, 2]
                x, y = (origin[0] + depth * rays[row, column, 0]) / z, (origin[1] + depth * rays[row, column, 1]) / z
                cost = MISMATCH / 2
                if z > 0 and 0 <= x < other.shape[1] - 1 and 0 <= y < other.shape[0] - 1:
                    left, top, cost = int(x), int(y), 0.0
                    for channel in range(3):
                        upper = other[top, left, channel] * (1 - x + left) + other[top, left + 1, channel] * (x - left)
                        lower = other[top + 1, left, channel] * (1 - x + left) + other[top + 1, left + 1, channel] * (
                            x - left
                        )
                        cost += abs(upper + (lower - upper) * (y - top) - own[row, column, channel])
                costs[plane, row, column] = min(cost, MISMATCH)


def _verdicts(points: np.ndarray, camera: Camera, depth_map: np.ndarray) -> np.ndarray:
    """For each point: whether this view finds it at its depth, and whether it would hide what this view found."""
    pixels, depths, seen = camera.sees(points)
    x, y = pixels[seen].astype(int).T
    verdicts, ratio = np.zeros((2, len(points))), depths[seen] / depth_map[y, x]
    verdicts[:, seen] = np.abs(ratio - 1) < AGREEMENT, ratio < 1 - 3 * AGREEMENT
    return verdicts
