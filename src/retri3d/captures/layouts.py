"""Tell which layout a capture has, and open it."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from retri3d.cache import cache_folder
from retri3d.captures import llff, transforms
from retri3d.captures.capture import Capture, photo_folders
from retri3d.captures.photo import in_colmap, photos_in
from retri3d.errors import CaptureError
from retri3d.limits import MAX_UNPOSED_PHOTOS
from retri3d.worker import WorkerDied

MODEL_FOLDERS = ("sparse/0", "sparse", "colmap/sparse/0", ".")
LEAST_POSED = 3
LEAST_POSED_SHARE = 0.3
"""A model of a smaller share of the photos shows a corner of the scene at best."""


def open_capture(path: str | os.PathLike[str], say: Callable[[str], None] = lambda text: None) -> Capture:
    """Read a folder of photos with their poses, or the file of poses itself. Bare photos are posed, once."""
    given = Path(path).expanduser().absolute()
    if not given.exists():
        raise CaptureError(f"{given}: no such file or folder")
    files = [given] if given.is_file() else [given / transforms.SPLIT, given / transforms.SINGLE, given / llff.POSES]
    if file := next(filter(Path.is_file, files), None):
        if file.suffix.lower() not in (".json", ".npy"):
            raise CaptureError(f"{file}: not a capture; name a folder of photos")
        return llff.read_llff(file) if file.suffix.lower() == ".npy" else transforms.read_transforms(file)
    for model in (given / name for name in MODEL_FOLDERS):
        if (model / "cameras.bin").is_file() or (model / "cameras.txt").is_file():
            roots = [given, *given.parents[:2]] if model == given else [given]
            return _read_model(model, [place for root in roots for place in (*photo_folders(root), root)])
    return _posed(next((folder for folder in (*photo_folders(given), given) if photos_in(folder)), given), say)


def _read_model(model: Path, places: list[Path]) -> Capture:
    try:
        return in_colmap("retri3d.captures.colmap:read_model", model, places)
    except WorkerDied:
        raise CaptureError(f"{model}: the COLMAP model is damaged") from None


def _posed(folder: Path, say: Callable[[str], None]) -> Capture:
    """The poses are kept, so that a later `score` finds the frame in which the scene was trained."""
    paths = photos_in(folder)
    if len(paths) < LEAST_POSED:
        heic = any(path.suffix.lower() in (".heic", ".heif") for path in folder.iterdir())
        raise CaptureError(
            f"{folder} has no poses and {len(paths)} photos; at least {LEAST_POSED} are needed to find the poses"
            + ("; export its HEIC photos as JPEG" if heic else "")
        )
    if len(paths) > MAX_UNPOSED_PHOTOS:
        raise CaptureError(f"{folder} has {len(paths):,} photos without poses; the limit is {MAX_UNPOSED_PHOTOS:,}")
    digest = hashlib.sha256()
    for path in paths:
        digest.update(os.fsencode(path.name) + path.read_bytes())
    model = cache_folder() / "poses" / digest.hexdigest()[:24]
    if not model.is_dir():
        say(f"finding the poses of {len(paths)} photos")
        model.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=model.parent) as scratch:
            (draft := Path(scratch, "model")).mkdir()
            in_colmap("retri3d.captures.colmap:pose_photos", paths, draft)
            if any(draft.iterdir()) and not model.is_dir():
                draft.rename(model)
    capture = _read_model(model, [folder]) if model.is_dir() else Capture(())
    posed = len(capture.train)
    if posed < max(LEAST_POSED, LEAST_POSED_SHARE * len(paths)):
        raise CaptureError(
            f"{folder}: only {posed} of {len(paths)} photos could be registered; take more, sharp and overlapping, "
            "moving a little between each and the next"
        )
    unposed = sorted(set(paths) - {photo.path for photo in capture.train})
    warning = f"{len(unposed)} of {len(paths)} photos could not be registered and are left out"
    return replace(capture, warnings=(f"{warning}, such as {unposed[0].name}",) if unposed else ())
