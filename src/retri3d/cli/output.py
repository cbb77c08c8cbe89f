"""What commands print. Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def plain(text: object) -> str:
    """Spell out control characters, so that a file's name cannot drive the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A line a row, however long, so that paths can be copied and piped."""
    lines = [[plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def triple(values: Sequence[float] | None, digits: int = 2) -> str:
    return "-" if values is None else ",".join(f"{round(value, digits) + 0:.12g}" for value in values)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int, float | None], None]]:
    """Report (what, done, total, seconds left): as a bar on a terminal, and as lines elsewhere."""

    def left(seconds: float | None) -> str:
        return "" if seconds is None else f" ({round(seconds) // 60}:{round(seconds) % 60:02} left)"

    if not sys.stderr.isatty():
        yield lambda what, done, total, seconds: note(f"[{done + 1}/{total}] {what}{left(seconds)}")
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn

    columns = SpinnerColumn(), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("looking", total=None)
        yield lambda what, done, total, seconds: bar.update(
            task, description=plain(what) + left(seconds), completed=done, total=total
        )
