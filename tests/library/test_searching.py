from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from retri3d import Camera, InputError, Library, open_scene
from retri3d.analysis.result import Regions
from retri3d.camera import unit
from retri3d.library.ranking import BEST_VECTOR, combined, matches_in

from made import UP, write_balls

SCENES = {
    "in/pair": (("red", -0.7, 0), ("blue", 0.7, 0)),
    "in/twins": (("green", -0.7, 0.2), ("green", 0.7, -0.2)),
    "out/mixed": (("red", -0.7, 0), ("yellow", 0.7, 0)),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    library = Library(folder / "library", model="toy")
    library.add([write_balls(folder / f"{name}.ply", *placed) for name, placed in SCENES.items()], up=UP)
    return library


def names(hits):
    return [Path(hit.path).stem for hit in hits]


def test_a_hit_lies_on_the_thing_and_its_camera_shows_it(library):
    hits = library.search("blue")
    assert names(hits)[0] == "pair"
    assert [hit.confident for hit in hits] == [True, False, False]
    assert np.linalg.norm(np.subtract(hits[0].position, (0.7, 0, 0.25))) == pytest.approx(0.25, abs=0.05)
    camera = Camera.from_dict(hits[0].camera)
    x, y = camera.project(hits[0].position)[0].astype(int)
    assert unit(open_scene(hits[0].path).render(camera).rgb[y, x])[2] > 0.95
    assert hits[0].mask[y * len(hits[0].mask) // camera.height, x * len(hits[0].mask) // camera.width]
    assert hits[0].picture().size == (448, 448)


def test_what_is_absent_has_only_weak_hits(library):
    assert [hit.confident for hit in library.search("purple")] == [False] * 3


def test_several_texts_and_things_to_avoid(library):
    assert names(library.search(["red", "yellow"], k=1)) == names(library.search("red", k=1, avoid="blue")) == ["mixed"]
    assert names(library.search(["red", "blue"], k=1)) == names(library.search("red", k=1, avoid="yellow")) == ["pair"]


def test_one_folder_and_one_scene(library):
    folder = library.directory.parent
    assert names(library.search("red", under=folder / "out")) == ["mixed"]
    hits = library.search("green", within=folder / "in/twins.ply")
    places = [hit.position for hit in hits if hit.score > hits[0].score / 2]
    assert sorted(round(x / 0.7) for x, _, _ in places) == [-1, 1]


def test_by_photo_and_by_scene(library, tmp_path):
    Image.new("RGB", (300, 200), "yellow").save(tmp_path / "photo.jpg")
    assert names(library.search(photo=tmp_path / "photo.jpg", k=1)) == ["mixed"]
    assert names(library.similar(library.directory.parent / "in/pair.ply")) == ["mixed", "twins"]


@pytest.mark.parametrize("asked", [{"text": " "}, {"text": "a" * 3000}, {"text": "a", "k": 0}, {}, {"photo": __file__}])
def test_a_bad_question_is_refused(library, asked):
    with pytest.raises(InputError):
        library.search(**asked)


def test_the_index_gives_the_best_cosine():
    rng = np.random.default_rng(0)
    vectors, queries = (unit(rng.normal(0.5, 1, (count, 256))).astype(np.float32) for count in (200, 5))
    regions = Regions.compress(
        vectors, np.arange(200) // 20, np.zeros((200, 3), np.float32), np.ones((200, 2, 2), bool)
    )
    scores = [match.score for match in matches_in(Regions.from_bytes(regions.to_bytes()), queries, BEST_VECTOR)]
    np.testing.assert_allclose(scores, (queries @ regions.vectors().T).max(axis=1), atol=1e-5)
    np.testing.assert_allclose(scores, (queries @ vectors.T).max(axis=1), atol=0.02)


def test_texts_combine_in_the_order_of_the_papers_product():
    scores = np.random.default_rng(0).uniform(-1, 1, (30, 4))
    np.testing.assert_array_equal(combined(scores).argsort(), np.exp(1 + scores).prod(axis=1).argsort())
