"""The options that choose among a library's scenes."""

from typing import Annotated, Any

import typer

Under = Annotated[str | None, typer.Option("--under", metavar="DIR", help="Only scenes in this folder.")]
Name = Annotated[str | None, typer.Option("--name", metavar="TEXT", help="Only those with this in their file's name.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="Only those with this tag.")]
Format = Annotated[str | None, typer.Option("--format", metavar="NAME", help="Only this format, as 'list' names it.")]
Since = Annotated[str | None, typer.Option("--since", metavar="YYYY-MM-DD", help="Only files of this day or later.")]
Until = Annotated[str | None, typer.Option("--until", metavar="YYYY-MM-DD", help="Only files of this day or earlier.")]


def filters_of(context: typer.Context) -> dict[str, Any]:
    names = "under", "name", "tag", "format", "since", "until"
    return {name: value for name in names if (value := context.params[name])}
