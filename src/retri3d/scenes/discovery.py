"""Find the scenes under some paths."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from retri3d.scenes.formats import format_of, scene_path

SYSTEM_ENTRIES = {
    "@eadir",
    "#recycle",
    "#snapshot",
    "__macosx",
    "$recycle.bin",
    "system volume information",
    "lost+found",
}


def find_scenes(paths: Iterable[str | os.PathLike[str]], exclude: Sequence[str] = ()) -> Iterator[Path]:
    """Each scene once, in a fixed order. Hidden and unrelated entries of folders are passed over.

    A path that was named but is no scene, or a folder that cannot be listed, comes too: opening it tells why.
    `exclude` holds patterns such as `*.splat`, `old` or `scans/2025-*`, for the end of a file's or a folder's path.
    """
    seen: set[Path] = set()
    pending = [(scene_path(path), True) for path in paths][::-1]
    while pending:
        path, named = pending.pop()
        if path in seen or _is_excluded(path, exclude):
            continue
        try:
            format = format_of(path)
            format = format if format and (named or format.sought(path)) else None
            entries = sorted(path.iterdir(), reverse=True) if path.is_dir() else None
        except OSError:
            format, entries, named = None, None, True
        if format or (named and entries is None):
            seen.add(path)
            yield path
        if entries is not None:
            seen.add(path)
            pending.extend(
                (scene_path(entry) if entry.is_symlink() else entry, False)
                for entry in entries
                if not (_is_hidden(entry) or (format and format.owns(entry)))
            )


def _is_excluded(path: Path, patterns: Sequence[str]) -> bool:
    cleaned = (pattern.lower().rstrip("/\\").removesuffix("/**").removeprefix("./") for pattern in patterns)
    return any(Path(str(path).lower()).match(pattern) for pattern in cleaned if pattern.strip("."))


def _is_hidden(entry: Path) -> bool:
    return entry.name.startswith(".") or entry.name.lower() in SYSTEM_ENTRIES


def scene_name(path: Path) -> str:
    """The file's or folder's name, without the format's ending."""
    return path.name if path.is_dir() else re.sub(r"(\.compressed)?\.\w+$", "", path.name, flags=re.IGNORECASE)
