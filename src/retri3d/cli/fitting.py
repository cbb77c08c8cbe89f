"""`fit`: rebuild what retri3d has learned, for another model or from other scenes."""

from pathlib import Path
from typing import Annotated

import typer

from retri3d.atomic import require_free
from retri3d.cli.options import ForceOption, ModelOption, ScenesArgument, SeedOption
from retri3d.cli.output import note, print_table, progress_bar

app = typer.Typer(help="Rebuild the noise model, the upright check or the vocabulary.", no_args_is_help=True)
OutputOption = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="FILE", dir_okay=False, help="[default: the cache, for a model that ships none]"
    ),
]


def _destination(output: Path | None, model: str | None, name: str, force: bool) -> Path:
    from retri3d.vision.models import cached_path, find_model, fitted_path

    found = find_model(model)
    if output is None and fitted_path(found, name) != cached_path(found, name):
        raise typer.BadParameter("this model comes with one already, so say where the new one goes", param_hint="-o")
    require_free(path := output or cached_path(found, name), force)
    return path


@app.command()
def noise(
    paths: ScenesArgument,
    output: OutputOption = None,
    layer: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Of the image tower. [default: the model's best]")
    ] = None,
    model: ModelOption = None,
    seed: SeedOption = 0,
    force: ForceOption = False,
) -> None:
    """Fit the noise Gaussian on random views of some scenes. Use it with 'add --noise FILE'.

    Example: retri3d fit noise ~/scans -o my-noise.npz
    """
    from retri3d.scenes.discovery import find_scenes
    from retri3d.views.noise_fitting import FILE, fit_noise
    from retri3d.vision.models import find_model

    path = _destination(output, model, FILE, force)
    fit_noise(find_model(model), list(find_scenes(paths)), layer, seed).save(path)
    note(f"wrote {path}")


@app.command()
def up(
    paths: ScenesArgument,
    ups: Annotated[Path, typer.Option(metavar="FILE", help="A table with the columns 'scene' and 'up' (X,Y,Z).")],
    output: OutputOption = None,
    model: ModelOption = None,
    seed: SeedOption = 0,
    force: ForceOption = False,
) -> None:
    """Fit the upright check on scenes whose up is known, and judge it by cross-validation.

    Example: retri3d fit up ~/scans --ups ups.tsv -o upright.npz
    """
    from retri3d.evaluation.tables import named_scenes, read_ups
    from retri3d.evaluation.uprightness import TOLERANCE, fit_and_judge
    from retri3d.views.up.check import FILE
    from retri3d.vision.models import find_model

    path, scenes = _destination(output, model, FILE, force), named_scenes(paths)
    known = {scenes[name]: direction for name, direction in read_ups(ups, scenes).items()}
    with progress_bar() as show:
        check, errors = fit_and_judge(find_model(model), known, seed, show)
    check.save(path)
    rows = ([scene.name, *map(round, own), "-"][:3] for scene, own in errors.items())
    print_table(("scene", "degrees off", "if turned first"), rows)
    for column, how in enumerate(("as stored", "if turned first")):
        found = [own[column] <= TOLERANCE for own in errors.values() if len(own) > column]
        print(f"within {TOLERANCE} degrees {how}: {sum(found)} of {len(found)}")
    note(f"wrote {path}")


@app.command()
def vocabulary(output: OutputOption = None, model: ModelOption = None, force: ForceOption = False) -> None:
    """Embed the everyday names that matches are judged against.

    Example: retri3d fit vocabulary -o vocabulary.npz
    """
    from retri3d.vision.models import find_model
    from retri3d.vision.vocabulary import FILE, embed_vocabulary

    path = _destination(output, model, FILE, force)
    embed_vocabulary(find_model(model), path)
    note(f"wrote {path}")
