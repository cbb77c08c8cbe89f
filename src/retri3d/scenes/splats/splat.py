"""antimatter15's .splat: 32 bytes a Gaussian, no header."""

from pathlib import Path

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count
from retri3d.scenes.splats.gaussians import Gaussians, fraction, no_harmonics
from retri3d.scenes.splats.scene import SplatScene

ROW = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("quat", "u1", 4)])


def read_splat(path: Path) -> SplatScene:
    count, spare = divmod(path.stat().st_size, ROW.itemsize)
    if spare:
        raise SceneError(f"truncated, or not a .splat file: its size is not a multiple of {ROW.itemsize} bytes")
    rows = np.fromfile(path, ROW, checked_count(count))
    # With no magic number, only the values can tell a scene from other bytes.
    sample = rows["scale"][:: count // 1000 + 1]
    if ((sample >= 0) & (sample < 1e9)).all(axis=1).mean() < 0.5:
        raise SceneError("not a .splat file: most of its scales are negative or absurd")
    quats = (rows["quat"].astype(np.float32) - 128) / 128
    rgba = fraction(rows["rgba"])
    return SplatScene(
        Gaussians(rows["mean"], quats, rows["scale"], rgba[:, 3], rgba[:, :3], no_harmonics(count)), format="splat"
    )
