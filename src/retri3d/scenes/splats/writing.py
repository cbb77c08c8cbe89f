"""Write Gaussians as PLY or SPZ, in the forms that most viewers open."""

import gzip
from pathlib import Path

import numpy as np

from retri3d.camera import unit
from retri3d.errors import InputError
from retri3d.scenes.splats.gaussians import C0, COEFFICIENTS, Gaussians
from retri3d.scenes.splats.ply import CONSTANT_HARMONIC, POSITION, ROTATION, SCALE
from retri3d.scenes.splats.spz import ANTIALIASED, HEADER

ENDINGS = (".ply", ".spz")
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
    return gaussians.means.itemsize == 8 and np.median(np.abs(gaussians.means).max(axis=1)) * 2.0**-24 > _tolerance(
        gaussians
    )


def write_ply(path: Path, gaussians: Gaussians, antialiased: bool = False) -> None:
    """The standard binary layout. Positions are doubles only where floats would visibly move them."""
    rest = gaussians.harmonics.transpose(0, 2, 1).reshape(len(gaussians), -1)
    opacities = np.clip(gaussians.opacities[:, None], 1e-6, 1 - 1e-6)
    groups = {
        POSITION: gaussians.means,
        CONSTANT_HARMONIC: (gaussians.colors - 0.5) / C0,
        tuple(f"f_rest_{index}" for index in range(rest.shape[1])): rest,
        ("opacity",): np.log(opacities / (1 - opacities)),
        SCALE: np.log(np.maximum(gaussians.scales, 1e-20)),
        ROTATION: gaussians.quats,
    }
    doubles = _needs_doubles(gaussians)
    kinds = {name: "double" if names is POSITION and doubles else "float" for names in groups for name in names}
    properties = "".join(f"property {kind} {name}\n" for name, kind in kinds.items())
    mode = "comment SplatRenderMode: mip\n" * antialiased
    header = f"ply\nformat binary_little_endian 1.0\n{mode}element vertex {len(gaussians)}\n{properties}end_header\n"
    means, *others = groups.values()
    parts = np.ascontiguousarray(means, "<f8" if doubles else "<f4"), np.hstack(others, dtype="<f4")
    with path.open("wb") as stream:
        stream.write(header.encode())
        np.hstack([np.ascontiguousarray(part).view("<u4") for part in parts]).tofile(stream)


def write_spz(path: Path, gaussians: Gaussians, antialiased: bool = False) -> None:
    """Version 3. Positions have 24 bits, so the point is moved until the furthest fits and the finest shows."""
    furthest, fine = max(float(np.abs(gaussians.means).max()), 1e-6), max(_tolerance(gaussians), 1e-30)
    most, least = int(np.floor(np.log2((2**23 - 1) / furthest))), int(np.ceil(-np.log2(fine))) - 1
    logs = (np.log(np.maximum(gaussians.scales, 1e-20)) + 10) * 16
    if most < max(least, 0) or not 0 <= np.median(logs.max(axis=1)) <= 255:
        raise InputError(
            f"SPZ cannot hold Gaussians of size {fine / TOLERANCE:.2g} that lie up to {furthest:.3g} from the origin; "
            "write a PLY"
        )
    bits = min(max(USUAL_FRACTIONAL_BITS, least + 2), most, 23)
    arrays = (
        np.rint(gaussians.means * 2.0**bits).astype("<i4", order="C").view(np.uint8).reshape(-1, 4)[:, :3],
        _bytes(gaussians.opacities * 255),
        _bytes(((gaussians.colors - 0.5) * (0.15 / C0) + 0.5) * 255),
        _bytes(logs),
        _smallest_three(np.roll(unit(gaussians.quats), -1, axis=1)),
        _bytes(gaussians.harmonics * 128 + 128),
    )
    degree = COEFFICIENTS.index(gaussians.harmonics.shape[1])
    header = HEADER.pack(b"NGSP", 3, len(gaussians), degree, bits, ANTIALIASED * antialiased, 0)
    path.write_bytes(gzip.compress(header + b"".join(array.tobytes() for array in arrays), 1, mtime=0))


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _smallest_three(xyzw: np.ndarray) -> np.ndarray:
    largest = np.abs(xyzw).argmax(axis=1)[:, None]
    rest = (xyzw * np.sign(np.take_along_axis(xyzw, largest, 1)))[np.arange(4) != largest].reshape(-1, 3)
    fields = (rest < 0) * 512 + np.minimum(np.rint(np.abs(rest) * 2**0.5 * 511), 511).astype(np.int64)
    return (largest[:, 0] << 30 | fields @ (1 << 20, 1 << 10, 1)).astype("<u4")
