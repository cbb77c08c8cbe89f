"""The scene formats: how each is recognised, which files it takes up, and how it is opened."""

import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np
import zstandard
from isal import isal_zlib

from retri3d.errors import Retri3dError, SceneError
from retri3d.scenes import outputs, runs
from retri3d.scenes.names import is_url
from retri3d.scenes.scene import Scene
from retri3d.scenes.sources import source_at
from retri3d.scenes.splats import inria_run, sog_layout
from retri3d.scenes.splats.gltf import read_gltf
from retri3d.scenes.splats.gltf_file import GltfFile
from retri3d.scenes.splats.ksplat import read_ksplat
from retri3d.scenes.splats.ply import read_ply
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.sog import read_sog
from retri3d.scenes.splats.splat import read_splat
from retri3d.scenes.splats.spz import read_spz
from retri3d.scenes.splats.streamed_sog import read_streamed_sog
from retri3d.scenes.splats.with_cameras import with_cameras_from


@dataclass(frozen=True)
class SceneFormat:
    matches: Callable[[Path], bool]
    """Whether a file or folder is such a scene. It is asked of every path in a search, so it must be quick."""
    read: Callable[[Path], Scene]
    files: Callable[[Path], list[Path]] = lambda path: [path]
    """Those that `read` uses: their content is the scene's identity."""
    owns: Callable[[Path], bool] = lambda entry: False
    """For a scene that is a folder: whether an entry of it is a part of the scene, and so no scene by itself."""
    sought: Callable[[Path], bool] = lambda path: True
    """For endings that other files share: whether a match that turns up in a folder is to be taken for a scene."""


def with_ending(*endings: str) -> Callable[[Path], bool]:
    return lambda path: path.suffix.lower() in endings and not path.is_dir()


def _unsupported(ending: str, name: str) -> SceneFormat:
    def refuse(path: Path) -> Scene:
        raise SceneError(f"{name} files are not supported; export the scene as PLY, SPZ or SOG")

    return SceneFormat(with_ending(ending), refuse, files=lambda path: [])


def _read_checkpoints(paths: list[Path]) -> Scene:
    from retri3d.scenes.trained import read_checkpoints

    return read_checkpoints(paths)


def _read_snapshot(path: Path) -> Scene:
    from retri3d.scenes.fields.instant_ngp import read_snapshot

    return read_snapshot(path)


def _read_field(path: Path) -> Scene:
    from retri3d.scenes.fields.few_shot_file import read_field

    return read_field(path)


def _trainable(ending: str, read: Callable[[Path], SplatScene]) -> SceneFormat:
    return SceneFormat(
        with_ending(ending),
        lambda path: with_cameras_from(outputs.cameras_beside(path), read(path)),
        outputs.with_cameras,
    )


def _trained_folder(name: str, inner: SceneFormat) -> SceneFormat:
    return SceneFormat(
        lambda folder: (folder / name).is_file(),
        lambda folder: inner.read(folder / name),
        lambda folder: inner.files(folder / name),
        owns=lambda entry: entry.name == name,
    )


def _run(layout: runs.RunLayout) -> SceneFormat:
    def read(folder: Path) -> Scene:
        checkpoints = layout.checkpoints(folder)
        for checkpoint in checkpoints:
            _refuse_placeholder(checkpoint)
        return _read_checkpoints(checkpoints)

    return SceneFormat(lambda path: bool(layout.checkpoints(path)), read, layout.files, layout.owns)


def _starts_as_snapshot(path: Path) -> bool:
    """Its keys are sorted, so the settings of its encodings come first."""
    with path.open("rb") as stream:
        return b"dir_encoding" in stream.read(4096)


ENTRY_POINTS = "retri3d.formats"
PLY = _trainable(".ply", read_ply)
FIELD = SceneFormat(
    with_ending(outputs.FIELD_ENDING), _read_field, sought=lambda path: path.is_file() and outputs.starts_as_field(path)
)
FORMATS = (
    PLY,
    FIELD,
    *map(_trained_folder, outputs.IN_FOLDER, (PLY, FIELD)),
    SceneFormat(with_ending(".splat"), read_splat),
    SceneFormat(with_ending(".ksplat"), read_ksplat),
    _trainable(".spz", read_spz),
    SceneFormat(with_ending(".sog"), read_sog),
    SceneFormat(
        with_ending(".glb", ".gltf"), read_gltf, lambda path: [path, *GltfFile(path).external_files().values()]
    ),
    SceneFormat(
        lambda path: (path / sog_layout.STREAMED_MANIFEST).is_file(),
        read_streamed_sog,
        sog_layout.streamed_files,
        owns=sog_layout.is_sog_folder,
    ),
    SceneFormat(sog_layout.is_sog_folder, read_sog, lambda path: sog_layout.sog_files(path / sog_layout.MANIFEST)),
    SceneFormat(
        lambda path: inria_run.latest_checkpoint(path) is not None,
        inria_run.read_run,
        inria_run.run_files,
        owns=lambda entry: entry.name in ("point_cloud", "input.ply"),
    ),
    *map(_run, runs.LAYOUTS),
    SceneFormat(
        with_ending(*runs.ENDINGS),
        lambda path: _read_checkpoints([path]),
        runs.lone_files,
        sought=lambda path: runs.NERFSTUDIO.owns(path) or (runs.GSPLAT.owns(path) and "_rank" in path.name),
    ),
    SceneFormat(with_ending(".ingp"), _read_snapshot),
    SceneFormat(
        with_ending(".msgpack"), _read_snapshot, sought=lambda path: path.is_file() and _starts_as_snapshot(path)
    ),
    _unsupported(".lcc", "XGRIDS LCC"),
    _unsupported(".lcc2", "XGRIDS LCC"),
    _unsupported(".rad", "Spark RAD"),
    _unsupported(".psht", "Postshot project"),
)

DAMAGE: tuple[Any, ...] = (
    *(ValueError, TypeError, IndexError, AttributeError, EOFError, OverflowError, RuntimeError),
    *(struct.error, zlib.error, isal_zlib.error, zipfile.BadZipFile, zstandard.ZstdError),
)
"""What parsers raise on bytes that are not what they claim."""


def scene_path(path: str | os.PathLike[str]) -> Path:
    """The one name of a scene: absolute, through links, and the folder where one of its parts was named."""
    given = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (a file may be named ~draft.ply)
    if given.name in (sog_layout.MANIFEST, sog_layout.STREAMED_MANIFEST, *outputs.IN_FOLDER):
        given = given.parent
    elif given.suffix in (*runs.ENDINGS, ".yml", ".txt"):
        given = next(
            (folder for layout in runs.LAYOUTS if given in layout.files(folder := layout.folder_of(given))), given
        )
    real = Path(os.path.realpath(given))
    # Stores such as git-annex and Hugging Face's cache link to files that are named by a hash, without the ending.
    return real if real.suffix == given.suffix or real.is_dir() else Path(os.path.realpath(given.parent), given.name)


@cache
def _all_formats() -> list[SceneFormat]:
    """Those of other packages come first, so that they can take files that ours would refuse."""
    formats = []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            formats.append(entry.load())
        except Exception as error:  # Another package's import can raise anything.
            raise Retri3dError(f"the format plug-in {entry.value} cannot be loaded: {error}") from error
    return [*formats, *FORMATS]


def format_of(path: Path) -> SceneFormat | None:
    return next((format for format in _all_formats() if format.matches(path)), None)


@contextmanager
def _reading(path: Path) -> Iterator[SceneFormat]:
    """Give the path's format, and turn whatever goes wrong into one line that names the path."""
    try:
        path.stat()
        if not (format := format_of(path)):
            kind = "a folder that is not itself a scene" if path.is_dir() else "not a kind of file that holds a scene"
            raise SceneError(f"{kind}; see docs/formats.md")
        if not path.is_dir():
            _refuse_placeholder(path)
        with np.errstate(all="ignore"):
            yield format
    except SceneError as error:
        raise SceneError(f"{path}: {error}") from None
    except OSError as error:
        part = f"{error.filename}: " if error.filename and Path(error.filename) != path else ""
        raise SceneError(f"{path}: {part}{error.strerror or f'damaged or truncated: {error}'}") from error
    except KeyError as error:
        raise SceneError(f"{path}: damaged: it lacks {error}") from error
    except MemoryError:
        raise SceneError(f"{path}: too large for this machine's memory") from None
    except DAMAGE as error:
        raise SceneError(f"{path}: damaged or truncated: {' '.join(str(error).split())}") from error


def _refuse_placeholder(path: Path) -> None:
    """Name what a failed download leaves in a scene's place."""
    if not path.is_file():
        raise SceneError("not a regular file")
    with path.open("rb") as stream:
        start = stream.read(64)
    if not start:
        raise SceneError("the file is empty")
    if start.startswith(b"version https://git-lfs"):
        raise SceneError("a Git LFS pointer, not the scene itself; run 'git lfs pull'")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise SceneError("a web page, not a scene; download the raw file")


def open_scene(path: str | os.PathLike[str]) -> Scene:
    """Read a scene file, or a folder that makes up one scene, from this machine or from a URL."""
    if is_url(path):
        with source_at(str(path)).fetched() as copy:
            return open_scene(copy)
    path = scene_path(path)
    with _reading(path) as format:
        return format.read(path)


def scene_files(path: Path) -> list[Path]:
    """The files that make up a scene, each of which exists."""
    with _reading(path) as format:
        files = format.files(path)
        for file in files:
            file.stat()
        return files
