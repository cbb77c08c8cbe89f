"""Check what the Python API is given, and put it in one form."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from retri3d.atomic import require_free
from retri3d.errors import InputError
from retri3d.limits import MAX_NOTE_CHARACTERS, MAX_TAG_CHARACTERS, MAX_TAGS
from retri3d.scenes.names import PathLike, is_url


def listed(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    found = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if "" in found:  # It would mean the current folder.
        raise InputError("a path is empty")
    return found


def texts(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def sources(given: object) -> tuple[list[PathLike], list[tuple[str | None, Any]]]:
    """Paths, and named objects. A scene is told by its `render` alone, since asking for its bounds can be costly."""
    several = isinstance(given, Iterable) and not (isinstance(given, str) or hasattr(given, "render"))
    items: Any = given if several else [given]
    named = list(items.items()) if isinstance(items, Mapping) else [(None, item) for item in items]
    objects = [(name, item) for name, item in named if name is not None or not isinstance(item, str | os.PathLike)]
    for _, item in objects:
        if not (hasattr(item, "render") and (hasattr(type(item), "bounds") or hasattr(item, "bounds"))):
            raise InputError(f"{item!r} is neither a path nor a scene, which needs `render` and `bounds`")
    return listed([item for _, item in named if isinstance(item, str | os.PathLike)]), objects


def resolved(path: PathLike | None) -> Path | None:
    if path is not None and not Path(path).expanduser().exists():
        raise InputError(f"{path}: no such file or folder")
    return None if path is None else Path(path).expanduser().resolve()


def check_count(k: int) -> None:
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}")


def tags(given: str | Sequence[str]) -> list[str]:
    found = texts(given)
    if len(found) > MAX_TAGS or not all(0 < len(tag.strip()) <= MAX_TAG_CHARACTERS for tag in found):
        raise InputError(f"a scene may have {MAX_TAGS} tags, each of 1 to {MAX_TAG_CHARACTERS} characters")
    return found


def note(text: str) -> str:
    if len(text) > MAX_NOTE_CHARACTERS:
        raise InputError(f"the note has {len(text):,} characters; the limit is {MAX_NOTE_CHARACTERS:,}")
    return text


def point(given: Sequence[float] | None) -> np.ndarray | None:
    if given is not None and (len(given) != 3 or not np.isfinite(given).all()):
        raise InputError(f"a position is three finite numbers, not {list(given)}")
    return None if given is None else np.array(given, np.float64)


def splat_output(output: PathLike, scene: PathLike, force: bool) -> Path:
    from retri3d.scenes.splats.writing import require_writable

    require_writable(path := Path(output).expanduser().absolute())
    if path.exists() and not is_url(scene) and Path(scene).expanduser().resolve() == path.resolve():
        raise InputError(f"{path} is the scene itself; name another file")
    require_free(path, force)
    return path
