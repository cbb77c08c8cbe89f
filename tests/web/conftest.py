import os
import shutil

import pytest

import retri3d

from made import write_balls

HOSTILE = "<img src=x onerror=alert(1)>&\"'.ply" if os.name == "posix" else "&amp;'.ply"


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    write_balls(folder / "scenes/red and blue.ply", ("red", -0.5, 0), ("blue", 0.5, 0))
    write_balls(folder / "scenes/green.ply", ("green", 0, 0))
    write_balls(folder / "scenes" / HOSTILE, ("yellow", 0, 0))
    retri3d.Library(folder / "library", model="toy").add(folder / "scenes", up=(0, 0, 1))
    return folder


@pytest.fixture
def library(original, tmp_path):
    return retri3d.Library(shutil.copytree(original / "library", tmp_path / "library"))


@pytest.fixture
def hostile():
    return HOSTILE
