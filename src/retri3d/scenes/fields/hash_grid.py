"""Multiresolution hash grids. tiny-cuda-nn's and nerfstudio's torch one are different functions with one kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from retri3d.arrays import Float32, Int64
from retri3d.errors import SceneError
from retri3d.lanes import kernel, step
from retri3d.scenes.fields.network import Rows, require_size

PRIME_Y, PRIME_Z = 2654435761, 805459861
MAX_LEVELS, MAX_LOG2_SIZE, MAX_RESOLUTION = 128, 30, 1 << 24


@dataclass(frozen=True)
class GridShape:
    levels: int
    features: int
    log2_size: int
    base: int
    growth: float
    """Of the resolution, from level to level."""

    def __post_init__(self) -> None:
        sizes = 1 <= self.levels <= MAX_LEVELS and self.features >= 1 and 1 <= self.log2_size <= MAX_LOG2_SIZE
        if not (
            sizes
            and self.base >= 1
            and self.growth >= 1
            and self.base * self.growth ** (self.levels - 1) < MAX_RESOLUTION
        ):
            raise SceneError(f"the settings of its hash grid are impossible: {self}")

    @classmethod
    def reaching(cls, finest: float, levels: int, features: int, log2_size: int, base: int) -> Self:
        growth = np.exp((np.log(finest) - np.log(base)) / (levels - 1)) if levels > 1 else 1
        return cls(levels, features, log2_size, base, float(growth))

    @property
    def width(self) -> int:
        return self.levels * self.features

    def fused_levels(
        self,
    ) -> tuple[Float32[np.ndarray, "levels"], Int64[np.ndarray, "levels"], Int64[np.ndarray, "levels"]]:
        """Each of tiny-cuda-nn's levels' scale, resolution and entries. They depend on float32's rounding."""
        octaves = np.arange(self.levels, dtype=np.float32) * np.float32(np.log2(float(np.float32(self.growth))))
        scales = np.exp2(octaves.astype(np.float64)).astype(np.float32) * np.float32(self.base) - np.float32(1)
        resolutions = np.ceil(scales).astype(np.int64) + 1
        sizes = np.minimum(-(-(np.minimum(resolutions, 2048) ** 3) // 8) * 8, 1 << self.log2_size)
        return scales, resolutions, sizes

    @property
    def fused_size(self) -> int:
        return int(self.fused_levels()[2].sum()) * self.features


@dataclass(frozen=True)
class HashGrid:
    table: Float32[np.ndarray, "entries features"]
    scales: Float32[np.ndarray, "levels"]
    shift: float
    strides: Int64[np.ndarray, "levels"]
    """The resolution of a level that is stored densely, and 0 for one that is hashed."""
    sizes: Int64[np.ndarray, "levels"]

    @classmethod
    def fused(cls, parameters: np.ndarray, shape: GridShape) -> Self:
        require_size("a hash grid", parameters, shape.fused_size)
        scales, resolutions, sizes = shape.fused_levels()
        strides = np.where(resolutions.astype(float) ** 3 <= sizes, resolutions, 0)
        return cls(parameters.reshape(-1, shape.features), scales, 0.5, strides, sizes)

    @classmethod
    def of_torch(cls, table: np.ndarray, shape: GridShape) -> Self:
        import torch  # Only its own float32 power is sure to round as it did in training.

        require_size("a hash grid", table, shape.width << shape.log2_size)
        scales = torch.floor(shape.base * shape.growth ** torch.arange(shape.levels)).float().numpy()
        sizes = np.full(shape.levels, 1 << shape.log2_size, np.int64)
        return cls(table.reshape(-1, shape.features), scales, 0.0, np.zeros_like(sizes), sizes)

    @property
    def width(self) -> int:
        return len(self.scales) * self.table.shape[1]

    def __call__(self, points: Rows) -> Rows:
        """The features of points in the unit cube."""
        features = np.empty((len(points), self.width), np.float32)
        # A tuple's length is known when compiling, so the loop over a level's features is unrolled.
        each = tuple(range(self.table.shape[1]))
        _look_up(
            self.table.ravel(), self.scales, np.float32(self.shift), self.strides, self.sizes, each, points, features
        )
        return features


@kernel
def _look_up(
    table: np.ndarray,
    scales: np.ndarray,
    shift: float,
    strides: np.ndarray,
    sizes: np.ndarray,
    each: tuple[int, ...],
    points: np.ndarray,
    features: np.ndarray,
) -> None:
    """Level by level, so that one level's table is in the cache at a time."""
    first, count, entries = 0, len(each), np.empty(8, np.uint64)
    for level in range(len(scales)):
        scale, stride, size = scales[level], strides[level], sizes[level]
        for row in range(len(points)):
            x, y, z = points[row, 0] * scale + shift, points[row, 1] * scale + shift, points[row, 2] * scale + shift
            i, j, k = int(x), int(y), int(z)
            x, y, z = x - np.float32(i), y - np.float32(j), z - np.float32(k)
            for corner in range(8):
                a, b, c = i + (corner & 1), j + (corner >> 1 & 1), k + (corner >> 2)
                if stride:
                    index = a + stride * (b + stride * c)
                    index = index if 0 <= index < size else index % size
                else:
                    index = (a ^ b * PRIME_Y ^ c * PRIME_Z) & (size - 1)
                entries[corner] = (first + index) * count
            for feature in range(count):
                offset = np.uint64(feature)
                near = _blend(table, entries, 0, offset, x, y)
                features[row, level * count + feature] = near + z * (_blend(table, entries, 4, offset, x, y) - near)
        first += size


@step
def _blend(table: np.ndarray, entries: np.ndarray, corner: int, offset: np.uint64, x: float, y: float) -> float:
    """Bilinear, over four corners."""
    a, b = table[entries[corner] + offset], table[entries[corner + 1] + offset]
    c, d = table[entries[corner + 2] + offset], table[entries[corner + 3] + offset]
    low = a + x * (b - a)
    return low + y * (c + x * (d - c) - low)
