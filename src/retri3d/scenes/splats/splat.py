"""antimatter15's .splat: 32 bytes a Gaussian, no header."""

from pathlib import Path

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count
from retri3d.scenes.splats.gaussians import Gaussians, by_coordinate, fraction, no_harmonics
from retri3d.scenes.splats.scene import SplatScene

ROW = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("quat", "u1", 4)])


def read_splat(path: Path) -> SplatScene:
    count, spare = divmod(path.stat().st_size, ROW.itemsize)
    if spare:
        raise SceneError(f"truncated, or not a .splat file: its size is not a multiple of {ROW.itemsize} bytes")

    def decode(part: slice) -> Gaussians:
        rows = np.fromfile(path, ROW, part.stop - part.start, offset=part.start * ROW.itemsize)
        quats, rgba = fraction(by_coordinate(rows["quat"]), 128) - 1, fraction(by_coordinate(rows["rgba"]))
        return Gaussians(rows["mean"], quats, rows["scale"], rgba[:, 3], rgba[:, :3], no_harmonics(len(rows)))

    gaussians = Gaussians.decoded(checked_count(count), decode)
    # With no magic number, only the values can tell a scene from other bytes.
    sample = gaussians.scales[:: count // 1000 + 1]
    if ((sample >= 0) & (sample < 1e9)).all(axis=1).mean() < 0.5:
        raise SceneError("not a .splat file: most of its scales are negative or absurd")
    return SplatScene(gaussians, format="splat")
