"""Give a splat scene the training cameras that lie in a file of their own."""

from dataclasses import replace
from pathlib import Path

from retri3d.camera import read_cameras
from retri3d.errors import InputError
from retri3d.scenes.splats.scene import SplatScene


def with_cameras_from(file: Path, scene: SplatScene) -> SplatScene:
    """The scene is whole without them, so a file that is missing or damaged is no error."""
    try:
        if file.is_file():
            scene.details = replace(scene.details, cameras=read_cameras(file))
    except InputError as error:
        scene.details = scene.details.warned(f"its cameras are not used: {error}")
    return scene
