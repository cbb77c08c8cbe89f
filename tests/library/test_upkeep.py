import datetime
import os
import shutil
import threading
import time

import pytest

import retri3d
from retri3d.library import planning

from made import write_balls

FAST = {"up": (0, 0, 1), "views": 4}


@pytest.fixture
def scans(tmp_path):
    write_balls(tmp_path / "drive/Café red.ply", ("red", 0, 0))
    write_balls(tmp_path / "drive/old/blue.ply", ("blue", 0, 0))
    os.utime(tmp_path / "drive/old/blue.ply", (0, datetime.datetime(2020, 5, 17, 23).timestamp()))
    return tmp_path / "drive"


@pytest.fixture
def library(tmp_path, scans):
    library = retri3d.Library(tmp_path / "library", model="toy")
    library.add(scans, **FAST)
    return library


def test_words_outlast_moves_changes_and_removal(library, scans):
    library.annotate(scans / "old/blue.ply", tag=["Client  A", "draft", "client a"], note="ask\nAnna")
    path = (scans / "old/blue.ply").rename(scans / "moved.ply")
    library.add(scans, redo=True)
    write_balls(path, ("green", 0, 0))
    library.add(scans)
    library.remove(path)
    library.add(scans, **FAST)
    entry = library.annotate(path, untag="DRAFT")
    assert (entry.tags, entry.note) == (("Client A",), "ask\nAnna")
    assert "<img" in library.search("green", tag="client a")._repr_html_()


def test_filters_choose_and_leave_the_scores_alone(library, scans):
    library.annotate(scans / "old/blue.ply", tag="keep")
    red, blue = library.search("red")
    for filters in ({"tag": "KEEP"}, {"under": scans / "old"}, {"since": "2020-05-17", "until": "2020-05-17"}):
        assert library.search("red", **filters) == [blue]
    assert library.search("red", name="cafe\N{COMBINING ACUTE ACCENT}", format="PLY") == [red]
    assert library.scenes(format="spz") == library.scenes(name="%") == library.scenes(under=scans / "ol") == []


def test_a_dry_run_counts_and_writes_nothing(tmp_path, scans):
    library = retri3d.Library(tmp_path / "new", model="toy")
    report = library.add(scans, dry_run=True, exclude=["OLD/"])
    assert (report.summary(), report.estimate["bytes"]) == ("1 added", (scans / "Café red.ply").stat().st_size)
    assert report.estimate["seconds"] > 0
    assert not library.directory.exists()


def test_a_file_that_is_being_copied_is_left_for_later(library, scans, tmp_path):
    data, stop = write_balls(tmp_path / "a.ply", ("green", 0, 0)).read_bytes(), threading.Event()
    with (scans / "green.ply").open("wb", buffering=0) as stream:

        def trickle():
            while not stop.wait(0.1):
                stream.write(data[stream.tell() :][:10])

        stream.write(data[:5000])
        (writer := threading.Thread(target=trickle)).start()
        report = library.add(scans, **FAST)
        stop.set()
        writer.join()
        stream.write(data[stream.tell() :])
    assert (report.waiting, report.failed, library.check().failed) == ([str(scans / "green.ply")], {}, {})
    assert library.add(scans, **FAST).added == report.waiting


def test_failures_are_kept_until_they_are_mended(library, scans):
    (scans / "bad.ply").write_text("nonsense")
    os.utime(scans / "bad.ply", (0, time.time() - 5))
    assert library.add(scans).failed == library.check().failed != {}
    write_balls(scans / "bad.ply", ("green", 0, 0))
    assert library.add(retry=True, **FAST).summary() == "1 added"
    assert library.check().failed == {}


def test_an_unplugged_drive_loses_nothing_and_is_re_pointed_unread(library, scans, tmp_path, monkeypatch):
    mount = scans.rename(tmp_path / "mounted elsewhere")
    library.add(scans)
    with pytest.raises(retri3d.InputError, match="unplugged"):
        library.remove(scans, only_missing=True)
    assert (len(library.check().missing), len(library.scenes())) == (2, 2)
    monkeypatch.setattr(planning, "digest_of", None)
    with pytest.raises(retri3d.InputError, match="nothing was changed"):
        library.relocate(scans, tmp_path / "typo")
    library.relocate(f"{scans}{os.sep}", mount)
    assert library.add(mount).summary() == "0 added, 2 unchanged"
    assert library.search("blue")[0].path == str(mount / "old/blue.ply")


def test_libraries_that_were_built_apart_are_joined(library, scans, tmp_path):
    other = retri3d.Library(tmp_path / "other", model="toy")
    other.add([scans / "old", write_balls(tmp_path / "green.ply", ("green", 0, 0))], **FAST)
    for each, word in ((library, "ours"), (other, "theirs")):
        each.annotate(scans / "old/blue.ply", tag=word, note=word)
    assert [library.merge(other.directory) for _ in range(2)] == [1, 0]
    assert library.search("green", 1) == other.search("green", 1)
    assert [(entry.tags, entry.note) for entry in library.scenes(name="blue")] == [
        (("ours", "theirs"), "ours\n\ntheirs")
    ]
    foreign = retri3d.Library(tmp_path / "foreign", model="toy:other")
    foreign.add(tmp_path / "green.ply", **FAST)
    with pytest.raises(retri3d.LibraryError, match="cannot be mixed"):
        library.merge(foreign.directory)


def test_searching_writes_nothing(library, tmp_path):
    """So a library may be read-only, which an administrator's tests cannot be shown otherwise."""
    copy = shutil.copytree(library.directory, tmp_path / "copy")
    for path in (copy / "library.sqlite", copy):
        path.chmod(0o555)
    before = [path.stat().st_mtime_ns for path in (copy, *copy.iterdir())]
    assert retri3d.Library(copy).search("blue") == library.search("blue")
    assert [path.stat().st_mtime_ns for path in (copy, *copy.iterdir())] == before
    copy.chmod(0o755)
