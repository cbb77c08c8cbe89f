"""Carry out analyses on a Ray cluster. Each of its worker processes keeps the model that it has loaded."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from retri3d.analysis.task import Done, Task, carry_out
from retri3d.errors import InputError, SceneError
from retri3d.library.adding import Results

LOCAL = "local"
RETRIES = 2
CORES_A_TASK = 2


def on_ray(address: str, tasks: Iterable[Task]) -> Results:
    """`address` is that of a cluster, "auto" for one that runs here, or "local" to start one."""
    with _connected(address) as ray:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        cores = int(min([CORES_A_TASK, *(node["CPU"] for node in nodes)]))
        gpus = int(sum(node.get("GPU", 0) for node in nodes))
        remote = ray.remote(num_cpus=cores, num_gpus=min(gpus, 1), max_retries=RETRIES, max_calls=0)(_caught)
        waiting, running = iter(tasks), dict[Any, Task]()
        while True:
            room = gpus or int(ray.cluster_resources().get("CPU", 0) // cores)
            running |= {remote.remote(task): task for task in islice(waiting, max(room + 1 - len(running), 0))}
            if not running:
                return
            for reference in ray.wait(list(running), timeout=0.5)[0]:
                try:
                    result = ray.get(reference)
                except ray.exceptions.RayTaskError as error:
                    raise InputError(
                        f"the cluster cannot run retri3d; install it on every node: {error.cause}"
                    ) from None
                except ray.exceptions.RayError:
                    result = SceneError("its worker died at every try, most likely for lack of memory")
                yield running.pop(reference), result


def _caught(task: Task) -> Done | Exception:
    try:
        return carry_out(task)
    except Exception as error:  # Ray would wrap it in its own, with a traceback.
        return error


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A connection that the caller made is used, and left open."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise InputError("Ray is not installed; run: pip install 'retri3d[ray]'") from None
    if ray.is_initialized():
        yield ray
        return
    # Ray trusts whoever can reach it, so a cluster of our own listens on loopback alone.
    private = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == LOCAL else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **private)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield ray
    finally:
        ray.shutdown()
