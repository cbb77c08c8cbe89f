"""The one name, its key, by which a library knows a scene: a path, a URL, or that of an object."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from retri3d.errors import InputError

OBJECT_PREFIX = "object:"
"""Starts the key of a scene that was added as a Python object."""
PathLike = str | os.PathLike[str]


def is_url(name: PathLike) -> bool:
    return isinstance(name, str) and bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", name))


def scene_key(name: PathLike) -> str:
    """A URL loses its password and its query, which may be secrets."""
    try:
        return _key(name)
    except (ValueError, OSError) as error:
        raise InputError(f"{str(name)[:80]!r} is no path or URL: {getattr(error, 'strerror', error)}") from None


def _key(name: PathLike) -> str:
    if is_url(name):
        scheme, _, rest = str(name).partition("://")
        if scheme.lower() in ("http", "https"):
            parts = urlsplit(str(name))
            rest = parts.netloc.rpartition("@")[2] + parts.path
        return f"{scheme.lower()}://{rest.rstrip('/')}"
    if os.fspath(name).startswith(OBJECT_PREFIX) and not os.path.lexists(name):
        return os.fspath(name)
    from retri3d.scenes.formats import scene_path

    return str(scene_path(name))


def folder_prefix(key: str) -> str:
    separator = "/" if is_url(key) else os.sep
    return key.removesuffix(separator) + separator


def is_under(key: str, root: str) -> bool:
    return key == root or key.startswith(folder_prefix(root))


def base_name(key: str) -> str:
    return Path(key).name


def is_gone(key: str) -> bool:
    """As far as can be told without a network."""
    return not (key.startswith(OBJECT_PREFIX) or is_url(key) or os.path.exists(key))  # noqa: PTH110 (Path.exists raises where it may not look)
