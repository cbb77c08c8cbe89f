"""Remove Gaussians that do nothing or harm, and split those that are pulled apart."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from retri3d.camera import Camera
from retri3d.scenes.splats.gaussians import logit, sigmoid
from retri3d.scenes.splats.packing import COLOR, OPACITY, QUAT, SCALE
from retri3d.training.splats.cloud import Rows

FAINT = 0.01
SHIFT, SHRINK, SIDE_SHRINK = 0.7, 0.62, 0.9
"""The halves lie this many deviations to each side along the longest axis, and shrink so along it and across."""


def worth_keeping(rows: Rows, origin: np.ndarray, cameras: Sequence[Camera], near: float) -> np.ndarray:
    """What hangs just before a camera explains that photo alone: it is a floater."""
    positions = np.array([camera.position for camera in cameras]) - origin
    distances = KDTree(positions).query(rows[:, :QUAT], distance_upper_bound=near)[0]
    kept = (sigmoid(rows[:, OPACITY]) > FAINT) & (distances >= near)
    return kept if kept.any() else ~kept


def halves(rows: Rows) -> Rows:
    """Two for each, which together look much as it did."""
    each, longest = np.arange(len(rows)), rows[:, SCALE:COLOR].argmax(axis=1)
    axes = Rotation.from_quat(rows[:, QUAT:SCALE], scalar_first=True).as_matrix()[each, :, longest]
    shift = np.zeros_like(rows)
    shift[:, :QUAT] = SHIFT * axes * np.exp(rows[each, SCALE + longest, None])
    half = rows.copy()
    half[:, SCALE:COLOR] += np.log(SIDE_SHRINK)
    half[each, SCALE + longest] += np.log(SHRINK / SIDE_SHRINK)
    half[:, OPACITY] = logit(0.8 * sigmoid(rows[:, OPACITY]))
    return np.concatenate([half - shift, half + shift])
