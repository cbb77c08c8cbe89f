"""Where the time goes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """Seconds by stage. Time in a stage within a stage counts for the inner one alone."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start, counted = time.perf_counter(), sum(self.seconds.values())
        try:
            yield
        finally:
            self.seconds[stage] += time.perf_counter() - start - (sum(self.seconds.values()) - counted)
