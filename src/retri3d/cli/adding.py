"""`add`, `list` and `remove`."""

from pathlib import Path
from typing import Annotated

import typer

import retri3d
from retri3d.analysis.options import Strategy
from retri3d.cli.options import (
    CamerasOption,
    JsonOption,
    LibraryOption,
    ModelOption,
    NoiseOption,
    ViewsOption,
    parse_up,
)
from retri3d.cli.output import note, print_json, print_table, progress_bar, triple

app = typer.Typer()


@app.command()
def add(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Scene files, and folders to look through.")],
    library: LibraryOption = None,
    strategy: Annotated[Strategy | None, typer.Option(help="How views are chosen. [default: survey]")] = None,
    views: ViewsOption = None,
    cameras: CamerasOption = None,
    model: ModelOption = None,
    up: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Which way is up; remembered. 'auto' finds it again.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, help="For every random choice. [default: 0]")] = None,
    noise: NoiseOption = None,
    redo: Annotated[bool, typer.Option("--redo", help="Analyse again, from the default options.")] = False,
    json: JsonOption = False,
) -> None:
    """Index scenes that are new or have changed.

    A scene that is already in the library keeps the options that you leave out.

    Example: retri3d add ~/scans
    """
    direction = "auto" if up == "auto" else parse_up(up)
    with progress_bar() as show:
        report = retri3d.Library(library, model=model).add(
            paths,
            strategy=strategy,
            views=views,
            up=direction,  # type: ignore[arg-type]
            seed=seed,
            cameras=cameras,
            noise=noise,
            redo=redo,
            on_progress=lambda step: show(Path(step.path).name, step.done, step.total, step.seconds_left),
        )
    for warning in report.warnings:
        note(f"warning: {warning}")
    for message in report.failed.values():
        note(f"skipped {message}")
    if report.missing:
        note("missing scenes stay in the library; 'retri3d remove --missing PATH' forgets them")
    if report.summary() == "0 added":
        note("no scene files were found; see docs/formats.md for the formats")
    if json:
        print_json(vars(report))
    else:
        print(report.summary())
    if report.failed:
        raise typer.Exit(1)


@app.command("list")
def list_scenes(library: LibraryOption = None, json: JsonOption = False) -> None:
    """List the scenes in the library.

    Example: retri3d list --json
    """
    opened = retri3d.Library(library)
    entries = opened.scenes()
    if not entries:
        note(f"there are no scenes in {opened.directory}; 'retri3d add FOLDER' puts some there")
    if json:
        print_json([entry.to_dict() for entry in entries])
    elif entries:
        rows = (
            (
                entry.format,
                f"{entry.gaussians:,}" if entry.gaussians else "-",
                entry.views,
                triple(entry.up),
                " = ".join(entry.paths),
            )
            for entry in entries
        )
        print_table(("format", "gaussians", "views", "up", "path"), rows)


@app.command()
def remove(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Scenes, and folders of scenes.")],
    library: LibraryOption = None,
    missing: Annotated[bool, typer.Option("--missing", help="Only those whose files are gone.")] = False,
) -> None:
    """Take scenes out of the library. Their files are not touched.

    Example: retri3d remove --missing ~/scans
    """
    removed = retri3d.Library(library).remove(paths, only_missing=missing)
    for path in removed:
        note(f"removed {path}")
    print(f"{len(removed)} removed")
