"""`add`."""

import re
from pathlib import Path
from typing import Annotated

import typer

import retri3d
from retri3d.analysis.options import Strategy
from retri3d.cli.options import (
    CamerasOption,
    DeviceOption,
    JsonOption,
    LibraryOption,
    ModelOption,
    NoiseOption,
    ViewsOption,
    parse_up,
)
from retri3d.cli.output import note, print_json, progress_bar

app = typer.Typer()


@app.command()
def add(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="Scene files, folders to look through, and URLs.")
    ] = None,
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
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Pass over such files and folders.")
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Also try all that failed before.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count, and estimate the time.")] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="[ADDRESS]", help="Analyse on a Ray cluster. [default: one here]")
    ] = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Index scenes that are new or have changed.

    A scene that is already in the library keeps the options that you leave out.

    Example: retri3d add ~/scans
    """
    if not paths and not retry:
        raise typer.BadParameter("name scenes or folders to add", param_hint="PATH...")
    direction = "auto" if up == "auto" else parse_up(up)
    with progress_bar() as show:
        report = retri3d.Library(library, model=model).add(
            paths or (),
            strategy=strategy,
            views=views,
            up=direction,  # type: ignore[arg-type]
            seed=seed,
            cameras=cameras,
            noise=noise,
            redo=redo,
            exclude=exclude or (),
            retry=retry,
            dry_run=dry_run,
            ray=ray,
            device=device,
            on_progress=lambda step: show(Path(step.path).name, step.done, step.total, step.seconds_left),
        )
    for warning in report.warnings:
        note(f"warning: {warning}")
    for message in report.failed.values():
        note(f"skipped {message}")
    for path in report.waiting:
        note(f"left for later, since it is still being written: {path}")
    if report.missing:
        note("missing scenes stay in the library; 'retri3d remove --missing PATH' forgets them")
    if report.found_nothing and paths:
        note("no scene files were found; see docs/formats.md for the formats")
    if json:
        print_json(vars(report))
    elif dry_run:
        hours, minutes = divmod(round(report.estimate["seconds"] / 60 + 0.499), 60)
        time = f"{hours} h {minutes} min" if hours else f"{minutes} min"
        print(f"would be {report.summary()}; {report.estimate['bytes'] / 1e9:.2f} GB to read, in about {time}")
    else:
        print(report.summary())
    if report.failed:
        raise typer.Exit(1)


def with_ray_address(arguments: list[str]) -> list[str]:
    """`--ray` may stand alone, which Typer cannot express. What follows it is an address if it looks like one."""
    filled = list(arguments)
    if "--ray" in filled:
        after = filled[(at := filled.index("--ray")) + 1 :][:1]
        if not (after and re.fullmatch(r"auto|local|ray://.+|[\w.\[\]:-]+:\d+", after[0])):
            filled[at] = "--ray=local"
    return filled
