"""A start for photos with a transparent background: points within every silhouette."""

from collections.abc import Sequence

import numpy as np

from retri3d.captures.extent import Extent
from retri3d.captures.photo import Shot

TRIED = 400_000
SEEN_BY = 0.6
"""A point must lie in this share of the pictures, since nothing carves what few see."""
MOST_VIEWS = 40


def has_silhouettes(shots: Sequence[Shot]) -> bool:
    return all(shot.alpha is not None and shot.alpha.mean() < 0.9 for shot in shots)


def hull_points(
    shots: Sequence[Shot], extent: Extent, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points and their mean colours. Each round searches the box about what the last one found."""
    shots = shots[:: len(shots) // MOST_VIEWS + 1]
    box = extent.centre + np.outer([-1, 1], [extent.distance - extent.near] * 3)
    for _ in range(2):
        points, colors = _carved(rng.uniform(box[0], box[1], (TRIED, 3)), shots)
        if not len(points):
            break
        margin = 0.05 * (box[1] - box[0])
        box = np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
    return points[:count], colors[:count]


def _carved(points: np.ndarray, shots: Sequence[Shot]) -> tuple[np.ndarray, np.ndarray]:
    """Beyond a picture's edge, a silhouette is taken to go straight on."""
    totals = np.zeros((len(points), 5))
    for shot in shots:
        pixels, _, seen = shot.camera.sees(points)
        x, y = np.nan_to_num(pixels).clip(0, (shot.camera.width - 1, shot.camera.height - 1)).astype(int).T
        alpha = shot.alpha[y, x]  # type: ignore[index]
        totals += np.column_stack([shot.rgb[y, x], alpha, seen])
        points, totals = points[alpha > 0.1], totals[alpha > 0.1]
    kept = totals[:, 4] >= SEEN_BY * len(shots)
    return points[kept], totals[kept, :3] / totals[kept, 3:4]
