"""A scene in a library, and the filters that choose among such."""

import datetime
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from retri3d.camera import Direction
from retri3d.errors import InputError

Day = datetime.date | str


@dataclass(frozen=True)
class Entry:
    id: int
    """Never used again, not even for the same scene analysed anew."""
    digest: str
    """Of its files' content."""
    paths: tuple[str, ...]
    """One for each identical copy."""
    bytes: int
    modified: float
    """Of its newest file, in seconds since 1970."""
    format: str
    gaussians: int | None
    up: Direction
    up_source: str
    views: int
    warnings: tuple[str, ...]
    labels: tuple[str, ...]
    """What the model takes it for."""
    tags: tuple[str, ...]
    note: str
    settings: dict[str, Any]
    """The options that it was analysed with."""

    @property
    def path(self) -> str:
        """The first copy that is there or, failing that, the first."""
        return next(filter(os.path.exists, self.paths), self.paths[0]) if len(self.paths) > 1 else self.paths[0]

    def to_dict(self) -> dict[str, Any]:
        shown = "format up views gaussians up_source paths warnings digest bytes modified labels tags note"
        facts = {name: getattr(self, name) for name in shown.split()}
        return {"path": self.path, **facts, "strategy": self.settings["strategy"]}


@dataclass(frozen=True)
class Filter:
    """Which scenes count. It has no part in their order."""

    under: str | os.PathLike[str] | None = None
    """A folder or a URL."""
    name: str | None = None
    """A part of the file's name, in any case."""
    tag: str | Sequence[str] = ()
    """It has all of these."""
    format: str | None = None
    since: Day | None = None
    until: Day | None = None
    """The first and the last day on which its file may have been written, in local time."""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def period(self) -> tuple[float, float]:
        return _midnight(self.since, 0) if self.since else -1e18, _midnight(self.until, 1) if self.until else 1e18


def _midnight(day: Day, later: int) -> float:
    try:
        date = datetime.date.fromisoformat(day.strip()) if isinstance(day, str) else day
        return datetime.datetime.combine(date + datetime.timedelta(later), datetime.time()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise InputError(f"give a date such as 2026-12-31, not {str(day)!r}") from None


def storable(text: str) -> str:
    """A command line can hold bytes that are no text."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())


def folded(text: str) -> str:
    """The form in which names and tags are compared."""
    return storable(" ".join(text.split())).casefold()
