"""Bring a library up to date with some files, redoing no more than has changed."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from retri3d import worker
from retri3d.analysis.options import peers_among
from retri3d.analysis.task import Done, Task, carry_out
from retri3d.errors import DeviceError, ModelError, SceneError, StillChanging, cause_of
from retri3d.library.estimate import estimate
from retri3d.library.planning import Copy, Job, Request, identify, plan, relink
from retri3d.library.report import AddReport, Progress
from retri3d.library.settings import comparable
from retri3d.library.store import Store
from retri3d.scenes.identity import digest_of_object
from retri3d.scenes.names import OBJECT_PREFIX, PathLike, is_gone, is_under, is_url, scene_key
from retri3d.scenes.scene import Scene
from retri3d.scenes.sources import Source, find_sources
from retri3d.vision.encoder import Model
from retri3d.vision.remote import RemoteModel

Objects = Sequence[tuple[str | None, Scene]]
"""Each with its name, if it was given one."""
Results = Iterator[tuple[Task, Done | Exception]]
Runner = Callable[[Iterable[Task]], Results]
"""Carries tasks out, in any order, taking each only as it is about to start."""


def one_by_one(
    tasks: Iterable[Task], work: Callable[[Task], Done] = lambda task: worker.call(carry_out, task)
) -> Results:
    for task in tasks:
        try:
            result: Done | Exception = work(task)
        except Exception as error:  # Whatever one scene or its plug-in does, the others go on.
            result = error
        yield task, result


@dataclass
class Addition:
    """One run of `add`."""

    store: Store
    request: Request
    find_model: Callable[[], Model]
    runner: Runner = one_by_one
    device: str = "auto"
    on_progress: Callable[[Progress], None] = lambda progress: None
    report: AddReport = field(default_factory=AddReport)
    _objects: dict[str, Scene] = field(default_factory=dict)

    def run(self, roots: Sequence[PathLike], objects: Objects, exclude: Sequence[str], *, dry: bool) -> AddReport:
        self.request.options("check", None)  # Bad options are refused before any file is read.
        keys, found = list(map(scene_key, roots)), dict(find_sources(roots, exclude))
        self.report.failed = {key: str(error) for key, error in found.items() if isinstance(error, SceneError)}
        with self.store.reading() as library:
            known, failures = library.sources(), library.failures()
            entries = {key: entry for entry in library.entries() for key in entry.paths}
        sources = [source for source in found.values() if isinstance(source, Source)]
        copies = identify(sources, known, entries, self.report, read=not dry)
        copies += [Copy(source, source.signature, entries.get(source.key)) for source in self._identified(objects)]
        jobs = plan(copies, entries, self.request, self.report)
        if dry:
            for job in jobs:
                self._record(job)
            self.report.estimate = estimate([(job.copies[0].source.bytes, job.options) for job in jobs])
        else:
            stale = [
                copy
                for copy in copies
                if (was := known.get(copy.source.key)) is None or was.signature != copy.source.signature
            ]
            mended = [key for key in (*found, *keys) if key in failures and key not in self.report.failed]
            if stale or mended or self.report.failed or not self.store.path.exists():
                with self.store.writing() as library:
                    relink(library, stale)
                    for key, message in self.report.failed.items():
                        library.set_failure(
                            key, message if key in known or key in failures or not is_gone(key) else None
                        )
                    for key in set(mended) - {copy.source.key for job in jobs for copy in job.copies}:
                        library.set_failure(key, None)
            if jobs:
                self._analyse(jobs, self.find_model())
        self._note_missing(keys, set(found) if not exclude else None)
        return self.report

    def _identified(self, objects: Objects) -> Iterator[Source]:
        """An object's signature is its digest."""
        for name, scene in objects:
            try:
                digest = digest_of_object(scene)
            except SceneError as error:
                key = f"{OBJECT_PREFIX}{name or type(scene).__name__}"
                self.report.failed[key] = f"{key}: {error}"
                continue
            self._objects[key := f"{OBJECT_PREFIX}{name or f'{type(scene).__name__}-{digest[:8]}'}"] = scene
            yield Source(key, digest, 0, 0)

    def _analyse(self, jobs: Sequence[Job], model: Model) -> None:
        by_key, ends = {job.copies[0].source.key: job for job in jobs}, list[float]()
        files = [key for key in by_key if key not in self._objects]
        peers = tuple(peers_among([Path(key) for key in files if not is_url(key)]))

        def tasks(keys: Iterable[str]) -> Iterator[Task]:
            for job in map(by_key.__getitem__, keys):
                # The first scene's time is mostly the model's loading, so the pace is taken from the others.
                done, (source, digest, before) = len(ends), vars(job.copies[0]).values()
                pace = (ends[-1] - ends[0]) / (done - 1) if done > 1 else None
                self.on_progress(Progress(source.key, done, len(jobs), pace and pace * (len(jobs) - done)))
                same = before and not self.request.redo and comparable(before.settings) == comparable(job.settings)
                unless = before.digest if same else None
                yield Task(source, job.options, model.name, model.fingerprint, self.device, peers, digest, unless)

        def in_process(task: Task) -> Done:
            from retri3d.analysis.run import analyse

            return task.source.signature, analyse(
                self._objects[task.source.key], RemoteModel(model), task.options, peers
            )

        objects = [key for key in by_key if key in self._objects]
        for task, result in chain(self.runner(tasks(files)) if files else (), one_by_one(tasks(objects), in_process)):
            if isinstance(result, Exception):
                self._fail(by_key[task.source.key], result)
            else:
                self._commit(by_key[task.source.key], result, model)
            ends.append(time.monotonic())

    def _fail(self, job: Job, error: Exception) -> None:
        keys = [copy.source.key for copy in job.copies]
        if isinstance(error, ModelError | DeviceError):
            raise error
        if isinstance(error, StillChanging):
            self.report.waiting += keys
            return
        cause = cause_of(error)
        cause = " ".join(cause.removeprefix(f"{keys[0]}: ").splitlines())
        with self.store.writing() as library:
            for key in keys:
                self.report.failed[key] = f"{key}: {cause}"
                library.set_failure(key, None if key in self._objects else self.report.failed[key])

    def _commit(self, job: Job, done: Done, model: Model) -> None:
        (digest, analysis), first = done, job.copies[0]
        with self.store.writing() as library:
            library.set_model(model.name, model.fingerprint)
            # Another path, or another `add`, may have brought the same content in meanwhile.
            twin = library.entry_of(digest)
            fresh = analysis and (
                not twin or job.outcome == "redone" or (first.before and first.before.digest == digest)
            )
            if analysis and fresh:
                library.put(digest, job.settings, analysis)
            for copy in job.copies:
                if (was := library.entry_at(copy.source.key) or copy.before) and was.digest != digest:
                    library.take_words(digest, was)
                library.link(copy.source, digest)
                library.set_failure(copy.source.key, None)
        if analysis and fresh:
            self._record(job)
            self.report.warnings += [f"{first.source.key}: {warning}" for warning in analysis.facts.warnings]
            self.report.seconds[first.source.key] = analysis.seconds
        else:
            for key in (copy.source.key for copy in job.copies):
                self.report.record(key, "unchanged" if twin and key in twin.paths else "copies")

    def _record(self, job: Job) -> None:
        for number, copy in enumerate(job.copies):
            self.report.record(copy.source.key, "copies" if number else job.outcome)

    def _note_missing(self, roots: Sequence[str], listed: set[str] | None) -> None:
        """A remote scene is missing only from a listing that was whole."""
        with self.store.reading() as library:
            known = [key for key in library.sources() if any(is_under(key, root) for root in roots)]
        self.report.missing = [
            key for key in known if is_gone(key) or (is_url(key) and listed is not None and key not in listed)
        ]
