"""`transforms.json`, as Blender's NeRF scenes, instant-ngp and nerfstudio write it."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from retri3d.camera import Camera, unit
from retri3d.captures.capture import Capture, find_photo, missing_warning, photo_folders
from retri3d.captures.photo import Distortion, Photo, opened
from retri3d.errors import CaptureError, InputError

SINGLE, SPLIT = "transforms.json", "transforms_train.json"
BLENDER_DISTANCE, BLENDER_DEPTHS = 4.03, (2.0, 6.0)
"""NeRF's synthetic scenes state no depths; their cameras all stand this far from the origin."""
PINHOLES = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL", "FULL_OPENCV")


def read_transforms(file: Path) -> Capture:
    layout, named, warnings = _read(file)
    if file.name == SPLIT:
        others = [file.with_name(f"transforms_{split}.json") for split in ("val", "test")]
        validation, test = (
            tuple(photo for _, photo in _read(other, 1)[1]) if other.is_file() else () for other in others
        )
        train = tuple(photo for _, photo in named)
        synthetic = np.allclose([np.linalg.norm(photo.camera.position) for photo in train], BLENDER_DISTANCE, 0.02)
        return Capture(train, validation, test, BLENDER_DEPTHS if synthetic else None, warnings=warnings)
    # nerfstudio lists the same photos for validation and for testing, where it lists any.
    test_names = set(layout.get("test_filenames", ()))
    validation_names = set(layout.get("val_filenames", ())) - test_names
    train_names = set(layout.get("train_filenames") or dict(named)) - test_names - validation_names
    train, validation, test = (
        tuple(photo for name, photo in named if name in names) for names in (train_names, validation_names, test_names)
    )
    return Capture(train, validation, test, warnings=warnings)


def _read(file: Path, spare: int = 0) -> tuple[dict[str, Any], list[tuple[str, Photo]], tuple[str, ...]]:
    """With a `spare`, the file may name no photo that exists."""
    places, photos, missing = [file.parent, *photo_folders(file.parent)], [], []
    try:
        layout = json.loads(file.read_bytes())
        for frame in layout["frames"]:
            name = frame["file_path"]
            if path := find_photo(name, places):
                photos.append((name, _photo(path, {**layout, **frame})))
            else:
                missing.append(name)
    except KeyError as error:
        raise CaptureError(f"{file}: it lacks {error}") from None
    except InputError as error:
        raise CaptureError(f"{file}: {name}: {error}") from None
    except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        raise CaptureError(f"{file}: damaged: {error}") from None
    warnings = missing_warning(missing, len(photos) + spare, file)
    if any("mask_path" in frame for frame in layout["frames"]):
        warnings += (f"the masks that {file.name} names are not used",)
    return layout, photos, warnings


def _photo(path: Path, entry: Mapping[str, Any]) -> Photo:
    if "w" in entry and "h" in entry:
        width, height = round(float(entry["w"])), round(float(entry["h"]))
    else:
        with opened(path) as image:
            width, height = image.size
    fx, fy = _focal(entry, "x", width), _focal(entry, "y", height)
    if not (fx or fy):
        raise KeyError("fl_x' or 'camera_angle_x")
    matrix = np.array(entry["transform_matrix"], np.float64)
    rotation = unit(matrix[:3, :3].T).T * (1, -1, -1)  # From x right, y up, z back.
    lens = {"fx": fx or fy, "fy": fy or fx, **{name: entry[name] for name in ("cx", "cy") if name in entry}}
    camera = Camera.from_dict(
        {"width": width, "height": height, **lens, "position": matrix[:3, 3], "rotation": rotation}
    )
    return Photo(path, camera, _distortion(entry))


def _focal(entry: Mapping[str, Any], axis: str, size: int) -> float | None:
    angle = entry.get(f"camera_angle_{axis}")
    return entry.get(f"fl_{axis}") or (angle and size / 2 / math.tan(float(angle) / 2))


def _distortion(entry: Mapping[str, Any]) -> Distortion:
    model = entry.get("camera_model", "OPENCV_FISHEYE" if entry.get("is_fisheye") else "OPENCV")
    names = "k1", "k2", "k3", "k4", "p1", "p2"
    k1, k2, k3, k4, p1, p2 = map(float, entry.get("distortion_params") or [entry.get(name, 0) for name in names])
    if model == "OPENCV_FISHEYE":
        return Distortion(model, (k1, k2, k3, k4))
    if model not in PINHOLES:
        raise InputError(f"the camera model {model} is not supported; pinhole and fisheye cameras are")
    return Distortion("FULL_OPENCV", (k1, k2, p1, p2, k3, 0, 0, 0))
