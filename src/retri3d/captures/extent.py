"""Where a capture's content lies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retri3d.camera import Camera, Vector
from retri3d.captures.capture import Capture

CONVERGENT = 0.01
"""The least spread of the cameras' axes, as a variance, at which they tell what they are aimed at."""


@dataclass(frozen=True)
class Extent:
    centre: Vector
    distance: float
    """From a typical camera to the centre."""
    near: float
    far: float


def extent_of(capture: Capture, cameras: Sequence[Camera]) -> Extent:
    positions, forwards = np.array([each.position for each in cameras]), np.array([each.forward for each in cameras])
    depths = capture.depths or _depths_of_points(capture.points, cameras)
    across = np.eye(3) - forwards[:, :, None] * forwards[:, None]
    centre = np.linalg.lstsq(across.sum(axis=0), np.einsum("nij,nj->i", across, positions))[0]
    ahead = np.median(np.einsum("ni,ni->n", centre - positions, forwards))
    aimed = np.linalg.eigvalsh(across.mean(axis=0))[0] > CONVERGENT and ahead > 0
    if not aimed or (depths and not depths[0] < ahead < depths[1]):
        baseline = float(np.linalg.norm(positions - positions.mean(axis=0), axis=1).max()) or 1.0
        depths = depths or (baseline, 30 * baseline)
        centre = (positions + np.sqrt(depths[0] * depths[1]) * forwards).mean(axis=0)
    distance = max(float(np.linalg.norm(positions - centre, axis=1).mean()), depths[0] if depths else 0)
    return Extent(centre, distance, *(depths or (0.25 * distance, 2.5 * distance)))


def _depths_of_points(points: np.ndarray | None, cameras: Sequence[Camera]) -> tuple[float, float] | None:
    if points is None:
        return None
    sample = points[:: len(points) // 5000 + 1]
    depths = np.concatenate([depth[seen] for _, depth, seen in (camera.sees(sample) for camera in cameras)])
    near, far = np.quantile(depths, [0.005, 0.995]) if len(depths) > 20 else (0, 0)
    return (0.8 * float(near), 1.2 * float(far)) if far else None
