import numpy as np
import pytest
from scipy.spatial import KDTree

import retri3d
from retri3d.extraction import cutting_out

from made import write_balls

PLACED = ("red", -0.6, 0), ("blue", 0, 0.1), ("red", 0.6, -0.2)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return write_balls(tmp_path_factory.mktemp("extract") / "balls.ply", *PLACED)


def overlap(scene, thing, x, y):
    means = retri3d.open_scene(scene).gaussians.means
    truth = np.linalg.norm(means - (x, y, 0.25), axis=1) < 0.2501
    taken = KDTree(retri3d.open_scene(thing).gaussians.means).query(means)[0] < 1e-6
    return (truth & taken).sum() / (truth | taken).sum()


def test_the_thing_comes_out_and_little_else(scene, tmp_path):
    retri3d.Library(tmp_path / "none", model="toy").extract(scene, "blue", tmp_path / "blue.ply")
    assert overlap(scene, tmp_path / "blue.ply", 0, 0.1) > 0.85
    assert not (tmp_path / "none").exists()


def test_one_of_two_is_picked_by_position_and_stood_upright(scene, tmp_path):
    library = retri3d.Library(tmp_path / "library", model="toy")
    library.add(scene, up=(0, 0, 1))
    for _, x, y in PLACED[::2]:
        library.extract(scene, "red", tmp_path / "red.ply", near=(x, y, 0.4), force=True)
        assert overlap(scene, tmp_path / "red.ply", x, y) > 0.85
    for name, sign in (("up.ply", -1), ("up.spz", 1)):
        library.extract(scene, "blue", tmp_path / name, upright=True)
        assert retri3d.open_scene(tmp_path / name).bounds.mean(axis=0) == pytest.approx((0, 0.24 * sign, 0), abs=0.04)


def test_refusals_lose_nothing(scene, tmp_path):
    library, before = retri3d.Library(tmp_path / "none", model="toy"), scene.read_bytes()
    for text, output, message in (
        ("blue", scene, "itself"),
        ("blue", tmp_path / "a.obj", ".ply"),
        ("green", tmp_path / "a.ply", "nothing"),
    ):
        with pytest.raises(retri3d.InputError, match=message):
            library.extract(scene, text, output, force=True)
    assert (scene.read_bytes(), list(tmp_path.iterdir())) == (before, [])


def test_a_round_that_cuts_nothing_out_stands_back(scene, tmp_path, monkeypatch):
    radii, segment = [], cutting_out.segment

    def failing_at_first(*arguments):
        radii.append(arguments[-2])
        return segment(*arguments) if radii[-1] > 1.5 * radii[0] or len(radii) > 3 else np.empty(0, int)

    monkeypatch.setattr(cutting_out, "segment", failing_at_first)
    monkeypatch.setattr("retri3d.worker.call", lambda _, task: cutting_out.cut_out(task))
    retri3d.Library(tmp_path / "none", model="toy").extract(scene, "blue", tmp_path / "blue.ply")
    assert radii[1] > 1.5 * radii[0]
    assert overlap(scene, tmp_path / "blue.ply", 0, 0.1) > 0.85
