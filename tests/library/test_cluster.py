"""On a real Ray cluster of two nodes, on loopback."""

import os

import pytest

import retri3d

from made import write_balls

FAST = {"up": (0, 0, 1), "views": 4}
PLUGIN = """
import os, signal
from pathlib import Path
import retri3d
from retri3d.scenes.splats.ply import read_ply

def read(path):
    tries = Path(f"{path}.tries")
    with tries.open("a") as stream:
        stream.write("x")
    if path.stem == "always" or tries.read_text() == "x":
        os.kill(os.getpid(), signal.SIGKILL)
    return read_ply(path)

FORMAT = retri3d.SceneFormat(lambda path: path.suffix == ".deadly", read)
"""


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    (tmp_path / "deadly_format.py").write_text(PLUGIN)
    (info := tmp_path / "deadly-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: deadly\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[retri3d.formats]\ndeadly = deadly_format:FORMAT\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.environ["PYTHONPATH"]]))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps every address on loopback.
    from ray.cluster_utils import Cluster

    from retri3d.scenes import formats

    formats._all_formats.cache_clear()
    node = {"num_cpus": 1, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
    nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    nodes.add_node(**node)
    yield nodes.address
    nodes.shutdown()
    formats._all_formats.cache_clear()


def content(library):
    with library.store.reading() as tables:
        return [(entry.paths, entry.digest, tables.regions(entry.id).to_bytes()) for entry in tables.entries()]


@pytest.mark.skipif(os.name != "posix", reason="it kills workers by signal")
def test_workers_die_and_the_result_is_that_of_a_local_run(cluster, tmp_path):
    for name, color in (("a.ply", "red"), ("b.ply", "blue"), ("once.deadly", "green"), ("always.deadly", "purple")):
        write_balls(tmp_path / "scans" / name, (color, 0, 0))
    spread, local = (retri3d.Library(tmp_path / name, model="toy") for name in ("spread", "local"))
    report = spread.add(tmp_path / "scans", ray=cluster, **FAST)
    assert (len(report.added), list(report.failed)) == (3, [str(tmp_path / "scans/always.deadly")])
    assert "died at every try" in report.failed[str(tmp_path / "scans/always.deadly")]
    assert [(tmp_path / f"scans/{name}.deadly.tries").read_text() for name in ("once", "always")] == ["xx", "xxx"]
    local.add(tmp_path / "scans", exclude="*.deadly", **FAST)
    assert content(local) == content(spread)[:2]
