"""The pinhole camera: x right, y down, z forward, placed in the scene file's own frame."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from retri3d.arrays import Float
from retri3d.errors import InputError
from retri3d.limits import MAX_PICTURE_SIDE

Vector = Float[np.ndarray, "3"]
Direction = tuple[float, float, float]

FIELD_OF_VIEW = 60.0
"""Degrees across the longer side of a view that retri3d chooses."""


def unit(vectors: ArrayLike) -> Float[np.ndarray, "... n"]:
    """Scale along the last axis to length 1; zero stays zero."""
    array = np.asarray(vectors)
    return array / np.maximum(np.linalg.norm(array, axis=-1, keepdims=True), 1e-30)


def _cross(a: Vector, b: Vector) -> Vector:
    """A survey makes a thousand cameras, and `np.cross` is far slower on single vectors."""
    (x, y, z), (u, v, w) = a.tolist(), b.tolist()
    return np.array([y * w - z * v, z * u - x * w, x * v - y * u])


def as_direction(values: ArrayLike) -> Direction:
    """Check a direction that a user gave, and scale it to length 1."""
    try:
        vector = np.asarray(values, dtype=np.float64).reshape(3)
    except (TypeError, ValueError):
        raise InputError(f"a direction is three numbers, such as 0,-1,0, not {values!r}") from None
    if not (np.isfinite(vector).all() and vector.any()):
        raise InputError(f"a direction must be finite and not zero, unlike {vector.tolist()}")
    x, y, z = unit(vector / np.abs(vector).max()).round(12).tolist()
    return x, y, z


@dataclass(frozen=True, eq=False)
class Camera:
    """Pixel (i, j) is sampled at (i + 0.5, j + 0.5), so a centred camera has cx = width / 2."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    position: Vector
    rotation: Float[np.ndarray, "3 3"]
    """Camera to world: its columns are the camera's right, down and forward."""

    def __post_init__(self) -> None:
        if not (1 <= self.width <= MAX_PICTURE_SIDE and 1 <= self.height <= MAX_PICTURE_SIDE):
            raise InputError(f"a picture's sides must be 1 to {MAX_PICTURE_SIDE} px, not {self.width} x {self.height}")

    @classmethod
    def from_dict(cls, entry: Mapping[str, Any]) -> Self:
        """Read one entry of INRIA's `cameras.json`."""
        try:
            width, height, fx, fy = int(entry["width"]), int(entry["height"]), float(entry["fx"]), float(entry["fy"])
            cx, cy = float(entry.get("cx", width / 2)), float(entry.get("cy", height / 2))
            position = np.array(entry["position"], dtype=np.float64).reshape(3)
            rotation = np.array(entry["rotation"], dtype=np.float64).reshape(3, 3)
        except KeyError as error:
            raise InputError(f"the camera has no {error}") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"the camera has a malformed value: {error}") from None
        if not (np.isfinite([fx, fy, cx, cy, *position]).all() and min(fx, fy) > 0):
            raise InputError("the camera's numbers must be finite, and fx and fy above 0")
        if not (np.allclose(rotation.T @ rotation, np.eye(3), atol=0.02) and np.linalg.det(rotation) > 0):
            raise InputError("the camera's 'rotation' is not a rotation matrix")
        return cls(width, height, fx, fy, cx, cy, position, rotation)

    @classmethod
    def trusted(cls, entry: Mapping[str, Any]) -> Self:
        """What `to_dict` gave, unchecked."""
        return cls(**{**entry, "position": np.array(entry["position"]), "rotation": np.array(entry["rotation"])})

    def to_dict(self) -> dict[str, Any]:
        """The entry that `from_dict` reads."""
        lens = {name: float(getattr(self, name)) for name in ("fx", "fy", "cx", "cy")}
        pose = {"position": self.position.tolist(), "rotation": self.rotation.tolist()}
        return {"width": self.width, "height": self.height, **lens, **pose}

    @classmethod
    def looking(
        cls, position: ArrayLike, forward: ArrayLike, up: ArrayLike, *, size: int = 224, fov: float = FIELD_OF_VIEW
    ) -> Self:
        """A square, upright camera at `position` that looks along `forward`."""
        ahead, above = (np.asarray(vector, dtype=np.float64) for vector in (forward, up))
        ahead = ahead / (math.hypot(*ahead) or 1)
        right = _cross(ahead, above)
        if math.hypot(*right) <= 1e-6 * math.hypot(*above):
            right = _cross(ahead, np.eye(3)[np.abs(ahead).argmin()])
        right /= math.hypot(*right) or 1
        rotation = np.column_stack([right, _cross(ahead, right), ahead])
        focal = size / 2 / math.tan(math.radians(fov) / 2)
        return cls(size, size, focal, focal, size / 2, size / 2, np.array(position, dtype=np.float64), rotation)

    @property
    def forward(self) -> Vector:
        return self.rotation[:, 2]

    @property
    def intrinsics(self) -> Float[np.ndarray, "3 3"]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float64)

    def resized(self, longer_side: int) -> Self:
        """The same view with more or fewer pixels."""
        factor = longer_side / max(self.width, self.height)
        width, height = max(1, round(self.width * factor)), max(1, round(self.height * factor))
        x, y = width / self.width, height / self.height
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y)

    def rays(self, pixels: ArrayLike | None = None) -> Float[np.ndarray, "... 3"]:
        """World directions through `pixels` (x, y), or through every pixel, scaled to advance 1 in depth."""
        if pixels is None:
            pixels = np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), axis=-1) + 0.5
        plane = (np.asarray(pixels) - (self.cx, self.cy)) / (self.fx, self.fy)
        return plane @ self.rotation[:, :2].T + self.forward

    def unproject(self, depth: Float[np.ndarray, "h w"]) -> Float[np.ndarray, "h w 3"]:
        """The world point that each pixel shows."""
        return self.position + self.rays() * depth[..., None]

    def project(self, points: ArrayLike) -> tuple[Float[np.ndarray, "... 2"], Float[np.ndarray, "..."]]:
        """The pixel (x, y) and the depth of world points."""
        rows = np.reshape(points, (-1, 3))
        # A coordinate to a row, since NumPy is slow along an axis of three.
        local = self.rotation.T @ np.subtract(rows.T, self.position[:, None], order="C")
        with np.errstate(divide="ignore", invalid="ignore"):
            pixels = local[:2] / local[2] * [[self.fx], [self.fy]] + [[self.cx], [self.cy]]
        return pixels.T.reshape(*(shape := np.shape(points)[:-1]), 2), local[2].reshape(shape)

    def sees(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `project`, and whether each point is in the picture."""
        pixels, depths = self.project(points)
        return pixels, depths, (depths > 0) & ((pixels >= 0) & (pixels < (self.width, self.height))).all(axis=-1)


def directions_around(up: ArrayLike, turns: np.ndarray, rises: np.ndarray) -> Float[np.ndarray, "n 3"]:
    """Each from its share of a full turn about `up`, and its component along it."""
    run, angles = np.sqrt(1 - rises**2), 2 * np.pi * turns
    frame = Camera.looking(np.zeros(3), up, (0.36, 0.48, 0.8)).rotation
    return np.column_stack([run * np.cos(angles), run * np.sin(angles), rises]) @ frame.T


def read_cameras(path: Path) -> tuple[Camera, ...]:
    """Read a JSON file that holds one camera or a list of them."""
    try:
        entries = json.loads(path.read_bytes())
        cameras = tuple(Camera.from_dict(entry) for entry in (entries if isinstance(entries, list) else [entries]))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: not a camera file: {error}") from None
    if not cameras:
        raise InputError(f"{path}: the list of cameras is empty")
    return cameras
