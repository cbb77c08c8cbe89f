"""The SQLite file that is a library's only truth. A scene is in it whole, or not at all."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from retri3d.analysis.result import Analysis, Regions, View
from retri3d.camera import Camera, Direction
from retri3d.errors import LibraryError

FILE = "library.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"Ret3")
BUSY_SECONDS = 120
SCHEMA = (
    "CREATE TABLE model (name TEXT NOT NULL, fingerprint TEXT NOT NULL)",
    """CREATE TABLE scenes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, settings TEXT NOT NULL,
        facts TEXT NOT NULL, views INTEGER NOT NULL)""",
    """CREATE TABLE paths (
        path BLOB NOT NULL UNIQUE, scene INTEGER NOT NULL REFERENCES scenes ON DELETE CASCADE,
        signature TEXT NOT NULL)""",
    "CREATE INDEX paths_by_scene ON paths (scene)",
    """CREATE TABLE views (
        scene INTEGER NOT NULL REFERENCES scenes ON DELETE CASCADE, number INTEGER NOT NULL,
        camera TEXT NOT NULL, picture BLOB NOT NULL, PRIMARY KEY (scene, number))""",
    "CREATE TABLE regions (scene INTEGER PRIMARY KEY REFERENCES scenes ON DELETE CASCADE, data BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


@dataclass(frozen=True)
class Entry:
    """A scene in a library."""

    id: int
    """Never used again, not even for the same scene analysed anew."""
    digest: str
    """Of its files' content."""
    paths: tuple[str, ...]
    """One for each identical copy."""
    format: str
    gaussians: int | None
    up: Direction
    up_source: str
    views: int
    warnings: tuple[str, ...]
    settings: dict[str, Any]
    """The options that it was analysed with."""

    @property
    def path(self) -> str:
        """The first copy that is there or, failing that, the first."""
        return next(filter(os.path.exists, self.paths), self.paths[0])

    def to_dict(self) -> dict[str, Any]:
        shown = ("format", "up", "views", "gaussians", "up_source", "paths", "warnings")
        return {
            "path": self.path,
            **{name: getattr(self, name) for name in shown},
            "strategy": self.settings["strategy"],
        }


class Transaction:
    """One consistent state of the library, to read or to change."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute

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

    def entries(self, id: int | None = None) -> list[Entry]:
        """All, or the one with this id."""
        span = (0, 2**63 - 1) if id is None else (id, id)
        paths = defaultdict(list)
        for scene, path in self._run("SELECT scene, path FROM paths WHERE scene BETWEEN ? AND ? ORDER BY rowid", span):
            paths[scene].append(os.fsdecode(path))
        entries = []
        query = "SELECT id, digest, settings, facts, views FROM scenes WHERE id BETWEEN ? AND ?"
        for scene, digest, settings, facts, views in self._run(query, span):
            known: dict[str, Any] = {
                name: tuple(value) if isinstance(value, list) else value for name, value in json.loads(facts).items()
            }
            entries.append(
                Entry(scene, digest, tuple(paths[scene]), views=views, settings=json.loads(settings), **known)
            )
        return sorted(entries, key=lambda entry: entry.paths)

    def signatures(self) -> dict[Path, str]:
        return {
            Path(os.fsdecode(path)): signature for path, signature in self._run("SELECT path, signature FROM paths")
        }

    def regions(self, scene: int) -> Regions:
        return Regions.from_bytes(self._run("SELECT data FROM regions WHERE scene = ?", (scene,)).fetchone()[0])

    def view(self, scene: int, number: int) -> View:
        query = "SELECT camera, picture FROM views WHERE scene = ? AND number = ?"
        camera, picture = self._run(query, (scene, number)).fetchone()
        return View(Camera.from_dict(json.loads(camera)), picture)

    def stored_bytes(self, scene: int) -> dict[str, int]:
        query = "SELECT sum(length(picture)), sum(length(camera)) FROM views WHERE scene = ?"
        pictures, cameras = self._run(query, (scene,)).fetchone()
        (regions,) = self._run("SELECT length(data) FROM regions WHERE scene = ?", (scene,)).fetchone()
        return {"pictures": pictures, "cameras": cameras, "regions": regions}

    def put(self, digest: str, settings: dict[str, Any], analysis: Analysis) -> None:
        """Add a scene, or replace the one with this digest and take over its paths."""
        query = "SELECT path, signature FROM paths JOIN scenes ON id = scene WHERE digest = ? ORDER BY paths.rowid"
        paths = self._run(query, (digest,)).fetchall()
        self._run("DELETE FROM scenes WHERE digest = ?", (digest,))
        row = (digest, json.dumps(settings), json.dumps(asdict(analysis.facts)), len(analysis.views))
        scene = self._run("INSERT INTO scenes VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        for path, signature in paths:
            self._run("INSERT INTO paths VALUES (?, ?, ?)", (path, scene, signature))
        for number, view in enumerate(analysis.views):
            self._run(
                "INSERT INTO views VALUES (?, ?, ?, ?)",
                (scene, number, json.dumps(view.camera.to_dict()), view.picture),
            )
        self._run("INSERT INTO regions VALUES (?, ?)", (scene, analysis.regions.to_bytes()))

    def link(self, path: Path, signature: str, digest: str) -> None:
        """Record that this path holds this scene, if the library has the scene."""
        self._run(
            "INSERT INTO paths SELECT ?, id, ? FROM scenes WHERE digest = ? "
            "ON CONFLICT (path) DO UPDATE SET scene = excluded.scene, signature = excluded.signature",
            (os.fsencode(path), signature, digest),
        )

    def unlink(self, path: Path) -> None:
        self._run("DELETE FROM paths WHERE path = ?", (os.fsencode(path),))


class Store:
    """Each transaction has its own connection, so any thread or process may use a store at any time."""

    def __init__(self, directory: Path) -> None:
        self.path = directory.absolute() / FILE

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """A library that does not exist reads as empty, and is not created."""
        with self._connect("rw" if self.path.exists() else "memory") as connection:
            connection.execute("BEGIN")
            if self._is_new(connection):
                with self._connect("memory") as empty:
                    _create(empty)
                    yield Transaction(empty)
            else:
                yield Transaction(connection)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """A scene that ends up with no path is removed."""
        with self._connect("rwc") as connection:
            if self._is_new(connection):
                connection.execute("PRAGMA auto_vacuum = FULL")
            connection.execute("BEGIN IMMEDIATE")
            if self._is_new(connection):
                _create(connection)
            yield Transaction(connection)
            connection.execute("DELETE FROM scenes WHERE id NOT IN (SELECT scene FROM paths)")
            connection.execute("COMMIT")

    @contextmanager
    def _connect(self, mode: str) -> Iterator[sqlite3.Connection]:
        """The journal stays in SQLite's default mode: WAL fails on network drives and in read-only folders."""
        try:
            if mode == "rwc":
                self.path.parent.mkdir(parents=True, exist_ok=True)
            address = f"{self.path.as_uri()}?mode={mode}"
            with closing(sqlite3.connect(address, BUSY_SECONDS, isolation_level=None, uri=True)) as connection:
                connection.execute("PRAGMA foreign_keys = ON")
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise LibraryError(f"{self.path}: {error}") from error

    def _is_new(self, connection: sqlite3.Connection) -> bool:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise LibraryError(f"{self.path} is not a retri3d library")
        if version > FORMAT_VERSION:
            raise LibraryError(
                f"{self.path} has format {version}, and this retri3d reads up to {FORMAT_VERSION}; upgrade retri3d"
            )
        return not tables


def _create(connection: sqlite3.Connection) -> None:
    for statement in SCHEMA:
        connection.execute(statement)
