"""Bring a library up to date with some files, redoing no more than has changed."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from retri3d import worker
from retri3d.analysis.options import Options, Strategy, cameras_file, peers_among
from retri3d.analysis.result import Analysis
from retri3d.camera import Direction
from retri3d.errors import ModelError, Retri3dError, SceneError
from retri3d.library.settings import comparable, options_of, settings_of
from retri3d.library.store import Entry, Store
from retri3d.scenes.discovery import find_scenes
from retri3d.scenes.formats import OBJECT_PREFIX, scene_files, scene_path
from retri3d.scenes.identity import digest_of, digest_of_object, signature_of
from retri3d.scenes.scene import Scene
from retri3d.vision.encoder import Model
from retri3d.vision.remote import RemoteModel

Roots = Sequence[str | os.PathLike[str]]
Objects = Sequence[tuple[str | None, Scene]]
"""Each with its name, if it was given one."""
Outcome = Literal["added", "changed", "redone", "moved", "copies", "unchanged"]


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

    def options(self, path: Path, before: Entry | None) -> Options:
        options = options_of(before.settings) if before else Options()
        if self.redo or self.strategy not in (None, options.strategy):
            options = Options(up=options.up, cameras=None if self.redo else options.cameras)
        given: dict[str, Any] = {
            **vars(self),
            "cameras": cameras_file(self.cameras, path) if self.cameras else None,
            "redo": None,
        }
        given = {name: value for name, value in given.items() if value is not None}
        if self.up == "auto":
            given["up"] = None
        return replace(options, **given)


@dataclass
class AddReport:
    """The paths that `add` met, by what became of each."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """Their content differs from before."""
    redone: list[str] = field(default_factory=list)
    """Asked for with other options."""
    moved: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    """Identical to a scene at another path."""
    unchanged: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """In the library and under the folders given, but not on the disk. They stay: a drive may only be unplugged."""
    failed: dict[str, str] = field(default_factory=dict)
    """Each with a message that names it and the cause."""
    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each scene that was analysed, by stage."""

    def summary(self) -> str:
        counts = {name: len(paths) for name, paths in vars(self).items() if name not in ("warnings", "seconds")}
        return ", ".join(f"{count} {name}" for name, count in counts.items() if count or name == "added")


@dataclass(frozen=True)
class Progress:
    """Reported before each scene is analysed."""

    path: str
    done: int
    total: int
    seconds_left: float | None


@dataclass(frozen=True)
class Copy:
    path: Path
    signature: str
    before: Entry | None
    """The scene that the library has at this path."""


@dataclass(frozen=True)
class Job:
    digest: str
    copies: list[Copy]
    options: Options
    settings: dict[str, Any]
    outcome: Outcome


class Addition:
    """One run of `add`."""

    def __init__(self, store: Store, request: Request, find_model: Callable[[], Model]) -> None:
        self._objects: dict[Path, Scene] = {}
        self._store, self._request, self._find_model = store, request, find_model
        self.report = AddReport()

    def run(self, roots: Roots, objects: Objects, on_progress: Callable[[Progress], None]) -> AddReport:
        self._request.options(Path("check"), None)  # Bad options are refused before any file is read.
        jobs = self._relink(self._identify(roots, objects))
        model, ends = self._find_model() if jobs else None, list[float]()
        peers = peers_among([job.copies[0].path for job in jobs if job.copies[0].path not in self._objects])
        for done, job in enumerate(jobs):
            assert model
            # The first scene's time is mostly the model's loading, so the pace is taken from the others.
            pace = (ends[-1] - ends[0]) / (done - 1) if done > 1 else None
            on_progress(Progress(str(job.copies[0].path), done, len(jobs), pace and pace * (len(jobs) - done)))
            self._analyse(job, model, peers)
            ends.append(time.monotonic())
        with self._store.reading() as library:
            folders = [scene_path(root) for root in roots]
            gone = (path for path in library.signatures() if _is_gone(str(path)))
            self.report.missing = [str(path) for path in gone if any(map(path.is_relative_to, folders))]
        return self.report

    def _identify(self, roots: Roots, objects: Objects) -> dict[str, list[Copy]]:
        """The copies of each content. A file whose signature is as recorded is not read."""
        with self._store.reading() as library:
            signatures = library.signatures()
            entries = {Path(path): entry for entry in library.entries() for path in entry.paths}
        found = defaultdict(list)
        for path in find_scenes(roots):
            try:
                signature = signature_of(path)
                digest = entries[path].digest if signatures.get(path) == signature else digest_of(scene_files(path))
                found[digest].append(Copy(path, signature, entries.get(path)))
            except SceneError as error:
                self.report.failed[str(path)] = str(error)
        for name, scene in objects:
            try:
                digest = digest_of_object(scene)
            except SceneError as error:
                path = Path(f"{OBJECT_PREFIX}{name or type(scene).__name__}")
                self.report.failed[str(path)] = f"{path}: {error}"
                continue
            path = Path(f"{OBJECT_PREFIX}{name or f'{type(scene).__name__}-{digest[:8]}'}")
            self._objects[path] = scene
            found[digest].append(Copy(path, digest, entries.get(path)))
        return found

    def _relink(self, found: dict[str, list[Copy]]) -> list[Job]:
        """Record all that needs no analysis in one transaction, so that swapped names lose nothing."""
        jobs = []
        with self._store.writing() as library:
            entries = {entry.digest: entry for entry in library.entries()}
            holds = {str(copy.path): digest for digest, copies in found.items() for copy in copies}
            for digest, copies in found.items():
                entry = entries.get(digest)
                before = entry or next((copy.before for copy in copies if copy.before), None)
                options = self._request.options(copies[0].path, before)
                settings = settings_of(options, before)
                left = [
                    path
                    for path in (entry.paths if entry else ())
                    if holds.get(path, digest) != digest or _is_gone(path)
                ]
                for copy in copies:
                    library.link(copy.path, copy.signature, digest)
                for path in left:
                    if path not in holds and any(str(copy.path) not in entry.paths for copy in copies if entry):
                        library.unlink(Path(path))
                if not entry or self._request.redo or comparable(settings) != comparable(entry.settings):
                    jobs.append(
                        Job(digest, copies, options, settings, "redone" if entry else "changed" if before else "added")
                    )
                    continue
                for copy in copies:
                    known = str(copy.path) in entry.paths
                    self._record(copy, "unchanged" if known else "moved" if left else "copies")
                    left = left if known else left[1:]
        return jobs

    def _analyse(self, job: Job, model: Model, peers: list[Path]) -> None:
        first, *others = job.copies
        try:
            analysis = self._analysis(first, model, job.options, peers)
        except ModelError:
            raise
        except Exception as error:  # Whatever one scene or its plug-in does, the others go on.
            cause = str(error) if isinstance(error, Retri3dError) else f"{type(error).__name__}: {error}"
            cause = " ".join(cause.removeprefix(f"{first.path}: ").splitlines())
            self.report.failed |= {str(copy.path): f"{copy.path}: {cause}" for copy in job.copies}
            return
        with self._store.writing() as library:
            library.set_model(model.name, model.fingerprint)
            library.put(job.digest, job.settings, analysis)
            for copy in job.copies:
                library.link(copy.path, copy.signature, job.digest)
        self._record(first, job.outcome)
        for copy in others:
            self._record(copy, "copies")
        self.report.warnings += [f"{first.path}: {warning}" for warning in analysis.facts.warnings]
        self.report.seconds[str(first.path)] = analysis.seconds

    def _analysis(self, copy: Copy, model: Model, options: Options, peers: list[Path]) -> Analysis:
        if copy.path in self._objects:
            from retri3d.analysis.run import analyse

            return analyse(self._objects[copy.path], RemoteModel(model), options, peers)
        analysis = worker.call_by_name("retri3d.analysis.run:analyse", copy.path, model, options, peers)
        if signature_of(copy.path) != copy.signature:
            raise SceneError(f"{copy.path}: it changed while it was being read; add it again")
        return analysis

    def _record(self, copy: Copy, outcome: Outcome) -> None:
        getattr(self.report, outcome).append(str(copy.path))


def _is_gone(path: str) -> bool:
    return not (path.startswith(OBJECT_PREFIX) or os.path.exists(path))  # noqa: PTH110 (Path.exists raises where it may not look)
