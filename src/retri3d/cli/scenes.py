"""`info`, `render` and `extract`: commands on one scene file, which need no library."""

from pathlib import Path
from typing import Annotated

import typer

import retri3d
from retri3d.atomic import replacing, require_free
from retri3d.cli.options import (
    ForceOption,
    JsonOption,
    LibraryOption,
    ModelOption,
    SceneArgument,
    UpOption,
    parse_up,
)
from retri3d.cli.output import note, plain, print_json
from retri3d.errors import InputError
from retri3d.limits import MAX_PICTURE_SIDE

app = typer.Typer()
COVER_SIDE = 896


@app.command()
def info(scene: SceneArgument, json: JsonOption = False) -> None:
    """Show a scene's format, size and problems.

    Example: retri3d info garden.spz
    """
    from retri3d.scenes.names import scene_key
    from retri3d.scenes.scene import details_of

    opened = retri3d.open_scene(scene)
    details = details_of(opened)
    facts = {
        "path": scene_key(scene),
        **{name: getattr(details, name) for name in ("format", "gaussians", "invalid", "up", "up_hint")},
        "cameras": len(details.cameras),
        "bounds": [list(map(float, corner)) for corner in opened.bounds],
        "warnings": list(details.warnings),
    }
    if json:
        print_json(facts)
    else:
        print("\n".join(f"{name:10} {plain(value)}" for name, value in facts.items() if value))


@app.command()
def render(
    scene: SceneArgument,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT.png", dir_okay=False, help="The picture to write.")
    ],
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A camera as JSON; of a list, the first. [default: the cover's]")
    ] = None,
    size: Annotated[
        int | None, typer.Option(metavar="PX", min=1, max=MAX_PICTURE_SIDE, help="Of the longer side.")
    ] = None,
    up: UpOption = None,
    model: ModelOption = None,
    force: ForceOption = False,
) -> None:
    """Draw a scene.

    With a camera, it is drawn on black. With none, the model is used to find up and the view for a cover.

    Example: retri3d render garden.spz -o garden.png
    """
    from PIL import Image

    from retri3d.camera import read_cameras
    from retri3d.scenes.scene import BLACK, details_of

    direction = parse_up(up)
    require_free(output, force)
    if Image.registered_extensions().get(output.suffix.lower()) not in Image.SAVE:
        raise InputError(f"{output}: not a picture's name; end it in .png, .jpg or .webp")
    chosen = read_cameras(camera)[0] if camera else None
    opened = retri3d.open_scene(scene)
    for warning in details_of(opened).warnings:
        note(f"warning: {warning}")
    background = BLACK if chosen else details_of(opened).background
    if chosen is None:
        from retri3d.analysis.run import cover_camera
        from retri3d.vision.models import find_model

        chosen = cover_camera(opened, find_model(model), direction).resized(COVER_SIDE)
    with replacing(output) as draft:
        opened.render(chosen.resized(size) if size else chosen, background).picture().save(draft)


@app.command()
def extract(
    scene: SceneArgument,
    words: Annotated[list[str], typer.Argument(metavar="TEXT...", help="The thing to cut out.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT.ply", dir_okay=False, help="A .ply or .spz.")],
    upright: Annotated[bool, typer.Option("--upright", help="Stand it on the origin. [default: where it was]")] = False,
    near: Annotated[str | None, typer.Option(metavar="X,Y,Z", help="Which one, by a hit's position.")] = None,
    library: LibraryOption = None,
    model: ModelOption = None,
    force: ForceOption = False,
    json: JsonOption = False,
) -> None:
    """Write only the Gaussians of one thing.

    It is quicker for a scene that is in the library.

    Example: retri3d extract garage.ply "bicycle" -o bicycle.ply --upright
    """
    try:
        point = None if near is None else [float(number) for number in near.replace(",", " ").split()]
    except ValueError:
        raise typer.BadParameter(f"give three numbers, not {near!r}", param_hint="--near") from None
    thing = retri3d.Library(library, model=model).extract(
        scene, " ".join(words), output, near=point, upright=upright, force=force
    )
    if json:
        print_json(vars(thing))
    else:
        print(f"{thing.gaussians:,} Gaussians in {plain(thing.path)}")
