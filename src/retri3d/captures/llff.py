"""LLFF's `poses_bounds.npy`: a row for each photo, in the order of their names."""

from pathlib import Path

import numpy as np

from retri3d.camera import Camera
from retri3d.captures.capture import Capture, photo_folders
from retri3d.captures.photo import Photo, photos_in
from retri3d.errors import CaptureError

POSES = "poses_bounds.npy"


def read_llff(file: Path) -> Capture:
    try:
        rows = np.load(file, mmap_mode="r").astype(np.float64).reshape(-1, 17)
        cameras = [_camera(row[:15].reshape(3, 5)) for row in rows]
        near, far = float(rows[:, 15].min()), float(rows[:, 16].max())
    except (ValueError, EOFError) as error:
        raise CaptureError(f"{file}: damaged: {error}") from None
    listings = [photos_in(folder) for folder in photo_folders(file.parent)]
    paths = next((listing for listing in listings if len(listing) == len(rows)), None)
    if not paths:
        raise CaptureError(
            f"{file} has {len(rows)} poses, but the 'images' folder has {len(listings[0]) if listings else 0} photos; "
            "poses have no names, so they cannot be paired"
        )
    return Capture(tuple(map(Photo, paths, cameras)), depths=(0.9 * near, far) if 0 < near < far < np.inf else None)


def _camera(pose: np.ndarray) -> Camera:
    down, right, back, position, (height, width, focal) = pose.T
    rotation = np.column_stack([right, down, -back])
    return Camera.from_dict(
        {"width": width, "height": height, "fx": focal, "fy": focal, "position": position, "rotation": rotation}
    )
