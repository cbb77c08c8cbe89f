"""What a library holds, and the queries on it."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from retri3d.analysis.result import Analysis, Regions, View
from retri3d.camera import Camera
from retri3d.errors import LibraryError
from retri3d.library.arguments import texts
from retri3d.library.entry import Entry, Filter, folded, storable
from retri3d.scenes.names import base_name, folder_prefix, scene_key
from retri3d.scenes.sources import Source

SCHEMA = (
    "CREATE TABLE model (name TEXT NOT NULL, fingerprint TEXT NOT NULL)",
    """CREATE TABLE scenes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, settings TEXT NOT NULL,
        facts TEXT NOT NULL, views INTEGER NOT NULL)""",
    """CREATE TABLE paths (
        path BLOB NOT NULL UNIQUE, scene INTEGER NOT NULL REFERENCES scenes ON DELETE CASCADE,
        signature TEXT NOT NULL, bytes INTEGER NOT NULL, modified REAL NOT NULL, name TEXT NOT NULL)""",
    "CREATE INDEX paths_by_scene ON paths (scene)",
    """CREATE TABLE views (
        scene INTEGER NOT NULL REFERENCES scenes ON DELETE CASCADE, number INTEGER NOT NULL,
        camera TEXT NOT NULL, picture BLOB NOT NULL, PRIMARY KEY (scene, number))""",
    "CREATE TABLE regions (scene INTEGER PRIMARY KEY REFERENCES scenes ON DELETE CASCADE, data BLOB NOT NULL)",
    # People's words go by content, and outlast their scene: they cannot be derived again.
    "CREATE TABLE tags (digest TEXT NOT NULL, folded TEXT NOT NULL, tag TEXT NOT NULL, UNIQUE (digest, folded))",
    "CREATE TABLE notes (digest TEXT PRIMARY KEY, note TEXT NOT NULL)",
    "CREATE TABLE failures (path BLOB PRIMARY KEY, message TEXT NOT NULL)",
    """CREATE TABLE segments (
        first INTEGER PRIMARY KEY, last INTEGER NOT NULL, level INTEGER NOT NULL, scenes INTEGER NOT NULL,
        checksum TEXT NOT NULL)""",
)
LAST_ID = 2**63 - 1
AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Segment:
    """A file of the index. It covers the scenes with ids from `first` to `last` that there were when it was built."""

    first: int
    last: int
    level: int
    scenes: int
    checksum: str


class Transaction:
    """One consistent state of the library, to read or to change."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute
        self._left: list[int] = []

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self._run(query, values)]

    def model(self) -> tuple[str, str] | None:
        """The name and the fingerprint of the model that the vectors came from. An empty library has none."""
        return self._run("SELECT name, fingerprint FROM model WHERE EXISTS (SELECT 1 FROM scenes)").fetchone()

    def set_model(self, name: str, fingerprint: str) -> None:
        self.require_model(name, fingerprint)
        self._run("DELETE FROM model")
        self._run("INSERT INTO model VALUES (?, ?)", (name, fingerprint))

    def require_model(self, name: str, fingerprint: str) -> None:
        held = self.model()
        if held and held[1] != fingerprint:
            raise LibraryError(
                f"the library's vectors are from {held[0]} and cannot be mixed with those of {name}; "
                "use another --library for another model"
            )

    def ids(self, first: int = 0, last: int = LAST_ID) -> list[int]:
        return self._column("SELECT id FROM scenes WHERE id BETWEEN ? AND ? ORDER BY id", first, last)

    def matching(self, wanted: Filter) -> list[int]:
        """In the order of their paths."""
        tests: list[tuple[str, Sequence[object]]] = [("modified >= ? AND modified < ?", wanted.period)]
        if wanted.under is not None:
            key = scene_key(wanted.under)
            prefix = os.fsencode(folder_prefix(key))
            tests.append(("(path = ? OR substr(path, 1, ?) = ?)", (os.fsencode(key), len(prefix), prefix)))
        if wanted.name:
            tests.append(("instr(name, ?)", [folded(wanted.name)]))
        if wanted.format:
            of_format = "scene IN (SELECT id FROM scenes WHERE json_extract(facts, '$.format') = ?)"
            tests.append((of_format, [folded(wanted.format).removeprefix(".")]))
        tagged = "scene IN (SELECT id FROM tags JOIN scenes USING (digest) WHERE folded = ?)"
        tests += [(tagged, [folded(tag)]) for tag in texts(wanted.tag)]
        query = f"SELECT scene FROM paths WHERE {' AND '.join(test for test, _ in tests)} ORDER BY path"
        return list(dict.fromkeys(self._column(query, *(value for _, values in tests for value in values))))

    def entries(self, ids: Sequence[int] | None = None) -> list[Entry]:
        """Those of `ids` that exist, in that order; by default all, in the order of their paths."""
        ids = self.matching(Filter()) if ids is None else ids
        among, paths, tags = (json.dumps(ids),), defaultdict(list), defaultdict(list)
        for scene, *copy in self._run(
            f"SELECT scene, path, bytes, modified FROM paths WHERE scene {AMONG} ORDER BY rowid", among
        ):
            paths[scene].append(copy)
        for scene, tag in self._run(
            f"SELECT id, tag FROM scenes JOIN tags USING (digest) WHERE id {AMONG} ORDER BY folded", among
        ):
            tags[scene].append(tag)
        entries = {}
        columns = "id, digest, settings, facts, views, note"
        query = f"SELECT {columns} FROM scenes LEFT JOIN notes USING (digest) WHERE id {AMONG}"
        for scene, digest, settings, facts, views, note in self._run(query, among):
            known: dict[str, Any] = {
                name: tuple(value) if isinstance(value, list) else value for name, value in json.loads(facts).items()
            }
            known |= {"views": views, "settings": json.loads(settings), "tags": tuple(tags[scene]), "note": note or ""}
            if copies := paths[scene]:
                entries[scene] = Entry(
                    scene, digest, tuple(os.fsdecode(copy[0]) for copy in copies), *copies[0][1:], **known
                )
        return [entries[scene] for scene in ids if scene in entries]

    def entry_at(self, key: str) -> Entry | None:
        return next(iter(self.entries(self._column("SELECT scene FROM paths WHERE path = ?", os.fsencode(key)))), None)

    def entry_of(self, digest: str) -> Entry | None:
        return next(iter(self.entries(self._column("SELECT id FROM scenes WHERE digest = ?", storable(digest)))), None)

    def digests(self, ids: Sequence[int]) -> dict[int, str]:
        """Of those that exist."""
        return dict(self._run(f"SELECT id, digest FROM scenes WHERE id {AMONG}", (json.dumps(ids),)))

    def sources(self) -> dict[str, Source]:
        """As each was when it was last seen."""
        rows = self._run("SELECT path, signature, bytes, modified FROM paths ORDER BY rowid")
        return {os.fsdecode(path): Source(os.fsdecode(path), *rest) for path, *rest in rows}

    def choices(self) -> dict[str, list[str]]:
        """What there is to filter by."""
        formats = self._column("SELECT DISTINCT json_extract(facts, '$.format') FROM scenes ORDER BY 1")
        return {
            "formats": formats,
            "tags": self._column("SELECT tag FROM tags JOIN scenes USING (digest) GROUP BY folded"),
        }

    def regions(self, scene: int) -> Regions:
        return Regions.from_bytes(self._column("SELECT data FROM regions WHERE scene = ?", scene)[0])

    def view(self, scene: int, number: int) -> View:
        query = "SELECT camera, picture FROM views WHERE scene = ? AND number = ?"
        camera, picture = self._run(query, (scene, number)).fetchone()
        return View(Camera.trusted(json.loads(camera)), picture)

    def cameras(self, scene: int) -> list[str]:
        """As JSON, since most are never needed."""
        return self._column("SELECT camera FROM views WHERE scene = ? ORDER BY number", scene)

    def stored_bytes(self, scene: int) -> dict[str, int]:
        query = "SELECT sum(length(picture)), sum(length(camera)) FROM views WHERE scene = ?"
        pictures, cameras = self._run(query, (scene,)).fetchone()
        (regions,) = self._column("SELECT length(data) FROM regions WHERE scene = ?", scene)
        return {"pictures": pictures, "cameras": cameras, "regions": regions}

    def put(self, digest: str, settings: dict[str, Any], analysis: Analysis) -> None:
        """Add a scene, or replace the one with this digest and take over its paths."""
        query = "SELECT paths.* FROM paths JOIN scenes ON id = scene WHERE digest = ? ORDER BY paths.rowid"
        paths = self._run(query, (digest,)).fetchall()
        self._run("DELETE FROM scenes WHERE digest = ?", (digest,))
        row = (digest, json.dumps(settings), json.dumps(asdict(analysis.facts)), len(analysis.views))
        scene = self._run("INSERT INTO scenes VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0
        self._left.append(scene)
        for path, _, *rest in paths:
            self._run("INSERT INTO paths VALUES (?, ?, ?, ?, ?, ?)", (path, scene, *rest))
        for number, view in enumerate(analysis.views):
            self._run(
                "INSERT INTO views VALUES (?, ?, ?, ?)",
                (scene, number, json.dumps(view.camera.to_dict()), view.picture),
            )
        self._run("INSERT INTO regions VALUES (?, ?)", (scene, analysis.regions.to_bytes()))

    def link(self, source: Source, digest: str) -> None:
        """Record that this path holds this scene, if the library has the scene."""
        path = os.fsencode(source.key)
        self._left += self._column("SELECT scene FROM paths WHERE path = ?", path)
        self._run(
            "INSERT INTO paths SELECT ?, id, ?, ?, ?, ? FROM scenes WHERE digest = ? ON CONFLICT (path) DO UPDATE SET "
            "(scene, signature, bytes, modified) = "
            "(excluded.scene, excluded.signature, excluded.bytes, excluded.modified)",
            (path, source.signature, source.bytes, source.modified, folded(base_name(source.key)), digest),
        )

    def unlink(self, key: str) -> None:
        self._left += self._column("DELETE FROM paths WHERE path = ? RETURNING scene", os.fsencode(key))

    def drop_pathless(self) -> None:
        query = f"DELETE FROM scenes WHERE id {AMONG} AND NOT EXISTS (SELECT 1 FROM paths WHERE scene = id)"
        self._run(query, (json.dumps(self._left),))

    def tag(self, digest: str, added: Iterable[str], removed: Iterable[str] = ()) -> None:
        for tag in removed:
            self._run("DELETE FROM tags WHERE digest = ? AND folded = ?", (digest, folded(tag)))
        for tag in added:
            self._run(
                "INSERT OR IGNORE INTO tags VALUES (?, ?, ?)", (digest, folded(tag), storable(" ".join(tag.split())))
            )

    def set_note(self, digest: str, note: str) -> None:
        self._run("INSERT OR REPLACE INTO notes VALUES (?, ?)", (digest, storable(note)))

    def take_words(self, digest: str, giver: Entry) -> None:
        """Give a scene the tags and the note of another, beside its own."""
        self.tag(digest, giver.tags)
        own = "".join(self._column("SELECT note FROM notes WHERE digest = ?", digest))
        if giver.note not in own:
            self.set_note(digest, f"{own}\n\n{giver.note}".strip())

    def failures(self) -> dict[str, str]:
        return {os.fsdecode(path): message for path, message in self._run("SELECT * FROM failures ORDER BY path")}

    def set_failure(self, key: str, message: str | None) -> None:
        if message is None:
            self._run("DELETE FROM failures WHERE path = ?", (os.fsencode(key),))
        else:
            self._run("INSERT OR REPLACE INTO failures VALUES (?, ?)", (os.fsencode(key), storable(message)))

    def segments(self) -> list[Segment]:
        return [Segment(*row) for row in self._run("SELECT * FROM segments ORDER BY first")]

    def set_segment(self, segment: Segment) -> None:
        """It takes the place of those that it overlaps."""
        self._run("DELETE FROM segments WHERE last >= ? AND first <= ?", (segment.first, segment.last))
        self._run("INSERT INTO segments VALUES (?, ?, ?, ?, ?)", tuple(vars(segment).values()))

    def damage(self) -> list[str]:
        """What SQLite finds wrong with the file."""
        return [problem for problem in self._column("PRAGMA quick_check(5)") if problem != "ok"]
