"""How a scene is to be analysed."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from retri3d.errors import InputError
from retri3d.limits import MAX_VIEWS

if TYPE_CHECKING:
    from retri3d.camera import Direction

Strategy = Literal["survey", "scmm", "scmm-3d", "random", "training"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
PAPER_VIEWS = 50
PAPER_SCENES = 13


@dataclass(frozen=True)
class Options:
    strategy: Strategy = "survey"
    views: int | None = None
    """By default as many as the survey finds a need for, or the paper's 50 for the other strategies."""
    up: "Direction | None" = None
    """By default it is found."""
    seed: int = 0
    cameras: Path | None = None
    """A file of the scene's training cameras."""
    noise: Path | None = None
    """A noise model to use in place of the one that comes with the encoder."""

    def __post_init__(self) -> None:
        if self.strategy not in STRATEGIES:
            raise InputError(f"there is no strategy {self.strategy!r}; choose from {', '.join(STRATEGIES)}")
        if self.views is not None and not 1 <= self.views <= MAX_VIEWS:
            raise InputError(f"the number of views must be 1 to {MAX_VIEWS}, not {self.views}")
        if self.seed < 0:
            raise InputError(f"the seed must not be negative, unlike {self.seed}")


def peers_among(scenes: list[Path]) -> list[Path]:
    """Those to fit a missing noise model on."""
    return scenes[:: len(scenes) // PAPER_SCENES or 1][:PAPER_SCENES]


def cameras_file(folder: Path, scene: Path) -> Path | None:
    """NAME.json in `folder`, if there is one for this scene."""
    from retri3d.scenes.discovery import scene_name

    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of cameras")
    path = folder.resolve() / f"{scene_name(scene)}.json"
    return path if path.is_file() else None
