"""Gaussians in one form, whatever file they came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self, TypeVar

import numpy as np

from retri3d.arrays import Bool, Float, Float32, Integer
from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count
from retri3d.threads import spread

C0 = 0.28209479177387814
"""The constant spherical harmonic: base colour = 0.5 + C0 * f_dc."""
COEFFICIENTS = (0, 3, 8, 15, 24)
"""Harmonics beyond the constant one, by degree."""
MAX_COEFFICIENTS = COEFFICIENTS[3]
"""Degree 4 is read and dropped."""
BLOCK = 1 << 16
"""Rows that a reader decodes at a time: few enough for the processor's cache, and enough that threads seldom wait."""

Result = TypeVar("Result")


@dataclass(frozen=True)
class Gaussians:
    """The arrays may lie in memory in any order. Readers keep each coordinate together, which NumPy is quickest on."""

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
        return np.concatenate(in_blocks(len(self), lambda rows: self[rows]._valid()) or [np.empty(0, bool)])

    def _valid(self) -> Bool[np.ndarray, "n"]:
        valid = np.einsum("ij,ij->i", self.quats, self.quats) > 0
        for column in self.columns():
            if not (finite := np.isfinite(column)).all():
                valid &= finite.reshape(len(self), -1).all(axis=1)
        return valid

    @classmethod
    def decoded(cls, count: int, decode: Callable[[slice], Self]) -> Self:
        """Decode blocks of rows on every core, straight into place, so that a scene is in memory once."""
        if not count:
            raise SceneError("holds no Gaussians")
        whole = cls._room(count, [decode(slice(0, 1))])
        in_blocks(count, lambda rows: whole[rows]._fill(decode(rows)))
        return whole

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join parts that may differ in degree."""
        if len(parts) == 1:
            return parts[0]
        if not parts:
            raise SceneError("holds no Gaussians")
        ends = np.cumsum([len(part) for part in parts]).tolist()
        whole = cls._room(ends[-1], parts)
        spread(lambda at: whole[ends[at] - len(parts[at]) : ends[at]]._fill(parts[at]), range(len(parts)))
        return whole

    @classmethod
    def _room(cls, count: int, like: Sequence[Self]) -> Self:
        coefficients = max(part.harmonics.shape[1] for part in like)
        checked_count(count, coefficients)
        doubles = any(part.means.itemsize == 8 for part in like)
        means, quats, scales, opacities, colors = np.split(np.empty((14, count), np.float32), [3, 7, 10, 11])
        means = np.empty_like(means, np.float64) if doubles else means
        harmonics = np.empty((count, 3, coefficients), np.float32).swapaxes(1, 2)  # As PLY and the rasteriser have it.
        return cls(means.T, quats.T, scales.T, opacities[0], colors.T, harmonics)

    def _fill(self, part: Self) -> None:
        for own, given in zip(self.columns()[:-1], part.columns(), strict=False):
            own[:] = given
        stored = part.harmonics.shape[1]
        self.harmonics[:, :stored], self.harmonics[:, stored:] = part.harmonics, 0


def in_blocks(count: int, work: Callable[[slice], Result]) -> list[Result]:
    """On every core. Values that overflow or are no numbers raise no warning: `valid` finds them."""

    def quietly(first: int) -> Result:
        with np.errstate(all="ignore"):
            return work(slice(first, min(first + BLOCK, count)))

    return spread(quietly, range(0, count, BLOCK))


def by_coordinate(rows: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """The same [n, k] array, with each of its columns together in memory."""
    return np.asarray(rows, dtype, order="F")


def no_harmonics(count: int) -> Float32[np.ndarray, "n 0 3"]:
    return np.empty((count, 0, 3), np.float32)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


def logit(shares: np.ndarray) -> np.ndarray:
    """Finite for 0 and 1 too."""
    shares = shares.clip(1e-6, 1 - 1e-6)
    return np.log(shares / (1 - shares))


def fraction(values: np.ndarray, most: int = 255) -> np.ndarray:
    """Whole numbers 0..most as float32 0..1."""
    return np.divide(values, np.float32(most), dtype=np.float32)


def bit_fields(words: np.ndarray, widths: Sequence[int]) -> Integer[np.ndarray, "n fields"]:
    """Of 32-bit words, listed from high to low and ending at bit 0."""
    sizes = np.array(widths, np.int32)[:, None]
    shifts = sum(widths) - sizes.cumsum(axis=0, dtype=np.int32)
    fields = words.astype(np.int32) >> shifts
    fields &= (1 << sizes) - 1
    return fields.T


def complete_quats(three: Float32[np.ndarray, "n 3"], omitted: Integer[np.ndarray, "n"]) -> Float32[np.ndarray, "n 4"]:
    """Unit quaternions from three components and the index of the fourth, which is positive."""
    quats = np.empty((4, len(three)), np.float32)
    a, b, c = quats[:3] = three.T
    quats[3] = np.sqrt(np.maximum(0, 1 - a * a - b * b - c * c))
    # The fourth is swapped toward its place, on the bits: `np.where` is slow on a random condition.
    bits = quats.view(np.int32)
    for place in (2, 1, 0):
        swap = (bits[place] ^ bits[place + 1]) * (omitted <= place)
        bits[place : place + 2] ^= swap
    return quats.T
