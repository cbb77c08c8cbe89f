"""The whole product on the real model, with nothing from outside but its weights."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from retri3d import InputError, Library
from retri3d.demo.tour import TILTS, run_demo


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, run_demo(folder, None, lambda progress: None)


def test_the_demo_finds_each_thing_where_it_stands(demo):
    folder, hits = demo[0], dict(demo[1])
    assert not hits.pop("giraffe").confident
    assert [Path(hit.path).stem[-1] for hit in hits.values()] == list("112334")
    assert sum(hit.confident for hit in hits.values()) >= 5
    turns = Rotation.from_euler("x", np.array(TILTS)[:, None], degrees=True)
    ups = [entry.up for entry in Library(folder / "library").scenes()]
    assert (turns.inv().apply(ups)[:, 2] > np.cos(np.radians(10))).all()
    for query, scene, place in (
        ("snowman", 0, (-0.5, 0)),
        ("Christmas tree", 0, (0.65, 0.25)),
        ("lighthouse", 2, (-0.45, 0.1)),
    ):
        assert np.linalg.norm(turns[scene].inv().apply(hits[query].position)[:2] - place) < 0.55, query
    assert len(list((folder / "pictures").glob("*.png"))) == 7


def test_the_example_in_the_docs_runs(demo, tmp_path, monkeypatch):
    shutil.copytree(demo[0] / "scenes", tmp_path / "scans")
    shutil.copytree(demo[0] / "library", tmp_path / "my-library")
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs/python-api.md").read_text()
    exec(page.split("```python")[1].split("```")[0], names := {})
    assert names["hit"].path.endswith("scan-1.ply")
    assert names["frame"].rgb.shape == (1024, 1024, 3)


def test_the_demo_keeps_out_of_other_folders(tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(InputError, match="holds other files"):
        run_demo(tmp_path, None, lambda progress: None)
