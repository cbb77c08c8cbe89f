"""Train a scene from a capture, and put it where the user asked."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from retri3d.atomic import replacing, require_free
from retri3d.captures.capture import Capture
from retri3d.captures.layouts import open_capture
from retri3d.errors import InputError
from retri3d.scenes.outputs import FIELD_ENDING, IN_FOLDER, cameras_beside
from retri3d.scenes.splats.writing import ENDINGS as SPLAT_ENDINGS
from retri3d.training.curves import CURVES, draw_curves
from retri3d.training.run import Report, Run, read_log
from retri3d.training.settings import Settings

FOREIGN_ENDINGS = (".splat", ".ksplat", ".sog", ".glb", ".gltf", ".ingp", ".msgpack", ".pt", ".pth", ".ckpt", ".tar")


@dataclass(frozen=True)
class Trained:
    path: Path
    """What `open_scene` and `add` take."""
    log: Path
    """The folder of the log and its curves."""
    steps: int
    seconds: float


def train(
    capture: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    force: bool = False,
    say: Callable[[str], None] = lambda text: None,
    progress: Callable[[Report], None] = lambda report: None,
    **options: Any,
) -> Trained:
    """`options` are the fields of `Settings`. The same call after an interruption goes on from its checkpoint."""
    started, settings, path = time.monotonic(), Settings(**options), Path(output).expanduser().absolute()
    file = _scene_file(path, settings)
    require_free(path, force or (path.is_dir() and not any(path.iterdir())))
    photos = open_capture(capture, say).narrowed(settings.frames, settings.holdout)
    for warning in photos.warnings:
        say(f"warning: {warning}")
    folder = path.with_name(f"{path.name}.training")
    run = Run(folder, settings, _identity(photos, settings), started, progress)
    if run.resumed:
        say(f"resuming from step {run.step}")
    with replacing(folder / f"finished{file.suffix}") as draft:
        if settings.method == "splat":
            from retri3d.training.splats.trainer import train_splats

            cameras = train_splats(photos, run, draft)
        else:
            from retri3d.training.nerf.trainer import train_nerf

            cameras = []  # Its file holds them.
            train_nerf(photos, run, draft)
    _put_in_place(folder / f"finished{file.suffix}", file, [camera.to_dict() for camera in cameras])
    run.finish()
    draw_curves({settings.method: read_log(folder)}, folder / CURVES)
    return Trained(path, folder, run.step, run.seconds)


def _scene_file(path: Path, settings: Settings) -> Path:
    """A name without a scene's ending is a folder."""
    splat = settings.method == "splat"
    endings = SPLAT_ENDINGS if splat else (FIELD_ENDING,)
    if path.suffix.lower() in endings and not path.is_dir():
        return path
    if path.suffix.lower() in (*SPLAT_ENDINGS, FIELD_ENDING, *FOREIGN_ENDINGS) or path.is_file():
        raise InputError(f"{path}: '{settings.method}' writes a {' or '.join(endings)} file, or a folder")
    return path / IN_FOLDER[0 if splat else 1]


def _put_in_place(finished: Path, file: Path, cameras: list[dict[str, Any]]) -> None:
    """Of a folder that is replaced, only the earlier scene goes."""
    file.parent.mkdir(exist_ok=True)
    if cameras:
        with replacing(cameras_beside(file)) as draft:
            draft.write_text(json.dumps(cameras))
    finished.replace(file)
    if file.name in IN_FOLDER:
        for other in (file.with_name(name) for name in IN_FOLDER if name != file.name):
            other.unlink(missing_ok=True)
            cameras_beside(other).unlink(missing_ok=True)


def _identity(capture: Capture, settings: Settings) -> str:
    """Of all that a checkpoint depends on."""
    photos = [
        (
            photo.path.name,
            (stat := photo.path.stat()).st_size,
            stat.st_mtime_ns,
            photo.camera.to_dict(),
            photo.distortion,
        )
        for photo in (*capture.train, *capture.validation)
    ]
    return hashlib.sha256(ascii((photos, replace(settings, device="auto", wandb=None))).encode()).hexdigest()
