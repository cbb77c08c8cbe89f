"""Additions that run in the background, one after another."""

import itertools
import queue
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from retri3d.errors import cause_of
from retri3d.library.library import Library
from retri3d.library.report import Progress
from retri3d.scenes.names import base_name
from retri3d.web.shapes import Job

KEPT, MOST_PROBLEMS = 200, 50


class Jobs:
    def __init__(self, library: Library) -> None:
        self._library, self._ids = library, itertools.count(1)
        self.recent: deque[Job] = deque(maxlen=KEPT)
        self._waiting: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        # An executor's thread would hold up Ctrl-C until the job was done. Each scene is committed as it comes.
        threading.Thread(target=self._work, daemon=True).start()

    def add(self, what: str, path: str, after: Callable[[], None] = lambda: None, **options: Any) -> Job:
        job = Job(id=next(self._ids), what=what)
        self.recent.append(job)
        self._waiting.put(lambda: self._run(job, path, after, options))
        return job

    def _work(self) -> None:
        while True:
            self._waiting.get()()

    def _run(self, job: Job, path: str, after: Callable[[], None], options: dict[str, Any]) -> None:
        def note(step: Progress) -> None:
            job.scene = base_name(step.path)
            job.done = step.done
            job.total = step.total
            job.seconds_left = step.seconds_left

        job.state = "running"
        try:
            report = self._library.add(path, on_progress=note, **options)
            job.summary = report.summary()
            job.problems = (
                ["no scene files were found there"]
                if report.found_nothing
                else list(report.failed.values())[:MOST_PROBLEMS]
            )
            after()
        except Exception as error:  # The next job must still run.
            job.problems = [cause_of(error)]
        job.done, job.state = job.total, "failed" if job.problems else "done"
