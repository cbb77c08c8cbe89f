"""One extraction, from the scene's file to the thing's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retri3d.analysis.result import Regions
from retri3d.camera import Camera, Direction
from retri3d.vision.encoder import Model

Known = tuple[str, Direction, list[Camera], Regions]
"""A library's digest of the scene, its up, and its views' cameras and regions."""


@dataclass(frozen=True)
class Extraction:
    scene: str
    text: str
    query: np.ndarray
    model: Model
    output: Path
    known: Known | None
    near: np.ndarray | None
    upright: bool


@dataclass(frozen=True)
class Extracted:
    path: str
    gaussians: int
    bounds: list[list[float]]
    """The low and the high corner of the thing, in the scene's frame."""
