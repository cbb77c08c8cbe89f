"""Change a library without analysing anything: forget scenes, re-point them, and check it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from retri3d.errors import InputError, SceneError
from retri3d.library.store import Store
from retri3d.scenes.names import OBJECT_PREFIX, is_gone, is_under, is_url, scene_key
from retri3d.scenes.sources import Source, local_source

DATE_TOLERANCE = 2.0
"""Seconds: FAT and some network drives round dates."""


@dataclass(frozen=True)
class Health:
    scenes: int
    damage: list[str]
    """What SQLite finds wrong with the library's file."""
    mended: list[str]
    """The files of the index that were built."""
    missing: list[str]
    """Scenes whose files are gone, or on a drive that is not plugged in. They stay in the library."""
    failed: dict[str, str]
    """Scenes that `add` could not read."""


def forget(store: Store, roots: Sequence[str], only_missing: bool) -> list[str]:
    with store.reading() as library:
        known, failed = list(library.sources()), list(library.failures())
    for root in roots:
        if not any(is_under(key, root) for key in (*known, *failed)):
            raise InputError(f"{root}: the library has no scene there; nothing was removed")
    chosen = [
        key
        for key in dict.fromkeys((*known, *failed))
        if any(is_under(key, root) for root in roots) and (is_gone(key) or not only_missing)
    ]
    if only_missing and (absent := next((root for root in roots if is_gone(root) and root not in chosen), None)):
        raise InputError(f"{absent} is not there: its drive may be unplugged. To forget it all, leave out --missing")
    if chosen:
        with store.writing() as library:
            for key in chosen:
                library.unlink(key)
                library.set_failure(key, None)
    return chosen


def relocate(store: Store, old: str, new: str) -> tuple[list[str], list[str]]:
    """The new keys, and the old ones that stay because their files are not at the new place. No scene is read."""
    with store.reading() as library:
        sources = list(library.sources().values())
    # As typed, it may be another system's path, or a link that has been pointed elsewhere since.
    spellings = old.rstrip("/\\") or old, scene_key(old)
    old = next((root for root in spellings if any(_is_within(source.key, root) for source in sources)), old)
    sources = [source for source in sources if _is_within(source.key, old)]
    if not sources:
        raise InputError(f"{old}: the library has no scene there")
    moves = {source.key: _moved(source, _renamed(source.key, old, new)) for source in sources}
    if not any(moves.values()):
        raise InputError(f"none of the {len(sources)} scenes of {old} is in {new}; nothing was changed")
    with store.writing() as library:
        holders = [(key, moved, library.entry_at(key)) for key, moved in moves.items() if moved]
        for key, _, _ in holders:
            library.unlink(key)
        for _, moved, entry in holders:
            if entry and not library.entry_at(moved.key):
                library.link(moved, entry.digest)
        for key, message in library.failures().items():
            if _is_within(key, old):
                library.set_failure(key, None)
                library.set_failure(_renamed(key, old, new), message.replace(old, new))
    return [moved.key for moved in moves.values() if moved], [key for key, moved in moves.items() if not moved]


def _is_within(key: str, root: str) -> bool:
    return is_under(key, root) or key.startswith(f"{root}\\")


def _renamed(key: str, old: str, new: str) -> str:
    """The old place may be that of another system, with other separators."""
    rest = key.removeprefix(old)
    parts = (rest.replace("\\", "/") if "/" not in key else rest).strip("/")
    return f"{new}/{parts}".rstrip("/") if is_url(new) else str(Path(new, parts))


def _moved(source: Source, key: str) -> Source | None:
    """A file whose size or date differs keeps its old signature, so that the next `add` looks into it."""
    if is_url(key) or key.startswith(OBJECT_PREFIX):
        return replace(source, key=key)
    try:
        now = local_source(Path(key))
    except SceneError:
        return None
    same = now.bytes == source.bytes and abs(now.modified - source.modified) <= DATE_TOLERANCE
    return now if same else replace(source, key=key)
