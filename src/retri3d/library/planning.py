"""Work out what an `add` has to do, reading as little as will tell."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from retri3d.analysis.options import Options, Strategy, cameras_file
from retri3d.camera import Direction
from retri3d.errors import SceneError
from retri3d.library.entry import Entry
from retri3d.library.report import AddReport, Outcome
from retri3d.library.settings import comparable, options_of, settings_of
from retri3d.library.tables import Transaction
from retri3d.scenes.formats import scene_files
from retri3d.scenes.identity import digest_of
from retri3d.scenes.names import is_gone
from retri3d.scenes.sources import Source


@dataclass(frozen=True)
class Request:
    """The options of one `add`. A scene that is in the library keeps its own for those that are None."""

    strategy: Strategy | None = None
    views: int | None = None
    up: Direction | Literal["auto"] | None = None
    seed: int | None = None
    cameras: Path | None = None
    """A folder."""
    noise: Path | None = None
    redo: bool = False
    """Analyse every scene again, from the defaults. Only an up direction that was given is kept."""

    def options(self, key: str, before: Entry | None) -> Options:
        options = options_of(before.settings) if before else Options()
        if self.redo or self.strategy not in (None, options.strategy):
            options = Options(up=options.up, cameras=None if self.redo else options.cameras)
        given: dict[str, Any] = {
            **vars(self),
            "cameras": cameras_file(self.cameras, Path(key)) if self.cameras else None,
            "redo": None,
        }
        given = {name: value for name, value in given.items() if value is not None}
        if self.up == "auto":
            given["up"] = None
        return replace(options, **given)


@dataclass(frozen=True)
class Copy:
    source: Source
    digest: str | None
    """None for content that has not been read."""
    before: Entry | None
    """The scene that the library has at this path."""


@dataclass(frozen=True)
class Job:
    copies: list[Copy]
    options: Options
    settings: dict[str, Any]
    outcome: Outcome


def identify(
    found: Sequence[Source], known: dict[str, Source], entries: dict[str, Entry], report: AddReport, *, read: bool
) -> list[Copy]:
    """A file is read now only if another has its size, so that it may be a copy. The rest wait their turn."""
    sizes = Counter(source.bytes for source in (*found, *known.values()))
    copies = []
    for source in found:
        before, digest = entries.get(source.key), None
        try:
            if before and known[source.key].signature == source.signature:
                digest = before.digest
            elif read and sizes[source.bytes] > 1 and not source.downloads:
                digest = digest_of(scene_files(Path(source.key)))
            copies.append(Copy(source, digest, before))
        except SceneError as error:
            report.failed[source.key] = str(error)
    return copies


def relink(library: Transaction, found: Sequence[Copy]) -> None:
    """Record all that needs no analysis. In one transaction, swapped names lose nothing."""
    holds = {copy.source.key: copy.digest for copy in found}
    arrived = [copy for copy in found if copy.digest and (not copy.before or copy.before.digest != copy.digest)]
    left = [entry for copy in arrived if (entry := library.entry_of(copy.digest or ""))]
    for copy in found:
        if copy.digest:
            library.link(copy.source, copy.digest)
    for key in (key for entry in left for key in entry.paths if key not in holds and is_gone(key)):
        library.unlink(key)


def plan(found: Sequence[Copy], entries: dict[str, Entry], request: Request, report: AddReport) -> list[Job]:
    """The analyses that are needed. What needs none goes into the report."""
    groups, jobs = defaultdict(list), []
    for copy in found:
        groups[copy.digest or copy.source.key].append(copy)
    by_digest = {entry.digest: entry for entry in entries.values()}
    holds = {copy.source.key: copy.digest for copy in found}
    for digest, copies in groups.items():
        entry = by_digest.get(digest)
        before = entry or next((copy.before for copy in copies if copy.before), None)
        options = request.options(copies[0].source.key, before)
        settings = settings_of(options, before)
        if not entry or request.redo or comparable(settings) != comparable(entry.settings):
            jobs.append(Job(copies, options, settings, "redone" if entry else "changed" if before else "added"))
            continue
        vacated = sum(holds[key] != digest if key in holds else is_gone(key) for key in entry.paths)
        for copy in copies:
            known = copy.source.key in entry.paths
            report.record(copy.source.key, "unchanged" if known else "moved" if vacated > 0 else "copies")
            vacated -= not known
    return jobs
