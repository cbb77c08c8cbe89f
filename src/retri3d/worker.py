"""Run a function in a second process, which stays warm for a while.

PyTorch stays out of the process that holds the index, since beside FAISS it crashes on macOS (two OpenMP
runtimes), and a scene that exhausts memory takes only the worker with it.
"""

import atexit
import os
import signal
import threading
import time
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, TypeVar

from retri3d.errors import Retri3dError

Result = TypeVar("Result")
IDLE_SECONDS = 120


class WorkerDied(Retri3dError):
    """The worker was killed or crashed."""


_lock = threading.Lock()
_executor: Any = None


@atexit.register
def _release() -> None:
    """While the interpreter is whole: loky's finaliser fails once modules are being torn down."""
    global _executor
    _executor = None


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def call_by_name(function: str, *args: Any) -> Any:
    """As `call`, for a `module:function` that this process is not to import."""
    return call(_run, function, *args)


def _run(function: str, *args: Any) -> Any:
    return resolve_name(function)(*args)


def call(function: Callable[..., Result], *args: Any) -> Result:
    """Unlike `multiprocessing`, this does not run the caller's main script again."""
    global _executor
    from loky import BrokenProcessPool, ProcessPoolExecutor

    with _lock:
        if _executor is None:
            _executor = ProcessPoolExecutor(1, timeout=IDLE_SECONDS, initializer=_start)
        future = _executor.submit(function, *args)
        try:
            return future.result()
        except BrokenProcessPool as error:
            _executor = None
            raise WorkerDied("the worker process died, most likely for lack of memory") from error
        finally:
            if not future.done():
                _executor.shutdown(kill_workers=True)
                _executor = None
