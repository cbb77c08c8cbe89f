"""Kills, a full disk and Ctrl-C. RETRI3D_KILLS sets the number of kills."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import retri3d

from made import write_balls

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it uses signals and resource limits")
COLORS = ("red", "green", "blue", "yellow")
CHURN = """
import pathlib, pickle, sys, retri3d
from retri3d import worker
from retri3d.analysis.task import carry_out

def remembered(function, task):
    '''Analyses are kept, so that most of the time goes to writing, where a kill can do harm.'''
    file = pathlib.Path(task.source.key + ".done")
    if not file.exists():
        file.write_bytes(pickle.dumps(carry_out(task)))
    return pickle.loads(file.read_bytes())

worker.call = remembered
library, scans = retri3d.Library(sys.argv[1], model="toy"), sys.argv[2]
while True:
    library.add(scans, up=(0, 0, 1), views=4, redo=True)
    print(flush=True)
    library.remove([f"{scans}/blue.ply", f"{scans}/yellow.ply"])
"""


@pytest.fixture
def scans(tmp_path):
    for color in COLORS:
        write_balls(tmp_path / "scans" / f"{color}.ply", (color, 0, 0))
    return tmp_path / "scans"


def whole_scenes(library):
    assert library.check().damage == []
    names = [Path(entry.path).stem for entry in library.scenes()]
    for entry, name in zip(library.scenes(), names, strict=True):
        assert (len(library.pictures(entry.path)), library.search(name)[0].path) == (4, entry.path)
    with library.store.reading() as tables:
        assert len(tables.ids()) == len(names)
    return set(names)


def adding(library, scans, **options):
    command = [sys.executable, "-m", "retri3d", "add", scans, "--library", library.directory, "--model", "toy"]
    return subprocess.Popen([*command, "--up", "0,0,1", "--views", "4"], stderr=subprocess.PIPE, text=True, **options)


def test_a_kill_at_any_moment_leaves_whole_scenes(tmp_path, scans):
    library, rng = retri3d.Library(tmp_path / "library", model="toy"), random.Random(0)
    for _ in range(int(os.environ.get("RETRI3D_KILLS", 6))):
        with subprocess.Popen(
            [sys.executable, "-c", CHURN, library.directory, scans], stdout=subprocess.PIPE
        ) as process:
            assert process.stdout.readline()
            time.sleep(rng.uniform(0, 0.15))
            process.kill()
        assert whole_scenes(library) >= {"red", "green"}
    library.add(scans, up=(0, 0, 1), views=4)
    assert whole_scenes(library) == set(COLORS)


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, scans):
    import resource

    library = retri3d.Library(tmp_path / "library", model="toy")
    library.add(scans / "red.ply", up=(0, 0, 1), views=4)
    room = library.store.path.stat().st_size + 4096
    with adding(library, scans, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))) as process:
        assert "disk" in process.stderr.read()
    assert (process.returncode, whole_scenes(library)) == (1, {"red"})
    library.add(scans, up=(0, 0, 1), views=4)
    assert whole_scenes(library) == set(COLORS)


def test_ctrl_c_keeps_what_was_done(tmp_path, scans):
    library = retri3d.Library(tmp_path / "library", model="toy")
    with adding(library, scans) as process:
        while "[2/4]" not in process.stderr.readline():
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert "blue" in whole_scenes(library) != set(COLORS)
