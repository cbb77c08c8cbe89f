"""Scenes behind a URL, through fsspec."""

import datetime
import email.utils
import posixpath
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import fsspec

from retri3d.errors import SceneError
from retri3d.limits import MAX_DOWNLOAD_BYTES
from retri3d.scenes.discovery import find_scenes
from retri3d.scenes.formats import format_of
from retri3d.scenes.names import base_name, is_under, scene_key
from retri3d.scenes.reading import inside
from retri3d.scenes.sources import Source, signature
from retri3d.scenes.splats.sog_layout import MANIFEST

VALIDATORS = ("ETag", "etag", "md5Hash", "Content-MD5", "Digest", "generation")
DATES = ("LastModified", "Last-Modified", "last_modified", "mtime", "updated", "created")
CHUNK = 1 << 22
Info = dict[str, Any]


@contextmanager
def _reaching(key: str) -> Iterator[None]:
    try:
        yield
    except SceneError:
        raise
    except ImportError:
        advice = "'retri3d[s3]'" if key.startswith("s3") else "the fsspec package for it"
        raise SceneError(f"{key}: this kind of URL needs another package; run: pip install {advice}") from None
    except Exception as error:  # Each protocol's library has its own errors, which may quote a secret in the URL.
        cause = error.__cause__ or error
        reason = getattr(cause, "strerror", None) or (hasattr(cause, "status") and f"HTTP status {cause.status}")
        if not reason and not key.startswith("http"):
            reason = "nothing is there" if isinstance(error, FileNotFoundError) else str(error)
        raise SceneError(f"{key}: cannot be fetched: {reason or type(cause).__name__}") from None


def remote_sources(url: str, exclude: Sequence[str] = ()) -> list[Source]:
    """Scenes are told by names alone, in a local mirror of empty files. On the web, a folder's URL ends in a slash."""
    root = scene_key(url)
    with _reaching(root), tempfile.TemporaryDirectory() as folder:
        files, base = _listing(url, root), root.removesuffix(base_name(root))
        mirror, urls = Path(folder).resolve(), {}
        for address in files:
            with suppress(SceneError, OSError):  # Such as a key with `..` in it, or one that is also a folder.
                path = inside(mirror, scene_key(address).removeprefix(base))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
                urls[path] = address
        for path in (path for path in urls if path.stem == "means_l" and path.with_name(MANIFEST) in urls):
            path.with_name(MANIFEST).write_text('"means" means_l')  # What marks a SOG folder's manifest.
        sources = []
        for scene in find_scenes([mirror / base_name(root)], exclude):
            parts = {path.relative_to(scene.parent).as_posix(): urls[path] for path in _parts(scene, urls)}
            sources.append(_source(base + scene.relative_to(mirror).as_posix(), parts, files))
        return sources


def _listing(url: str, root: str) -> dict[str, Info]:
    system, path = fsspec.url_to_fs(url, use_listings_cache=False)
    if root.startswith("http"):
        names = (
            [name for name in system.find(url) if is_under(name, root) and "?" not in name] if url[-1] == "/" else [url]
        )
        return {name: system.info(name) for name in names if name[-1] != "/"}
    found, path = system.find(path, detail=True), path.rstrip("/")
    if not found:
        raise FileNotFoundError
    return {
        root + name.removeprefix(path): info for name, info in found.items() if is_under(name, path) and name[-1] != "/"
    }


def _parts(scene: Path, mirrored: dict[Path, str]) -> list[Path]:
    """Where a manifest would have to be read to tell a folder's files, they all count."""
    with suppress(SceneError, ValueError):
        if (format := format_of(scene)) and (files := format.files(scene)):
            return files
    return [path for path in (scene, *sorted(scene.rglob("*"))) if path in mirrored]


def _source(key: str, parts: dict[str, str], files: dict[str, Info]) -> Source:
    """A server that gives no sign of change is taken to have changed."""
    infos = [files[url] for url in parts.values()]
    marks = [
        [str(info[name]) for name in (*VALIDATORS, *DATES) if info.get(name)] or uuid.uuid4().hex for info in infos
    ]
    sizes, downloads = [info.get("size") or 0 for info in infos], tuple((url, place) for place, url in parts.items())
    return Source(
        key, signature([list(parts), sizes, marks]), sum(sizes), max(map(_modified, infos), default=0), downloads
    )


def _modified(info: Info) -> float:
    date = next((info[name] for name in DATES if info.get(name)), 0.0)
    if isinstance(date, str):
        date = datetime.datetime.fromisoformat(date) if date[0].isdecimal() else email.utils.parsedate_to_datetime(date)
    return date.timestamp() if isinstance(date, datetime.datetime) else float(date)


def download(source: Source, folder: Path) -> None:
    """With the buffers that a glTF file names."""
    room = MAX_DOWNLOAD_BYTES
    with _reaching(source.key):
        for url, place in source.downloads:
            room -= _download(url, inside(folder, place), room if source.bytes <= room else -1, source.key)
        scene = folder / base_name(source.key)
    if scene.suffix.lower() in (".gltf", ".glb") and (format := format_of(scene)):
        with suppress(
            ValueError, KeyError, TypeError, AttributeError, SceneError
        ):  # Reading it will say what is wrong.
            for path in format.files(scene)[1:]:
                name, url = path.relative_to(folder).as_posix(), source.downloads[0][0]
                beside = urljoin(url, name) if url.startswith("http") else posixpath.join(posixpath.dirname(url), name)
                with _reaching(source.key):
                    room -= _download(beside, path, room, source.key)


def _download(url: str, path: Path, room: int, key: str) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    system, name = fsspec.url_to_fs(url)
    streaming = {"block_size": 0} if url.lower().startswith("http") else {}  # Not every server takes ranges.
    with system.open(name, "rb", **streaming) as stream, path.open("wb") as file:
        while file.tell() <= room and (chunk := stream.read(CHUNK)):
            file.write(chunk)
        if file.tell() > room:
            raise SceneError(f"{key}: larger than the limit of {MAX_DOWNLOAD_BYTES >> 30} GB for a download")
        return file.tell()
