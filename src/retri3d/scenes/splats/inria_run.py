"""The folder that INRIA's trainer and its forks write: checkpoints as PLY, beside the training cameras."""

from dataclasses import replace
from pathlib import Path

from retri3d.camera import read_cameras
from retri3d.errors import InputError
from retri3d.scenes.splats.ply import read_ply
from retri3d.scenes.splats.scene import SplatScene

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
    checkpoint, *camera_files = run_files(folder)
    scene = read_ply(checkpoint)
    details = replace(scene.details, format="inria-run")
    try:
        scene.details = replace(details, cameras=read_cameras(camera_files[0]) if camera_files else ())
    except InputError as error:
        scene.details = details.warned(f"its cameras are not used: {error}")
    return scene
