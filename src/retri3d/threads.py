"""One thread pool for kernels that release the GIL. Unlike Numba's own, many threads may call into it at once."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
if (_share := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():  # Ray and batch systems state a task's share so.
    CORES = min(CORES, max(int(_share), 1))

# Until glibc has seen a block this large freed, it hands each job's scratch arrays back to the system, and faulting
# them in again takes as long as the job. The block is never touched, so it costs nothing.
bytes(30 << 20)

_state = threading.local()
_pool = ThreadPoolExecutor(CORES, "retri3d", initializer=lambda: setattr(_state, "pooled", True))


def available() -> int:
    """How many threads `spread` would use from here: work that is already spread is not split again."""
    return 1 if getattr(_state, "pooled", False) else CORES


def spread(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on every core."""
    items = list(items)
    run = _pool.map if available() > 1 and len(items) > 1 else map
    return list(run(function, items))


def in_parts(count: int, work: Callable[[int, int], None], least: int = 1024) -> None:
    """Call `work` on every core with the start and the end of ranges that make up `count`, each at `least` so long."""
    stride = max(least, -(-count // (4 * available() if available() > 1 else 1)))
    spread(lambda first: work(first, min(first + stride, count)), range(0, count, stride))


def blas_threads(count: int) -> AbstractContextManager[object]:
    """While work is spread, NumPy's own threads would spin on the cores that it needs."""
    return _libraries().limit(limits=count, user_api="blas")


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
