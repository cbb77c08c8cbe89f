import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from retri3d import Frame, InputError, Library, LibraryError
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.writing import write_ply

from made import UP, balls, facing_origin, random_gaussians, write_balls

QUICK = {"views": 3, "up": UP}


@pytest.fixture
def scans(tmp_path):
    for color in ("red", "blue"):
        write_balls(tmp_path / "scans" / f"{color}.ply", (color, 0, 0))
    return tmp_path / "scans"


@pytest.fixture
def library(tmp_path, scans):
    library = Library(tmp_path / "library", model="toy")
    assert library.add(scans, **QUICK).summary() == "2 added"
    return library


def first(library, text):
    return Path(library.search(text)[0].path).name


def test_a_second_add_redoes_nothing(library, scans):
    assert library.add(scans).summary() == "0 added, 2 unchanged"
    os.utime(scans / "red.ply", (0, 0))
    assert library.add(scans, **QUICK).summary() == "0 added, 2 unchanged"


def test_moves_and_copies_are_followed_without_analysis(library, scans):
    (scans / "red.ply").rename(scans / "moved.ply")
    shutil.copy(scans / "blue.ply", scans / "copy.ply")
    report = library.add(scans)
    assert (report.summary(), report.seconds) == ("0 added, 1 moved, 1 copies, 1 unchanged", {})
    assert first(library, "red") == "moved.ply"
    assert [len(entry.paths) for entry in library.scenes()] == [2, 1]


def test_swapped_names_lose_nothing(library, scans):
    for old, new in (("red", "spare"), ("blue", "red"), ("spare", "blue")):
        (scans / f"{old}.ply").rename(scans / f"{new}.ply")
    assert library.add(scans).seconds == {}
    assert (first(library, "red"), first(library, "blue")) == ("blue.ply", "red.ply")


def test_a_changed_file_is_redone_and_keeps_the_up_that_was_given(library, scans):
    write_balls(scans / "red.ply", ("green", 0, 0))
    assert library.add(scans).summary() == "0 added, 1 changed, 1 unchanged"
    assert first(library, "green") == "red.ply"
    assert [(entry.up, entry.up_source) for entry in library.scenes()] == [(UP, "given")] * 2


def test_other_options_redo_a_scene(library, scans):
    assert library.add(scans / "red.ply", strategy="random", views=2).summary() == "0 added, 1 redone"
    assert [entry.views for entry in library.scenes()] == [3, 2]


def test_a_bad_file_stops_nothing_and_a_damaged_one_keeps_its_entry(library, scans):
    (scans / "a-empty.ply").touch()
    (scans / "red.ply").write_bytes((scans / "red.ply").read_bytes()[:5000])
    write_balls(scans / "z.ply", ("green", 0, 0))
    report = library.add(scans, **QUICK)
    assert report.summary() == "1 added, 1 unchanged, 2 failed"
    assert "truncated" in report.failed[str(scans / "red.ply")]
    assert first(library, "red") == "red.ply"


def test_missing_files_stay_until_removed_and_no_file_is_deleted(library, scans):
    (scans / "red.ply").unlink()
    assert library.add(scans).missing == [str(scans / "red.ply")]
    assert library.remove(scans, only_missing=True) == [str(scans / "red.ply")]
    assert library.remove(scans) == [str(scans / "blue.ply")]
    assert (library.scenes(), library.search("red"), (scans / "blue.ply").exists()) == ([], [], True)
    with pytest.raises(InputError, match="no scene there"):
        library.remove(scans)


def test_models_never_mix(library, scans):
    other = Library(library.directory, model="toy:other")
    for action in (lambda: other.add(scans), lambda: other.search("red")):
        with pytest.raises(LibraryError, match="cannot be mixed"):
            action()


def test_a_newer_format_is_refused_untouched(library, scans):
    path = library.directory / "library.sqlite"
    sqlite3.connect(path).execute("PRAGMA user_version = 99").connection.close()
    before = path.read_bytes()
    with pytest.raises(LibraryError, match="upgrade retri3d"):
        library.add(scans)
    assert path.read_bytes() == before


def test_the_same_input_gives_the_same_library(tmp_path, scans):
    for name in "ab":
        Library(tmp_path / name, model="toy").add(scans)
    assert (tmp_path / "a/library.sqlite").read_bytes() == (tmp_path / "b/library.sqlite").read_bytes()


def test_the_training_strategy_takes_the_cameras_that_it_is_given(library, scans, tmp_path):
    cameras = [facing_origin([x, -2, 1]).to_dict() for x in (-1, 0, 1)]
    (tmp_path / "red.json").write_text(json.dumps(cameras))
    report = library.add(scans, strategy="training", cameras=tmp_path)
    assert "no training cameras" in report.failed[str(scans / "blue.ply")]
    assert library.search("red")[0].camera["position"] in [camera["position"] for camera in cameras]


def test_any_object_that_renders_can_be_added(library):
    class Outside:
        """RGB alone, and it cannot be pickled."""

        def __init__(self):
            self.inner, self.lock = SplatScene(balls(("green", 0, 0))), threading.Lock()
            self.bounds = self.inner.bounds

        def render(self, camera, background=(0, 0, 0)):
            return Frame(self.inner.render(camera, background).rgb)

    assert library.add({"lawn": Outside()}, views=8).added == ["object:lawn"]
    assert library.add({"lawn": Outside()}).unchanged == ["object:lawn"]
    hit = library.search("green")[0]
    assert (hit.path, hit.position) == ("object:lawn", None)
    assert library.remove("object:lawn") == ["object:lawn"]
    with pytest.raises(InputError, match="neither a path nor a scene"):
        library.add([3])


def test_the_example_plug_in_is_installed_indexed_and_found(library, scans, tmp_path):
    example = Path(__file__).parents[2] / "examples/sphere-plugin"
    install = ["pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", example]
    subprocess.run([sys.executable, "-m", *install], check=True)
    (scans / "peas.spheres").write_text("".join(f"{x} {y} 0 0.4 0 1 0\n" for x in (-1, 0, 1) for y in (-1, 0, 1)))
    environment = os.environ | {"PYTHONPATH": f"{tmp_path / 'site'}{os.pathsep}{os.environ['PYTHONPATH']}"}
    subprocess.run(
        [sys.executable, "-m", "retri3d", "add", scans, "--library", library.directory], env=environment, check=True
    )
    assert first(library, "green") == "peas.spheres"
    assert [entry.format for entry in library.scenes()] == ["ply", "spheres", "ply"]


ODD = {
    "one": lambda gaussians: gaussians[:1],
    "two": lambda gaussians: gaussians[:2],
    "in one point": lambda gaussians: replace(gaussians, means=0 * gaussians.means),
    "in a line": lambda gaussians: replace(gaussians, means=gaussians.means * [1, 0, 0]),
    "invisible": lambda gaussians: replace(gaussians, opacities=0 * gaussians.opacities),
    "sizeless": lambda gaussians: replace(gaussians, scales=0 * gaussians.scales),
    "far outliers": lambda gaussians: replace(
        gaussians, means=gaussians.means * np.resize([1e30, *[1] * 49], (300, 1))
    ),
    "tiny": lambda gaussians: replace(gaussians, means=gaussians.means * 1e-6, scales=gaussians.scales * 1e-6),
}


@pytest.mark.parametrize("name", ODD)
def test_a_degenerate_scene_is_added_all_the_same(tmp_path, name):
    write_ply(tmp_path / "odd.ply", ODD[name](random_gaussians()))
    library = Library(tmp_path / "library", model="toy")
    assert library.add(tmp_path / "odd.ply").failed == {}
    json.dumps(library.search("red")[0].to_dict(), allow_nan=False)


def test_a_scene_that_breaks_while_rendering_stops_nothing(library, scans):
    class Broken(SplatScene):
        def probe(self, cameras):
            raise ZeroDivisionError("no luck")

    report = library.add([Broken(balls()), write_balls(scans / "z.ply", ("green", 0, 0))], **QUICK)
    assert report.summary() == "1 added, 1 failed"
    assert "ZeroDivisionError: no luck" in min(report.failed.values())
