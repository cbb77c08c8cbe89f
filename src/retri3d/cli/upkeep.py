"""`list`, `tag`, `remove`, `relocate`, `merge` and `check`: a library, without analysing anything."""

from pathlib import Path
from typing import Annotated

import typer

import retri3d
from retri3d.cli import filters
from retri3d.cli.options import JsonOption, LibraryOption, SceneArgument, existing_library
from retri3d.cli.output import note, plain, print_json, print_table, triple

app = typer.Typer()


@app.command("list")
def list_scenes(
    context: typer.Context,
    under: filters.Under = None,
    name: filters.Name = None,
    tag: filters.Tags = None,
    format: filters.Format = None,
    since: filters.Since = None,
    until: filters.Until = None,
    library: LibraryOption = None,
    json: JsonOption = False,
) -> None:
    """List the scenes in the library.

    Example: retri3d list --tag client --since 2026-01-01
    """
    opened, wanted = retri3d.Library(library), filters.filters_of(context)
    entries = opened.scenes(**wanted)
    if not entries:
        note(
            "no scene passes these filters"
            if wanted
            else f"there are no scenes in {opened.directory}; 'retri3d add FOLDER' puts some there"
        )
    if json:
        print_json([entry.to_dict() for entry in entries])
    elif entries:
        rows = (
            (
                entry.format,
                f"{entry.gaussians:,}" if entry.gaussians else "-",
                entry.views,
                triple(entry.up),
                ", ".join(entry.tags) or "-",
                " = ".join(entry.paths),
            )
            for entry in entries
        )
        print_table(("format", "gaussians", "views", "up", "tags", "path"), rows)


@app.command()
def tag(
    scene: SceneArgument,
    tags: Annotated[list[str] | None, typer.Argument(metavar="TAG...", help="To add.")] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="TAG", help="A tag to take off.")] = None,
    text: Annotated[str | None, typer.Option("--note", metavar="TEXT", help="Replaces its note.")] = None,
    library: LibraryOption = None,
) -> None:
    """Give a scene tags and a note, and show them. They outlast re-indexing.

    Example: retri3d tag kitchen.ply client "to redo" --note "Scanned before the move"
    """
    entry = existing_library(library).annotate(scene, tag=tags or (), untag=remove or (), note=text)
    print(f"tags: {plain(', '.join(entry.tags))}\nnote: {plain(entry.note)}")


@app.command()
def remove(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Scenes, and folders of scenes.")],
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


@app.command()
def relocate(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The folder where the scenes were.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Where they are now.")],
    library: LibraryOption = None,
) -> None:
    """Re-point the library to a drive that is mounted elsewhere. No scene is read.

    Example: retri3d relocate /mnt/scans /Volumes/scans
    """
    moved, left = existing_library(library).relocate(old, new)
    for path in left:
        note(f"not at the new place, so left as it was: {path}")
    print(f"{len(moved)} relocated")


@app.command()
def merge(
    others: Annotated[list[Path], typer.Argument(metavar="LIBRARY...", help="They are only read.")],
    library: LibraryOption = None,
) -> None:
    """Take in the scenes, tags and notes of other libraries.

    Example: retri3d merge north/ south/ --library all/
    """
    print(f"{retri3d.Library(library).merge(others)} added")


@app.command()
def check(library: LibraryOption = None, json: JsonOption = False) -> None:
    """Verify the library, mend its index, and list scenes that are gone or failed.

    Example: retri3d check
    """
    health = existing_library(library).check()
    if json:
        print_json(vars(health))
    else:
        for label, lines in (
            ("damaged", health.damage),
            ("missing", health.missing),
            ("failed", health.failed.values()),
        ):
            print("".join(f"{label} {plain(line)}\n" for line in lines), end="")
        counts = {"missing": health.missing, "failed": health.failed, "index files built": health.mended}
        print(", ".join([f"scenes: {health.scenes}", *(f"{what}: {len(each)}" for what, each in counts.items())]))
    if health.missing:
        note("plug their drive in; or see 'retri3d relocate' and 'retri3d remove --missing'")
    if health.failed:
        note("'retri3d add --retry' tries the failed ones again")
    if health.damage:
        note("error: the library's file is damaged; restore it from a backup, or add the scenes to a new library")
        raise typer.Exit(1)
