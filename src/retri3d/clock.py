"""Where the time goes."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


class Clock:
    """Seconds by stage. Time in a stage within a stage counts for the inner one alone."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._timed = 0.0

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start, timed = time.perf_counter(), self._timed
        try:
            yield
        finally:
            own = time.perf_counter() - start - (self._timed - timed)
            self.seconds[stage] += own
            self._timed += own

    def charge(self, seconds: Mapping[str, float]) -> None:
        """Count time that was spent earlier."""
        for stage, amount in seconds.items():
            self.seconds[stage] += amount
