"""Gaussians in one form, whatever file they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from retri3d.arrays import Bool, Float, Float32, Integer
from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count

C0 = 0.28209479177387814
"""The constant spherical harmonic: base colour = 0.5 + C0 * f_dc."""
COEFFICIENTS = (0, 3, 8, 15, 24)
"""Harmonics beyond the constant one, by degree."""
MAX_COEFFICIENTS = COEFFICIENTS[3]
"""Degree 4 is read and dropped."""
BLOCK = 1 << 15
"""Rows that a reader decodes at a time: few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Gaussians:
    means: Float[np.ndarray, "n 3"]
    """float64 where the file's are, since places on the globe need it."""
    quats: Float32[np.ndarray, "n 4"]
    """w, x, y, z; of any length but 0."""
    scales: Float32[np.ndarray, "n 3"]
    """Standard deviations."""
    opacities: Float32[np.ndarray, "n"]
    colors: Float32[np.ndarray, "n 3"]
    """Seen from every side; 0..1, give or take."""
    harmonics: Float32[np.ndarray, "n k 3"]
    """The view-dependent rest: k is 0, 3, 8 or 15."""

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, rows: slice | Bool[np.ndarray, "n"] | Integer[np.ndarray, "m"]) -> Self:
        return type(self)(*(column[rows] for column in self.columns()))

    def columns(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    def valid(self) -> Bool[np.ndarray, "n"]:
        """Judged after activation: a log scale of -inf or an opacity logit of +-inf is fine."""
        valid = np.einsum("ij,ij->i", self.quats, self.quats) > 0
        with np.errstate(invalid="ignore", over="ignore"):
            for column in self.columns():
                if not np.isfinite(column.sum()):
                    valid &= np.isfinite(column).reshape(len(self), -1).all(axis=1)
        return valid

    @classmethod
    def collect(cls, count: int, blocks: Iterable[Self]) -> Self:
        """Join blocks of one layout as they are decoded, so that a scene is in memory once."""
        columns: list[np.ndarray] = []
        filled = 0
        for block in blocks:
            checked_count(count, block.harmonics.shape[1])
            columns = columns or [np.empty((count, *part.shape[1:]), part.dtype) for part in block.columns()]
            for column, part in zip(columns, block.columns(), strict=True):
                column[filled : filled + len(block)] = part
            filled += len(block)
        if not filled:
            raise SceneError("holds no Gaussians")
        return cls(*columns)[:filled]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join parts that may differ in degree."""
        if len(parts) == 1:
            return parts[0]
        most = max((part.harmonics.shape[1] for part in parts), default=0)
        padded = (
            replace(part, harmonics=np.pad(part.harmonics, ((0, 0), (0, most - part.harmonics.shape[1]), (0, 0))))
            for part in parts
        )
        return cls.collect(sum(map(len, parts)), padded)


def no_harmonics(count: int) -> Float32[np.ndarray, "n 0 3"]:
    return np.empty((count, 0, 3), np.float32)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


def fraction(values: np.ndarray, most: int = 255) -> np.ndarray:
    """Whole numbers 0..most as float32 0..1."""
    return values.astype(np.float32) / np.float32(most)


def complete_quats(three: Float32[np.ndarray, "n 3"], omitted: Integer[np.ndarray, "n"]) -> Float32[np.ndarray, "n 4"]:
    """Unit quaternions from three components and the index of the fourth, which is positive."""
    a, b, c = three.T
    fourth = np.sqrt(np.maximum(0, 1 - a * a - b * b - c * c))
    columns = (
        np.where(omitted == 0, fourth, a),
        np.where(omitted == 1, fourth, np.where(omitted == 0, a, b)),
        np.where(omitted == 2, fourth, np.where(omitted == 3, c, b)),
        np.where(omitted == 3, fourth, c),
    )
    return np.stack(columns, axis=1)
