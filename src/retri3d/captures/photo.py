"""One posed photo, and its pixels as a pinhole camera would have taken them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image, ImageOps

from retri3d.arrays import Float32
from retri3d.camera import Camera
from retri3d.errors import CaptureError
from retri3d.worker import Worker

ENDINGS = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".avif")
QUARTER_TURNS = {3: 2, 6: 3, 8: 1}
"""Anticlockwise, for each EXIF orientation that is not a mirror."""
ASPECT_TOLERANCE = 0.02
in_colmap = Worker().call


@dataclass(frozen=True)
class Distortion:
    model: str
    """One of COLMAP's."""
    coefficients: tuple[float, ...]
    """That model's parameters, less the focal length and the centre."""


@dataclass(frozen=True)
class Shot:
    """A photo's pixels: upright, without distortion, and of its camera's size."""

    camera: Camera
    rgb: Float32[np.ndarray, "h w 3"]
    """On black."""
    alpha: Float32[np.ndarray, "h w"] | None
    """None where the photo is opaque throughout."""

    def on(self, background: ArrayLike) -> Float32[np.ndarray, "h w 3"]:
        if self.alpha is None:
            return self.rgb
        return self.rgb + (1 - self.alpha[..., None]) * np.asarray(background, np.float32)

    def resized(self, longer_side: int) -> "Shot":
        camera = self.camera.resized(longer_side)
        planes = [*np.moveaxis(self.rgb, 2, 0), *([] if self.alpha is None else [self.alpha])]
        return _shot(camera, _resized(planes, camera))


@dataclass(frozen=True)
class Photo:
    path: Path
    camera: Camera
    """As the capture states it: the file may have been resized or turned since."""
    distortion: Distortion | None = None

    def load(self, longer_side: int | None = None, *, at_most: int | None = None) -> Shot:
        """By default, of the file's own size."""
        with opened(self.path) as image:
            side = longer_side or min(max(image.size), at_most or max(image.size))
            image.draft("RGB", (2 * side, 2 * side))
            turns = QUARTER_TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1), 0)
            # COLMAP and nerfstudio pose the pixels as they are stored. Other tools turn them first.
            if not self._fits(image):
                image, turns = ImageOps.exif_transpose(image), 0
            if not self._fits(image):
                raise CaptureError(
                    f"{self.path}: its shape, {image.width} x {image.height}, is not that of its camera, "
                    f"{self.camera.width} x {self.camera.height}; it was cropped or turned after it was posed"
                )
            pixels = np.moveaxis(np.asarray(image.convert("RGBA"), np.float32) / 255, 2, 0)
        pixels[:3] *= pixels[3]
        camera = self.camera.resized(side)
        planes = _resized(list(pixels if pixels[3].min() < 1 else pixels[:3]), camera)
        if self.distortion and (any(self.distortion.coefficients) or "FISHEYE" in self.distortion.model):
            camera, planes = _undistorted(camera, planes, self.distortion)
        for _ in range(turns):
            camera, planes = _turned(camera), [np.rot90(plane) for plane in planes]
        return _shot(camera, planes)

    def _fits(self, image: Image.Image) -> bool:
        return abs(image.width / image.height * self.camera.height / self.camera.width - 1) < ASPECT_TOLERANCE


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise CaptureError(f"{path}: not a photo that can be read: {error}") from None


def photos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix.lower() in ENDINGS and path.name[0] != ".")


def _resized(planes: list[np.ndarray], camera: Camera) -> list[np.ndarray]:
    size = camera.width, camera.height
    return [np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.LANCZOS)) for plane in planes]


def _shot(camera: Camera, planes: list[np.ndarray]) -> Shot:
    alpha = np.ascontiguousarray(planes[3].clip(0, 1)) if len(planes) > 3 else None
    rgb = np.stack(planes[:3], axis=2).clip(0, 1 if alpha is None else alpha[..., None])
    return Shot(camera, np.ascontiguousarray(rgb), alpha)


def _undistorted(camera: Camera, planes: list[np.ndarray], distortion: Distortion) -> tuple[Camera, list]:
    from scipy.ndimage import map_coordinates

    zoom, sources = _sources(camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy, distortion)
    planes = [map_coordinates(plane, sources, order=3, mode="nearest") for plane in planes]
    return replace(camera, fx=camera.fx * zoom, fy=camera.fy * zoom), planes


@lru_cache(4)
def _sources(*lens: object) -> tuple[float, Float32[np.ndarray, "2 h w"]]:
    return in_colmap("retri3d.captures.colmap:undistortion", *lens)


def _turned(camera: Camera) -> Camera:
    """For pixels that were given a quarter turn anticlockwise."""
    right, down, forward = camera.rotation.T
    lens = camera.height, camera.width, camera.fy, camera.fx, camera.cy, camera.width - camera.cx
    return Camera(*lens, camera.position, np.column_stack([down, -right, forward]))
