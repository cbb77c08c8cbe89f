"""All that pycolmap does: read a model, pose photos, and know its lenses. It runs in a process of its own."""

import tempfile
from pathlib import Path

import numpy as np
import pycolmap
from PIL import ExifTags

from retri3d.arrays import Float32
from retri3d.camera import Camera
from retri3d.captures.capture import Capture, find_photo, missing_warning
from retri3d.captures.photo import Distortion, Photo, opened
from retri3d.errors import CaptureError
from retri3d.threads import CORES

POSING_SIDE = 1024
POSING_FEATURES = 4096
ALL_PAIRS = 60
"""Up to this many photos, each is matched with every other; beyond, with those near it in order."""
ZOOMS = np.arange(1, 2, 0.002)

pycolmap.logging.minloglevel = pycolmap.logging.FATAL


def read_model(model: Path, places: list[Path]) -> Capture:
    """Binary or text. Its photos are sought in `places`."""
    try:
        reconstruction = pycolmap.Reconstruction(model)
    except (ValueError, RuntimeError, IndexError, MemoryError) as error:
        raise CaptureError(f"{model}: not a COLMAP model that can be read: {error}") from None
    photos, missing = [], []
    for image in sorted(reconstruction.images.values(), key=lambda image: image.name):
        if not (path := find_photo(image.name, places)):
            missing.append(image.name)
        elif image.has_pose:
            photos.append(_photo(path, image))
    points = np.array([point.xyz for point in reconstruction.points3D.values()])
    warnings = missing_warning(missing, len(photos), model)
    return Capture(tuple(photos), points=points if len(points) else None, warnings=warnings)


def _photo(path: Path, image: pycolmap.Image) -> Photo:
    lens, pose = image.camera, image.cam_from_world().inverse().matrix()
    if lens.model.name == "EQUIRECTANGULAR":
        raise CaptureError(f"{path}: panoramas are not supported; pinhole and fisheye cameras are")
    focal, centre = (lens.focal_length_x, lens.focal_length_y), (lens.principal_point_x, lens.principal_point_y)
    distortion = Distortion(lens.model.name, tuple(lens.params[lens.extra_params_idxs()].tolist()))
    return Photo(path, Camera(lens.width, lens.height, *focal, *centre, pose[:, 3], pose[:, :3]), distortion)


def undistortion(
    width: int, height: int, fx: float, fy: float, cx: float, cy: float, distortion: Distortion
) -> tuple[float, Float32[np.ndarray, "2 h w"]]:
    """The least zoom that leaves no pixel blank, and the row and column in the photo that each pixel then shows."""
    lens = pycolmap.Camera.create_from_model_name(0, distortion.model, 1.0, 1, 1)
    lens.params = [*[1.0] * len(lens.focal_length_idxs()), 0, 0, *distortion.coefficients]

    def sources(pixels: np.ndarray, zoom: float) -> np.ndarray:
        plane = (pixels - (cx, cy)) / (fx * zoom, fy * zoom)
        return lens.img_from_cam(np.column_stack([plane, np.ones(len(plane))])) * (fx, fy) + (cx, cy)

    rim = np.array([(x, y) for x in (0, cx, width) for y in (0, cy, height)])
    zoom = next((zoom for zoom in ZOOMS if (np.abs(sources(rim, zoom) / (width, height) - 0.5) < 0.5005).all()), None)
    if zoom is None:
        raise CaptureError(f"the lens distortion {distortion.coefficients} is too strong to be undone")
    pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).reshape(-1, 2) + 0.5
    return float(zoom), (sources(pixels, zoom) - 0.5).T[::-1].reshape(2, height, width).astype(np.float32)


def pose_photos(paths: list[Path], model: Path) -> None:
    """Write the largest model that structure from motion finds, if it finds any."""
    pycolmap.set_random_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder, database = Path(scratch, "images"), Path(scratch, "database.db")
        folder.mkdir()
        groups: dict[object, list[str]] = {}
        for number, path in enumerate(paths):
            name = f"{number:06}.jpg"
            groups.setdefault(_copy_for_posing(path, folder / name), []).append(name)
        extraction = {"num_threads": CORES, "sift": {"max_num_features": POSING_FEATURES}}
        for names in groups.values():
            pycolmap.extract_features(
                database, folder, names, pycolmap.CameraMode.SINGLE, extraction_options=extraction
            )
        match = pycolmap.match_exhaustive if len(paths) <= ALL_PAIRS else pycolmap.match_sequential
        match(database, {"num_threads": CORES})
        options = {"random_seed": 0, "min_model_size": 3, "num_threads": CORES, "extract_colors": False}
        found = pycolmap.incremental_mapping(database, folder, Path(scratch, "models"), options)
    if found:
        largest = max(found.values(), key=lambda reconstruction: reconstruction.num_reg_images())
        for image in largest.images.values():
            image.name = paths[int(Path(image.name).stem)].name
        largest.write(model)


def _copy_for_posing(path: Path, copy: Path) -> object:
    """Small, and as stored. Photos that give the same result are taken to share a lens."""
    with opened(path) as image:
        exif = image.getexif()
        exif.pop(ExifTags.Base.Orientation, None)
        image.thumbnail((POSING_SIDE, POSING_SIDE))
        image.convert("RGB").save(copy, quality=95, exif=exif)
        return image.size, exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLength)
