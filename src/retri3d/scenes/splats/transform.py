"""Move Gaussians to another frame."""

import numpy as np

from retri3d.arrays import Float
from retri3d.camera import unit
from retri3d.scenes.splats.gaussians import Gaussians
from retri3d.scenes.splats.harmonics import basis


def transformed(gaussians: Gaussians, matrix: Float[np.ndarray, "4 4"]) -> Gaussians:
    """Apply an affine map, mirrors and shears included, to centres, shapes and harmonics."""
    if np.array_equal(matrix, np.eye(4)):
        return gaussians
    from scipy.spatial.transform import Rotation

    linear = matrix[:3, :3]
    left, stretch, right = np.linalg.svd(linear)
    turn = left @ right
    valid = gaussians.valid()
    rotations = Rotation.from_quat(gaussians.quats[valid], scalar_first=True)
    quats, scales = gaussians.quats.copy(), gaussians.scales * np.float32(stretch[0])
    if np.allclose(stretch, stretch[0], rtol=1e-6):
        # An ellipsoid is its own image through its centre, so a mirror can be negated into a rotation.
        rotations = Rotation.from_matrix(turn * np.linalg.det(turn)) * rotations
    else:
        axes, scales[valid], _ = np.linalg.svd(linear @ rotations.as_matrix() * gaussians.scales[valid, None])
        rotations = Rotation.from_matrix(axes * np.linalg.det(axes)[:, None, None])
    quats[valid] = rotations.as_quat(scalar_first=True)
    means = gaussians.means @ linear.T + matrix[:3, 3]
    harmonics = _harmonics_map(turn, gaussians.harmonics.shape[1]) @ gaussians.harmonics
    return Gaussians(means, quats, scales, gaussians.opacities, gaussians.colors, harmonics)


def random_placement(rng: "np.random.Generator") -> tuple[Float[np.ndarray, "4 4"], Float[np.ndarray, "3 3"]]:
    """Any turn, a scale of 0.01 to 100, and a move of some hundred scaled units; and the turn alone."""
    from scipy.spatial.transform import Rotation

    turn, scale, matrix = Rotation.random(rng=rng).as_matrix(), 10 ** rng.uniform(-2, 2), np.eye(4)
    matrix[:3] = scale * np.column_stack([turn, rng.normal(0, 100, 3)])
    return matrix, turn


def _harmonics_map(turn: Float[np.ndarray, "3 3"], count: int) -> Float[np.ndarray, "k k"]:
    """Each band maps onto itself, so a fit over enough directions is exact."""
    directions = unit(np.random.default_rng(0).normal(size=(64, 3)))
    before, after = (np.stack(basis(*seen.T), axis=1) for seen in (directions, directions @ turn.T))
    return np.linalg.lstsq(after, before)[0][:count, :count].astype(np.float32)
