"""3DGS PLY and its variants: 2DGS, Mip-Splatting, linear opacity, plain colours."""

import re
from pathlib import Path

import numpy as np

from retri3d.camera import Direction, as_direction
from retri3d.errors import InputError, SceneError
from retri3d.scenes.reading import checked_count
from retri3d.scenes.splats.compressed_ply import decode_compressed
from retri3d.scenes.splats.gaussians import C0, Gaussians, sigmoid
from retri3d.scenes.splats.ply_file import PlyFile, higher_harmonics, take
from retri3d.scenes.splats.scene import SplatScene

POSITION = ("x", "y", "z")
ROTATION = ("rot_0", "rot_1", "rot_2", "rot_3")
SCALE = ("scale_0", "scale_1", "scale_2")
CONSTANT_HARMONIC = ("f_dc_0", "f_dc_1", "f_dc_2")
PLAIN_COLOR = ("red", "green", "blue")


def read_ply(path: Path) -> SplatScene:
    with path.open("rb") as stream:
        ply = PlyFile(stream)
        if "vertex" not in ply.elements:
            raise SceneError("a PLY file with no 'vertex' element, so not a splat scene")
        names = ply.elements["vertex"].properties
        if "chunk" in ply.elements:
            format, gaussians = "compressed-ply", decode_compressed(ply)
        else:
            _require_splats(ply)
            count, read = checked_count(ply.elements["vertex"].count), ply.rows("vertex")
            format, gaussians = "ply", Gaussians.decoded(count, lambda rows: _decode(read(rows)))
    comments = "\n".join(ply.comments).lower()
    modes = re.findall(r"splatrendermode: *(\w+)", comments)
    antialiased = "filter_3D" in names or modes[-1:] == ["mip"] or "postshot.anti_aliasing=1" in comments
    up_hint = (0.0, -1.0, 0.0) if "extrinsic" in ply.elements else _stated_up(comments)
    return SplatScene(gaussians, format=format, antialiased=antialiased, up_hint=up_hint)


def _require_splats(ply: PlyFile) -> None:
    names = ply.elements["vertex"].properties
    if "codebook_centers" in ply.elements:
        raise SceneError("INRIA's reduced (codebook) PLY is not supported; export a standard PLY")
    if "scale_0" not in names and "rot_0" not in names:
        kind = "mesh" if "face" in ply.elements and ply.elements["face"].count else "point cloud"
        raise SceneError(f"a {kind}, not a splat scene: its points have no scales or rotations")
    color = PLAIN_COLOR if "red" in names and "f_dc_0" not in names else CONSTANT_HARMONIC
    opacity = "opacity_linear" if "opacity_linear" in names else "opacity"
    if missing := [name for name in (*POSITION, *ROTATION, *SCALE[:2], *color, opacity) if name not in names]:
        raise SceneError(f"its Gaussians lack the properties {', '.join(missing)}")


def _decode(rows: np.ndarray) -> Gaussians:
    names = rows.dtype.names or ()
    scales = np.zeros((len(rows), 3), np.float32, order="F")  # 2DGS discs have no third scale.
    stored_scales = [name for name in SCALE if name in names]
    scales[:, : len(stored_scales)] = np.exp(take(rows, stored_scales))
    if "opacity_linear" in names:
        opacities = rows["opacity_linear"].astype(np.float32)
    else:
        opacities = sigmoid(rows["opacity"].astype(np.float32))
    if "filter_3D" in names:
        filtered = np.hypot(scales, take(rows, ["filter_3D"]))
        opacities *= np.divide(scales, filtered, out=np.ones_like(scales), where=filtered > 0).prod(axis=1)
        scales = filtered
    if "f_dc_0" in names:
        colors = 0.5 + C0 * take(rows, CONSTANT_HARMONIC)
    else:
        colors = take(rows, PLAIN_COLOR) / (1 if rows["red"].dtype.kind == "f" else 255)
    means = take(rows, POSITION, np.float64 if rows["x"].itemsize == 8 else np.float32)
    return Gaussians(means, take(rows, ROTATION), scales, opacities, colors, higher_harmonics(rows))


def _stated_up(comments: str) -> Direction | None:
    stated = re.findall(r"vertical axis: *(.+)", comments)
    if not stated:
        return None
    # Brush means -Z by "z"; nerfstudio means +Z.
    axes = {"x": "1 0 0", "y": "0 -1 0", "z": "0 0 -1" if "brush" in comments else "0 0 1"}
    try:
        return as_direction(axes.get(stated[-1], stated[-1]).split())
    except InputError:
        return None
