import numpy as np
import pytest

import retri3d
from retri3d.analysis.result import Analysis, Facts, Regions, View
from retri3d.camera import unit
from retri3d.library import index
from retri3d.scenes.sources import Source

from made import facing_origin
from toy_model import WIDTH, ToyModel

TEXTS = [f"thing {number}" for number in range(25)]


def put(library, name, vectors):
    count = len(vectors)
    views, masks = np.arange(count) * 4 // count, np.ones((count, 2, 2), bool)
    regions = Regions.compress(unit(vectors).astype(np.float32), views, np.full((count, 3), np.nan, np.float32), masks)
    analysis = Analysis(Facts("ply", 1, (), (0, 0, 1), "given"), [View(facing_origin([1, 1, 1]), b"")] * 4, regions, {})
    with library.store.writing() as tables:
        tables.set_model(ToyModel().name, ToyModel().fingerprint)
        tables.put(name, {"strategy": "survey"}, analysis)
        tables.link(Source(f"object:{name}", name, 0, 0), name)


def grow(library, numbers):
    for number in numbers:
        rng = np.random.default_rng(number)
        put(library, str(number), rng.normal(size=WIDTH) + rng.normal(0, 0.4, (24, WIDTH)))
    return library.check().mended


@pytest.fixture
def library(tmp_path):
    library = retri3d.Library(tmp_path)
    assert grow(library, range(100)) == []
    assert len(grow(library, range(100, 150))) == 2
    return library


def firsts(library, queries=TEXTS, **options):
    return [[hit.path for hit in retri3d.Library(library.directory).search(query, 3, **options)] for query in queries]


def exact(library, monkeypatch, *arguments, **options):
    with monkeypatch.context() as patch:
        patch.setattr(index, "SMALL", 10**9)
        return firsts(library, *arguments, **options)


def test_it_agrees_with_an_exact_search(library, monkeypatch):
    pairs = list(zip(TEXTS[:8], TEXTS[8:], strict=False))
    for queries, options in (
        (TEXTS, {}),
        (pairs, {}),
        (TEXTS[:5], {"avoid": TEXTS[:5]}),
        (TEXTS[:5], {"name": "object"}),
    ):
        assert firsts(library, queries, **options) == exact(library, monkeypatch, queries, **options)


def test_adding_and_removing_rebuild_nothing_and_show_at_once(library):
    target, files = ToyModel().embed(TEXTS[:1]), set((library.directory / "index").iterdir())
    best = firsts(library, TEXTS[:1])[0]
    library.remove(best[0])
    put(library, "new", target + np.random.default_rng(0).normal(0, 0.01, (24, WIDTH)))
    assert firsts(library, TEXTS[:1]) == [["object:new", *best[1:]]]
    assert (library.check().mended, set((library.directory / "index").iterdir())) == ([], files)


def test_one_scenes_many_vectors_crowd_out_no_other(library, monkeypatch):
    put(library, "crowd", ToyModel().embed(TEXTS[:1]) + np.random.default_rng(0).normal(0, 0.01, (20_000, WIDTH)))
    assert grow(library, range(150, 165))
    found = firsts(library, TEXTS[:1])
    assert (found[0][0], found) == ("object:crowd", exact(library, monkeypatch, TEXTS[:1]))


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[::-1])])
def test_a_lost_or_garbled_file_changes_no_result_and_is_mended(library, harm):
    before, path = (
        firsts(library, TEXTS[:6]),
        max((library.directory / "index").iterdir(), key=lambda path: path.stat().st_size),
    )
    harm(path)
    assert firsts(library, TEXTS[:6]) == before
    assert library.check().mended == [path.name]
    assert firsts(library, TEXTS[:6]) == before


def test_a_segment_that_has_lost_most_of_its_scenes_is_built_again(library):
    grow(library, range(150, 200))
    library.remove([f"object:{number}" for number in range(70)])
    assert len(library.check().mended) == 1
