"""How `train` lays out what it writes: a file, its cameras beside it, and perhaps a folder about both."""

from pathlib import Path
from typing import Any

from retri3d.errors import SceneError
from retri3d.scenes.scene import Details

VERSION = 1
FIELD_ENDING, FIELD_KEY = ".safetensors", "retri3d"
IN_FOLDER = ("trained-scene.ply", f"trained-scene{FIELD_ENDING}")
"""A folder that holds one of these is a scene."""


def cameras_beside(scene: Path) -> Path:
    """Splat formats have no place for cameras that other viewers would pass over."""
    return scene.with_name(f"{scene.name}.cameras.json")


def with_cameras(scene: Path) -> list[Path]:
    return [scene, *filter(Path.is_file, [cameras_beside(scene)])]


def starts_as_field(path: Path) -> bool:
    """safetensors puts the metadata first."""
    with path.open("rb") as stream:
        return f'{{"__metadata__":{{"{FIELD_KEY}"'.encode() in stream.read(64)


def stamped(details: Details) -> dict[str, Any]:
    cameras = [camera.to_dict() for camera in details.cameras]
    return {"version": VERSION, "background": details.background, "cameras": cameras}


def checked_version(facts: dict[str, Any]) -> dict[str, Any]:
    if facts["version"] > VERSION:
        raise SceneError("it was written by a newer retri3d; upgrade to open it")
    return facts
