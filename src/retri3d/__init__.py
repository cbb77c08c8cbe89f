"""Search Gaussian splats and NeRFs by text, from the scene files alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from retri3d.errors import CaptureError, InputError, LibraryError, ModelError, Retri3dError, SceneError

if TYPE_CHECKING:
    from retri3d.camera import Camera
    from retri3d.library.entry import Entry
    from retri3d.library.hit import Hit, Hits
    from retri3d.library.library import Library
    from retri3d.library.report import AddReport, Progress
    from retri3d.scenes.formats import SceneFormat, open_scene
    from retri3d.scenes.scene import Details, Frame, Scene
    from retri3d.training.score import score
    from retri3d.training.train import train

__all__ = [
    "AddReport",
    "Camera",
    "CaptureError",
    "Details",
    "Entry",
    "Frame",
    "Hit",
    "Hits",
    "InputError",
    "Library",
    "LibraryError",
    "ModelError",
    "Progress",
    "Retri3dError",
    "Scene",
    "SceneError",
    "SceneFormat",
    "open_scene",
    "score",
    "train",
]

# Loaded on first use, so that `retri3d --help` waits for none of them.
_HOMES = {
    "camera": ("Camera",),
    "library.report": ("AddReport", "Progress"),
    "library.hit": ("Hit", "Hits"),
    "library.library": ("Library",),
    "library.entry": ("Entry",),
    "scenes.formats": ("SceneFormat", "open_scene"),
    "scenes.scene": ("Details", "Frame", "Scene"),
    "training.score": ("score",),
    "training.train": ("train",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"retri3d.{home}"), name)
    raise AttributeError(f"module 'retri3d' has no attribute {name!r}")
