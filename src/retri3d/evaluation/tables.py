"""Tables of queries and of up directions, as people type them or save them from a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from retri3d.camera import Direction, as_direction
from retri3d.errors import InputError
from retri3d.scenes.discovery import find_scenes, scene_name

Scenes = Mapping[str, Path]
ABSENT, CAPTION = "absent", "caption"
USUAL_KINDS = (ABSENT, CAPTION, "label", "subject", "detail")


@dataclass(frozen=True)
class Query:
    text: str
    scenes: frozenset[str]
    """Every right answer."""
    kind: str


def named_scenes(paths: Iterable[Path]) -> dict[str, Path]:
    """Scenes that would share a name go by their paths."""
    found = list(find_scenes(paths))
    if not found:
        raise InputError("no scene files were found; see docs/formats.md for the formats")
    uses = Counter(map(scene_name, found))
    return {scene_name(path) if uses[scene_name(path)] == 1 else str(path): path for path in found}


class Names:
    """Finds the scene that a person means: by its name, its file's name or the end of its path, in any letter case."""

    def __init__(self, scenes: Scenes) -> None:
        self._meanings: dict[str, set[str]] = {}
        for name, path in scenes.items():
            for first in range(1, len(path.parts)):
                for last in (path.name, scene_name(path)):
                    self._meanings.setdefault(_folded("/".join([*path.parts[first:-1], last])), set()).add(name)

    def knows(self, typed: str) -> bool:
        return _folded(typed) in self._meanings

    def one(self, typed: str, where: str) -> str:
        meanings = self._meanings.get(_folded(typed).replace("\\", "/").strip("/"), set())
        if len(meanings) > 1:
            raise InputError(f"{where}: {typed!r} could be {' or '.join(sorted(meanings))}; give more of its path")
        if not meanings:
            raise InputError(f"{where}: no scene is named {typed!r}")
        return min(meanings)

    def several(self, typed: str, where: str) -> frozenset[str]:
        parts = [typed] if self.knows(typed) else re.split(r"[,;\n]", typed)
        return frozenset(self.one(part.strip(), where) for part in parts if part.strip())


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _rows(path: Path, columns: tuple[str, ...]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row under the header that has `columns`, with its place for messages. The header tells the separator."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        for separator in "\t;,":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            headers = ([_folded(cell) for cell in row] for row in reader)
            if header := next((names for names in headers if set(columns) <= set(names)), None):
                break
        else:
            raise InputError(f"{path}: no row names the columns {' and '.join(map(repr, columns))}")
        for row in reader:
            where, cells = f"{path}, line {reader.line_num}", [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise InputError(f"{where}: more cells than columns; put quotes around a cell that holds {separator!r}")
            if len(cells) == 1 and cells[0] and len(header) > len(columns):
                raise InputError(f"{where}: {cells[0]!r} stands alone, where a row has {len(header)} cells")
            if any(cells) and list(map(_folded, cells)) != header:
                yield where, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None


def read_queries(path: Path, scenes: Scenes) -> list[Query]:
    names, queries = Names(scenes), []
    for where, row in _rows(path, ("query", "scenes")):
        answers = names.several(row["scenes"], where)
        kind = _folded(row.get("kind", "")) or ("label" if answers else ABSENT)
        if not row["query"]:
            raise InputError(f"{where}: the query is empty")
        if names.knows(kind) and kind not in USUAL_KINDS:
            raise InputError(f"{where}: its kind is the name of a scene, {kind!r}; put quotes around a list of scenes")
        if (kind == ABSENT) == bool(answers):
            raise InputError(f"{where}: a query has no scenes if, and only if, its kind is {ABSENT!r}")
        queries.append(Query(" ".join(row["query"].split()), answers, kind))
    if not any(query.scenes for query in queries):
        raise InputError(f"{path}: no query has an answer")
    return queries


def read_ups(path: Path, scenes: Scenes) -> dict[str, Direction]:
    """A scene whose `up` is blank has none."""
    names, ups = Names(scenes), dict[str, Direction]()
    for where, row in _rows(path, ("scene", "up")):
        name = names.one(row["scene"], where)
        try:
            ups |= {name: as_direction(re.split(r"[,;\s]+", row["up"]))} if row["up"] else {}
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    return ups
