"""Options that several commands share."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retri3d.errors import InputError, LibraryError
from retri3d.limits import MAX_VIEWS

if TYPE_CHECKING:
    from retri3d import Library
    from retri3d.camera import Direction

LibraryOption = Annotated[
    Path | None,
    typer.Option("--library", metavar="DIR", help="The library. [default: $RETRI3D_LIBRARY, or your data folder]"),
]
ModelOption = Annotated[
    str | None, typer.Option("--model", metavar="ID", help="A SigLIP or CLIP model: its hub name, or its folder.")
]
DeviceOption = Annotated[str, typer.Option("--device", metavar="NAME", help="auto, cpu, cuda or mps.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
CountOption = Annotated[int, typer.Option("-k", metavar="N", min=1, help="How many hits.")]
SeedOption = Annotated[int, typer.Option("--seed", metavar="N", min=0, help="For every random choice.")]
CamerasOption = Annotated[
    Path | None,
    typer.Option(
        "--cameras", metavar="DIR", exists=True, file_okay=False, help="Training cameras, as NAME.json for each scene."
    ),
]
NoiseOption = Annotated[
    Path | None,
    typer.Option(
        "--noise", metavar="FILE", exists=True, dir_okay=False, help="A noise model from 'retri3d fit noise'."
    ),
]
UpOption = Annotated[
    str | None, typer.Option("--up", metavar="X,Y,Z", help="Which way is up, in the file's frame. [default: found]")
]
ViewsOption = Annotated[
    int | None,
    typer.Option("--views", metavar="N", min=1, max=MAX_VIEWS, help="For each scene. [default: as it needs]"),
]
ScenesArgument = Annotated[
    list[Path], typer.Argument(metavar="PATH...", exists=True, help="Scenes, and folders of them.")
]
SceneArgument = Annotated[
    str, typer.Argument(metavar="SCENE", help="A scene file, a folder that makes up one, or a URL.")
]


def existing_library(directory: Path | None, model: str | None = None) -> "Library":
    from retri3d import Library

    if not (library := Library(directory, model=model)).exists():
        raise LibraryError(f"there is no library in {library.directory}; 'retri3d add FOLDER' makes one")
    return library


def parse_up(text: str | None) -> "Direction | None":
    from retri3d.camera import as_direction

    try:
        return None if text is None else as_direction(text.replace(",", " ").split())
    except InputError:
        raise typer.BadParameter(
            f"give three numbers that are not all 0, such as 0,-1,0, not {text!r}", param_hint="--up"
        ) from None


def first_free(folder: Path, name: str, ending: str = "") -> Path:
    """What is there already is kept: a name that is taken gets a number."""
    paths = (
        folder / (f"{name}-{number}{ending}" if number > 1 else f"{name}{ending}") for number in itertools.count(1)
    )
    return next(path for path in paths if not path.exists())
