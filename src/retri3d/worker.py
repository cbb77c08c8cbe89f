"""Run a function in a second process, which stays warm for a while.

PyTorch, FAISS and COLMAP each bring an OpenMP runtime, and two in one process crash on macOS. A file that exhausts
memory also takes only the worker with it.
"""

import atexit
import os
import signal
import threading
import time
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from retri3d.errors import Retri3dError

IDLE_SECONDS = 120


class WorkerDied(Retri3dError):
    """The worker was killed or crashed."""


class Worker:
    """One call at a time. Unlike `multiprocessing`, this does not run the caller's main script again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._executor: Any = None
        atexit.register(self._release)

    def _release(self) -> None:
        """While the interpreter is whole: loky's finaliser fails once modules are being torn down."""
        self._executor = None

    def call(self, function: Callable[..., Any] | str, *args: Any) -> Any:
        """Name the function as `module:function` if this process is not to import it."""
        from loky import BrokenProcessPool, ProcessPoolExecutor

        with self._lock:
            if self._executor is None:
                # loky would take a model that is loaded for a leak, and start afresh.
                settings = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
                self._executor = ProcessPoolExecutor(1, timeout=IDLE_SECONDS, initializer=_start, env=settings)
            future = self._executor.submit(_run, os.getcwd(), function, *args)  # noqa: PTH109
            try:
                return future.result()
            except BrokenProcessPool as error:
                self._executor = None
                raise WorkerDied("the worker process died, most likely for lack of memory") from error
            finally:
                if not future.done():
                    self._executor.shutdown(kill_workers=True)
                    self._executor = None


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run(folder: str, function: Callable[..., Any] | str, *args: Any) -> Any:
    os.chdir(folder)
    return (resolve_name(function) if isinstance(function, str) else function)(*args)


call = Worker().call
"""For whatever needs PyTorch."""
