"""`search` and `similar`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retri3d.cli import filters
from retri3d.cli.options import (
    CountOption,
    JsonOption,
    LibraryOption,
    ModelOption,
    SceneArgument,
    existing_library,
    first_free,
)
from retri3d.cli.output import note, print_json, print_table, triple

if TYPE_CHECKING:
    from retri3d import Hits

app = typer.Typer()
CsvOption = Annotated[bool, typer.Option("--csv", help="Print CSV and nothing else.")]
SaveOption = Annotated[
    Path | None,
    typer.Option("--save", metavar="DIR", file_okay=False, help="Write each hit's picture, with its region marked."),
]


@app.command()
def search(
    context: typer.Context,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="WORD...", help="What to find; they join into one text.")
    ] = None,
    also: Annotated[
        list[str] | None, typer.Option("--and", metavar="TEXT", help="Another thing that the scene holds.")
    ] = None,
    avoid: Annotated[
        list[str] | None, typer.Option("--not", metavar="TEXT", help="A thing that it does not hold.")
    ] = None,
    photo: Annotated[Path | None, typer.Option(metavar="FILE", help="Find what this picture shows.")] = None,
    under: filters.Under = None,
    name: filters.Name = None,
    tag: filters.Tags = None,
    format: filters.Format = None,
    since: filters.Since = None,
    until: filters.Until = None,
    within: Annotated[str | None, typer.Option(metavar="SCENE", help="Find every place in this one scene.")] = None,
    k: CountOption = 5,
    save: SaveOption = None,
    library: LibraryOption = None,
    model: ModelOption = None,
    json: JsonOption = False,
    csv: CsvOption = False,
) -> None:
    """Find scenes by text or by photo.

    Example: retri3d search espresso machine --and "wooden table" --save hits
    """
    texts = ([" ".join(words)] if words else []) + (also or [])
    if not all(text.strip() for text in texts + (avoid or [])) or not (texts or photo):
        raise typer.BadParameter("say what to find, in words or with --photo")
    hits = existing_library(library, model).search(
        texts, k, photo=photo, avoid=avoid or (), within=within, **filters.filters_of(context)
    )
    show_hits(hits, save, json, csv)


@app.command()
def similar(
    context: typer.Context,
    scene: SceneArgument,
    under: filters.Under = None,
    name: filters.Name = None,
    tag: filters.Tags = None,
    format: filters.Format = None,
    since: filters.Since = None,
    until: filters.Until = None,
    k: CountOption = 5,
    save: SaveOption = None,
    library: LibraryOption = None,
    model: ModelOption = None,
    json: JsonOption = False,
    csv: CsvOption = False,
) -> None:
    """Find the scenes most like one that is in the library.

    Example: retri3d similar ~/scans/kitchen.ply
    """
    show_hits(existing_library(library, model).similar(scene, k, **filters.filters_of(context)), save, json, csv)


def show_hits(hits: "Hits", save: Path | None, json: bool, csv: bool = False) -> None:
    if not any(hit.confident for hit in hits):
        note("nothing fits well; these are the nearest" if hits else "there are no scenes to choose from")
    if save:
        save.mkdir(parents=True, exist_ok=True)
        for rank, hit in enumerate(hits, start=1):
            hit.picture().save(path := first_free(save, f"{rank}-{Path(hit.path).name[:60]}", ".png"))
            note(f"wrote {path}")
    if json:
        print_json([hit.to_dict() for hit in hits])
    elif csv:
        sys.stdout.buffer.write(hits.to_csv().encode("utf-8-sig", "replace"))  # Excel needs the mark.
    elif hits:
        rows = (
            (f"{hit.score:.3f}", "sure" if hit.confident else "weak", triple(hit.position), hit.path) for hit in hits
        )
        print_table(("score", "match", "position", "scene"), rows)
