"""Open a PyTorch checkpoint. Its content tells which trainer wrote it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.fields.checkpoints import arrays, load_checkpoint, read_config
from retri3d.scenes.fields.classic import read_krrish94, read_yenchenlin
from retri3d.scenes.fields.nerfacto import read_nerfacto
from retri3d.scenes.fields.network import Tensors
from retri3d.scenes.runs import GSPLAT, NERFSTUDIO
from retri3d.scenes.scene import Details, Scene
from retri3d.scenes.splats.gaussians import C0, COEFFICIENTS, MAX_COEFFICIENTS, Gaussians, no_harmonics, sigmoid
from retri3d.scenes.splats.scene import CLASSIC_DILATION, SplatScene

GSPLAT_DILATION = CLASSIC_DILATION
"""gsplat keeps the classic dilation in antialiased scenes too."""


def read_checkpoints(paths: Sequence[Path]) -> Scene:
    path, checkpoint = paths[0], load_checkpoint(paths[0])
    if "pipeline" in checkpoint:
        return _read_nerfstudio(path, checkpoint)
    if "splats" in checkpoint:
        return _read_gsplat(path, [checkpoint, *map(load_checkpoint, paths[1:])])
    if "network_fn_state_dict" in checkpoint:
        return read_yenchenlin(path, checkpoint)
    if "model_coarse_state_dict" in checkpoint:
        return read_krrish94(path, checkpoint)
    raise SceneError("a PyTorch checkpoint, but not one of nerfstudio, gsplat or nerf-pytorch")


def _read_nerfstudio(path: Path, checkpoint: dict[str, Any]) -> Scene:
    state = {
        found[1].removeprefix("gauss_params."): value
        for name, value in checkpoint["pipeline"].items()
        if (found := re.fullmatch(r"(?:module\.)?_model\.(?:module\.)?(?!lpips\.|camera_optimizer\.)(.*)", name))
    }
    config_path = NERFSTUDIO.folder_of(path) / "config.yml"
    config = {} if "means" in state and not config_path.exists() else read_config(config_path, "how dense the field is")
    pipeline = config.get("pipeline", {})
    settings, parser = pipeline.get("model", {}), pipeline.get("datamanager", {}).get("dataparser", {})
    # Its parsers turn the cameras' mean up to +Z, unless they are told otherwise.
    up = (0.0, 0.0, 1.0) if parser.get("orientation_method", "up") in ("up", "vertical") else None
    if "means" in state:
        tensors = arrays(state, finite=False)
        constant, rest = tensors["features_dc"], tensors["features_rest"]
        colors = 0.5 + C0 * constant if rest.shape[1] else sigmoid(constant)
        antialiased = settings.get("rasterize_mode") == "antialiased"
        gaussians = _gaussians(tensors, colors, rest)
        return SplatScene(gaussians, format="splatfacto", antialiased=antialiased, dilation=GSPLAT_DILATION, up_hint=up)
    if not all(any(name.startswith(part) for name in state) for part in ("proposal_networks.", "field.mlp_head.")):
        raise SceneError(f"nerfstudio's {config.get('method_name')!r} is not supported; splatfacto and nerfacto are")
    return read_nerfacto(arrays(state), settings, Details("nerfacto", up=up))


def _read_gsplat(path: Path, ranks: Sequence[dict[str, Any]]) -> SplatScene:
    parts = [arrays(rank["splats"], finite=False) for rank in ranks]
    learned_appearance = "sh0" not in parts[0]
    gaussians = [
        _gaussians(part, sigmoid(part["colors"]), no_harmonics(len(part["colors"])))
        if learned_appearance
        else _gaussians(part, 0.5 + C0 * part["sh0"], part["shN"])
        for part in parts
    ]
    config_path = GSPLAT.folder_of(path) / "cfg.yml"
    antialiased = config_path.exists() and bool(read_config(config_path, "how it is drawn").get("antialiased"))
    scene = SplatScene(
        Gaussians.concatenate(gaussians), format="gsplat", antialiased=antialiased, dilation=GSPLAT_DILATION
    )
    if learned_appearance:
        scene.details = scene.details.warned("it is drawn in its base colours, without its appearance network")
    return scene


def _gaussians(tensors: Tensors, colors: np.ndarray, rest: np.ndarray) -> Gaussians:
    count = len(tensors["means"])
    if rest.ndim != 3 or rest.shape[::2] != (count, 3) or rest.shape[1] not in COEFFICIENTS:
        raise SceneError(f"its harmonics have the shape {rest.shape}, which does not fit {count:,} Gaussians")
    means, quats, scales = (
        tensors[name].reshape(count, width) for name, width in (("means", 3), ("quats", 4), ("scales", 3))
    )
    opacities = sigmoid(tensors["opacities"].reshape(count))
    return Gaussians(means, quats, np.exp(scales), opacities, colors.reshape(count, 3), rest[:, :MAX_COEFFICIENTS])
