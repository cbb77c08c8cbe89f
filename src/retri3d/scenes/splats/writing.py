"""Write Gaussians as PLY or SPZ, in the forms that most viewers open."""

from itertools import chain
from pathlib import Path

import numpy as np
from isal import igzip

from retri3d.camera import unit
from retri3d.errors import InputError
from retri3d.scenes.splats.gaussians import C0, COEFFICIENTS, Gaussians, in_blocks, logit
from retri3d.scenes.splats.ply import CONSTANT_HARMONIC, POSITION, ROTATION, SCALE
from retri3d.scenes.splats.spz import ANTIALIASED, HEADER

ENDINGS = (".ply", ".spz")
WRITTEN_AT_ONCE = 1 << 18
USUAL_FRACTIONAL_BITS = 12
TOLERANCE = 0.25
"""A position may be rounded by this share of a typical Gaussian's longest deviation."""


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in ENDINGS:
        raise InputError(f"{path}: end the name in {' or '.join(ENDINGS)}")


def write_splats(path: Path, gaussians: Gaussians, antialiased: bool = False) -> None:
    require_writable(path)
    (write_ply if path.suffix.lower() == ".ply" else write_spz)(path, gaussians, antialiased)


def _tolerance(gaussians: Gaussians) -> float:
    return TOLERANCE * float(np.median(gaussians.scales.max(axis=1)))


def _needs_doubles(gaussians: Gaussians) -> bool:
    means = gaussians.means
    return means.itemsize == 8 and np.median(np.abs(means).max(axis=1)) * 2.0**-24 > _tolerance(gaussians)


def write_ply(path: Path, gaussians: Gaussians, antialiased: bool = False) -> None:
    """The standard binary layout. Positions are doubles only where floats would visibly move them."""
    rest = [f"f_rest_{index}" for index in range(3 * gaussians.harmonics.shape[1])]
    others, doubles = [*CONSTANT_HARMONIC, *rest, "opacity", *SCALE, *ROTATION], _needs_doubles(gaussians)
    kinds = dict.fromkeys(POSITION, "double" if doubles else "float") | dict.fromkeys(others, "float")
    properties = "".join(f"property {kind} {name}\n" for name, kind in kinds.items())
    mode = "comment SplatRenderMode: mip\n" * antialiased
    header = f"ply\nformat binary_little_endian 1.0\n{mode}element vertex {len(gaussians)}\n{properties}end_header\n"
    row = np.dtype([("mean", "<f8" if doubles else "<f4", 3), ("others", "<f4", len(others))])

    def encoded(part: Gaussians) -> np.ndarray:
        rows, log_scales = np.empty(len(part), row), np.log(np.maximum(part.scales, 1e-20))
        rows["others"][:, 3:-8] = part.harmonics.swapaxes(1, 2).reshape(len(part), len(rest))
        targets = *rows["mean"].T, *rows["others"].T[:3], *rows["others"].T[-8:]
        columns = *part.means.T, *(part.colors.T - 0.5) / C0, logit(part.opacities), *log_scales.T, *part.quats.T
        for target, column in zip(targets, columns, strict=True):
            target[:] = column
        return rows

    with path.open("wb") as stream:
        stream.write(header.encode())
        for first in range(0, len(gaussians), WRITTEN_AT_ONCE):
            batch = gaussians[first : first + WRITTEN_AT_ONCE]
            for rows in in_blocks(len(batch), lambda rows, batch=batch: encoded(batch[rows])):  # type: ignore[misc]
                stream.write(rows.view(np.uint8).data)


def write_spz(path: Path, gaussians: Gaussians, antialiased: bool = False) -> None:
    """Version 3. Positions have 24 bits, so the point is moved until the furthest fits and the finest shows."""
    furthest, fine = max(float(np.abs(gaussians.means).max()), 1e-6), max(_tolerance(gaussians), 1e-30)
    most, least = int(np.floor(np.log2((2**23 - 1) / furthest))), int(np.ceil(-np.log2(fine))) - 1
    if most < max(least, 0) or not 0 <= (np.log(fine / TOLERANCE) + 10) * 16 <= 255:
        raise InputError(
            f"SPZ cannot hold Gaussians of size {fine / TOLERANCE:.2g} that lie up to {furthest:.3g} from the origin; "
            "write a PLY"
        )
    bits = min(max(USUAL_FRACTIONAL_BITS, least + 2), most, 23)
    blocks = in_blocks(len(gaussians), lambda rows: _spz_arrays(gaussians[rows], bits))
    degree = COEFFICIENTS.index(gaussians.harmonics.shape[1])
    header = HEADER.pack(b"NGSP", 3, len(gaussians), degree, bits, ANTIALIASED * antialiased, 0)
    path.write_bytes(igzip.compress(b"".join([header, *chain(*zip(*blocks, strict=True))]), mtime=0))


def _spz_arrays(gaussians: Gaussians, bits: int) -> list[bytes]:
    arrays = (
        np.rint(gaussians.means * 2.0**bits).astype("<i4", order="C").view(np.uint8).reshape(-1, 4)[:, :3],
        _bytes(gaussians.opacities * 255),
        _bytes(((gaussians.colors - 0.5) * (0.15 / C0) + 0.5) * 255),
        _bytes((np.log(np.maximum(gaussians.scales, 1e-20)) + 10) * 16),
        _smallest_three(np.roll(unit(gaussians.quats), -1, axis=1)),
        _bytes(gaussians.harmonics * 128 + 128),
    )
    return [np.ascontiguousarray(array).tobytes() for array in arrays]


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _smallest_three(xyzw: np.ndarray) -> np.ndarray:
    largest = np.abs(xyzw).argmax(axis=1)[:, None]
    rest = (xyzw * np.sign(np.take_along_axis(xyzw, largest, 1)))[np.arange(4) != largest].reshape(-1, 3)
    fields = (rest < 0) * 512 + np.minimum(np.rint(np.abs(rest) * 2**0.5 * 511), 511).astype(np.int64)
    return (largest[:, 0] << 30 | fields @ (1 << 20, 1 << 10, 1)).astype("<u4")
