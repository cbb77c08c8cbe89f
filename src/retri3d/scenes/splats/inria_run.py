"""The folder that INRIA's trainer and its forks write: checkpoints as PLY, beside the training cameras."""

from dataclasses import replace
from pathlib import Path

from retri3d.scenes.splats.ply import read_ply
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.with_cameras import with_cameras_from

CAMERAS = "cameras.json"


def latest_checkpoint(folder: Path) -> Path | None:
    found = {
        int(number): path
        for path in folder.glob("point_cloud/iteration_*/point_cloud.ply")
        if (number := path.parent.name.removeprefix("iteration_")).isdecimal()
    }
    return found[max(found)] if found else None


def run_files(folder: Path) -> list[Path]:
    return [path for path in (latest_checkpoint(folder), folder / CAMERAS) if path and path.is_file()]


def read_run(folder: Path) -> SplatScene:
    scene = read_ply(run_files(folder)[0])
    scene.details = replace(scene.details, format="inria-run")
    return with_cameras_from(folder / CAMERAS, scene)
