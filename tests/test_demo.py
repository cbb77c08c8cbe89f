"""The whole product on the real model, with nothing from outside but its weights."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from retri3d import InputError, Library
from retri3d.demo.tour import TILTS, run_demo


def test_the_demo_finds_each_thing_where_it_stands(tmp_path):
    hits = run_demo(tmp_path, None, lambda progress: None)
    assert not hits.pop("giraffe").confident
    assert [Path(hit.path).stem[-1] for hit in hits.values()] == list("112334")
    assert sum(hit.confident for hit in hits.values()) >= 5
    turns = Rotation.from_euler("x", np.array(TILTS)[:, None], degrees=True)
    ups = [entry.up for entry in Library(tmp_path / "library").scenes()]
    assert (turns.inv().apply(ups)[:, 2] > np.cos(np.radians(10))).all()
    for query, scene, place in (
        ("snowman", 0, (-0.5, 0)),
        ("Christmas tree", 0, (0.65, 0.25)),
        ("lighthouse", 2, (-0.45, 0.1)),
    ):
        assert np.linalg.norm(turns[scene].inv().apply(hits[query].position)[:2] - place) < 0.55, query
    assert len(list((tmp_path / "pictures").glob("*.png"))) == 7


def test_the_demo_keeps_out_of_other_folders(tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(InputError, match="holds other files"):
        run_demo(tmp_path, None, lambda progress: None)
