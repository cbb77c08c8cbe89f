"""How long an `add` may take on this machine's processor."""

import time
from collections.abc import Sequence

import numpy as np

from retri3d.analysis.options import PAPER_VIEWS, Options

OPERATIONS_A_VIEW = 4e10
"""The default model's, and the rendering and choosing that go with a view, in multiplications and additions."""
USUAL_VIEWS = 22
SECONDS_A_BYTE = 1 / 30e6
"""To fetch from a network drive, hash and decode."""


def estimate(jobs: Sequence[tuple[int, Options]]) -> dict[str, float]:
    """From each scene's bytes and options."""
    size = sum(size for size, _ in jobs)
    views = sum(options.views or (USUAL_VIEWS if options.strategy == "survey" else PAPER_VIEWS) for _, options in jobs)
    return {"bytes": size, "seconds": views * OPERATIONS_A_VIEW / _operations_a_second() + size * SECONDS_A_BYTE}


def _operations_a_second() -> float:
    matrix, times = np.ones((1024, 1024), np.float32), []
    for _ in range(3):
        start = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / min(times)
