"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from retri3d.cli.options import ModelOption
from retri3d.cli.output import note, print_table, progress_bar, triple

app = typer.Typer()


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", file_okay=False, help="For its scenes, library and pictures.")
    ] = Path("retri3d-demo"),
    model: ModelOption = None,
) -> None:
    """Build a few scenes, index them, search them and write the pictures.

    Example: retri3d demo
    """
    from retri3d.demo.tour import run_demo

    with progress_bar() as show:
        hits = run_demo(
            folder, model, lambda step: show(Path(step.path).name, step.done, step.total, step.seconds_left)
        )
    rows = (
        (query, Path(hit.path).name, f"{hit.score:.3f}", "sure" if hit.confident else "weak", triple(hit.position))
        for query, hit in hits.items()
    )
    print_table(("query", "scene", "score", "match", "position"), rows)
    note(f"the pictures are in {folder / 'pictures'}; now try: retri3d search --library {folder / 'library'} WORDS")
