"""What is kept of a scene."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from safetensors.numpy import load, save

from retri3d.arrays import Bool, Float32, Integer, UInt8
from retri3d.camera import Camera, Direction

STEP = 0.42
"""Between the 16 levels of a code, in standard deviations of its dimension."""


@dataclass(frozen=True)
class Regions:
    """Every region of every view of one scene, view by view, each view's whole picture first.

    A scene's vectors lie close together, so four bits a dimension around their own mean move a cosine by about 0.001.
    """

    codes: UInt8[np.ndarray, "n half_d"]
    """Two dimensions a byte, the even one in the low bits."""
    lowest: Float32[np.ndarray, "d"]
    steps: Float32[np.ndarray, "d"]
    """vector = lowest + steps * code"""
    views: Integer[np.ndarray, "n"]
    offsets: Float32[np.ndarray, "n 3"]
    """From the view's camera to a point of the surface in the region; NaN where that is not known."""
    packed_masks: UInt8[np.ndarray, "n bytes"]
    grid: Integer[np.ndarray, "2"]
    """The height and width of a mask."""

    @classmethod
    def compress(cls, vectors: np.ndarray, views: np.ndarray, offsets: np.ndarray, masks: np.ndarray) -> Self:
        steps = np.maximum(STEP * vectors.std(axis=0), 1e-9).astype(np.float32)
        lowest = (vectors.mean(axis=0) - 7.5 * steps).astype(np.float32)
        levels = np.clip(np.rint((vectors - lowest) / steps), 0, 15).astype(np.uint8)
        levels = np.pad(levels, ((0, 0), (0, len(steps) % 2)))
        packed_masks = np.packbits(masks.reshape(len(masks), -1), axis=1)
        codes = levels[:, ::2] | levels[:, 1::2] << 4
        return cls(
            codes, lowest, steps, views.astype(np.uint16), offsets, packed_masks, np.array(masks.shape[1:], np.int64)
        )

    def __len__(self) -> int:
        return len(self.codes)

    def only(self, rows: np.ndarray) -> Self:
        by_row = ("codes", "views", "offsets", "packed_masks")
        return replace(self, **{name: getattr(self, name)[rows] for name in by_row})

    def vectors(self, rows: np.ndarray | slice = slice(None)) -> Float32[np.ndarray, "m d"]:
        codes = self.codes[rows]
        levels = np.stack([codes & 15, codes >> 4], axis=-1).reshape(len(codes), -1)
        return self.lowest + self.steps * levels[:, : len(self.steps)]

    def times(self, matrix: Float32[np.ndarray, "d k"]) -> Float32[np.ndarray, "n k"]:
        """`vectors() @ matrix`, without decoding them."""
        scaled, odd = self.steps[:, None] * matrix, len(self.steps) // 2
        products = (self.codes & 15).astype(np.float32) @ scaled[::2] + self.lowest @ matrix
        return products + (self.codes[:, :odd] >> 4).astype(np.float32) @ scaled[1::2]

    def masks(self, rows: np.ndarray | slice = slice(None)) -> Bool[np.ndarray, "m h w"]:
        return np.unpackbits(self.packed_masks[rows], axis=1, count=math.prod(self.grid)).reshape(-1, *self.grid) > 0

    @property
    def wholes(self) -> Integer[np.ndarray, "views"]:
        """The row of each view's whole picture."""
        return np.searchsorted(self.views, np.arange(self.views[-1] + 1))

    def to_bytes(self) -> bytes:
        return save({name: np.ascontiguousarray(array) for name, array in vars(self).items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**load(data))


@dataclass(frozen=True)
class View:
    camera: Camera
    picture: bytes
    """WebP."""


@dataclass(frozen=True)
class Facts:
    format: str
    gaussians: int | None
    warnings: tuple[str, ...]
    up: Direction
    up_source: str
    """One of: given, cameras, format, pictures, geometry."""
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Analysis:
    facts: Facts
    views: list[View]
    """The first is the cover."""
    regions: Regions
    seconds: dict[str, float]
    """By stage."""
