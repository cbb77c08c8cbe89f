from pathlib import Path

import pytest

from retri3d import InputError
from retri3d.evaluation.tables import Query, read_queries, read_ups

SCENES = {"Café": Path("/scans/Café.compressed.ply"), "yard": Path("/scans/yard.spz")}
QUERIES = [Query("mug, blue", frozenset(SCENES), "detail"), Query("giraffe", frozenset(), "absent")]


def written(folder, text, encoding="utf-8"):
    (folder / "table.csv").write_bytes(text.encode(encoding))
    return folder / "table.csv"


@pytest.mark.parametrize(
    "text",
    [
        "query\tscenes\tkind\nmug, blue\tCafé,yard\tdetail\ngiraffe\t\tabsent\n",
        '\ufeffQuery,Scenes,Kind\r\n"mug, blue","CAFÉ, Yard.spz",Detail\r\n,,\r\n\r\ngiraffe,,absent',
        'sep=;\nMy queries;;\n kind ;note;QUERY;scenes;\ndetail;;mug, blue;"scans/yard;Cafe\u0301";\n;;giraffe\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read_queries(written(tmp_path, text), SCENES) == QUERIES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("query,scenes\nmug,yard\nmug,yeard\n", "line 3: no scene is named 'yeard'"),
        ("query,scenes\nmug,yard,Café\n", "line 2: more cells than columns"),
        ("query,scenes,kind\nmug,yard,Café\n", "line 2: its kind is the name of a scene"),
        ("query,scenes,kind\nmug,,detail\n", "line 2: a query has no scenes"),
        ("query,scenes,kind\nmug,yard\nThe end\n", "line 3: 'The end' stands alone"),
        ("mug,yard\n", "no row names the columns"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_queries(written(tmp_path, text), SCENES)


def test_another_encoding_and_a_name_with_two_meanings_are_named(tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        read_queries(written(tmp_path, "query,scenes\nmug,Café\n", "cp1252"), SCENES)
    with pytest.raises(InputError, match=r"could be /a/x\.ply or /b/x\.ply"):
        read_queries(
            written(tmp_path, "query,scenes\nmug,x\n"), {name: Path(name) for name in ("/a/x.ply", "/b/x.ply")}
        )


def test_ups(tmp_path):
    assert read_ups(written(tmp_path, "scene;up\nyard;0, -2, 0\ncafé;\n"), SCENES) == {"yard": (0, -1, 0)}
