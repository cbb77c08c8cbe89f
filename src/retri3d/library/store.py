"""The SQLite file that is a library's only truth. A scene is in it whole, or not at all."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from retri3d.errors import LibraryError
from retri3d.library.tables import SCHEMA, Transaction

FILE = "library.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"Ret3")
BUSY_SECONDS = 600
TRY_SECONDS = 0.25
"""SQLite cannot be interrupted while it waits for a lock, so it waits in short turns."""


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
                _patiently(connection, "PRAGMA auto_vacuum = FULL")
            _patiently(connection, "BEGIN IMMEDIATE")
            if self._is_new(connection):
                _create(connection)
            yield (transaction := Transaction(connection))
            transaction.drop_pathless()
            _patiently(connection, "COMMIT")

    @contextmanager
    def _connect(self, mode: str) -> Iterator[sqlite3.Connection]:
        """The journal stays in SQLite's default mode: WAL fails on network drives and in read-only folders."""
        try:
            if mode == "rwc":
                self.path.parent.mkdir(parents=True, exist_ok=True)
            address = f"{self.path.as_uri()}?mode={mode}"
            with closing(sqlite3.connect(address, TRY_SECONDS, isolation_level=None, uri=True)) as connection:
                connection.execute("PRAGMA foreign_keys = ON")
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise LibraryError(f"{self.path}: {error}") from error

    def _is_new(self, connection: sqlite3.Connection) -> bool:
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application, version, tables = _patiently(connection, query).fetchall()[0]
        if tables and application != APPLICATION_ID:
            raise LibraryError(f"{self.path} is not a retri3d library")
        if version > FORMAT_VERSION:
            raise LibraryError(
                f"{self.path} has format {version}, and this retri3d reads up to {FORMAT_VERSION}; upgrade retri3d"
            )
        return not tables


def _patiently(connection: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    for _ in range(round(BUSY_SECONDS / TRY_SECONDS)):
        try:
            return connection.execute(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
    raise sqlite3.OperationalError(f"another program has kept it locked for {BUSY_SECONDS // 60} minutes")


def _create(connection: sqlite3.Connection) -> None:
    for statement in (*SCHEMA, f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT_VERSION}"):
        connection.execute(statement)
