"""Niantic's SPZ: versions 1 to 3 (one gzip stream) and 4 (a zstd frame an array)."""

import io
import struct
from pathlib import Path
from typing import IO

import numpy as np
import zstandard
from isal import igzip

from retri3d.camera import as_direction
from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count, require_bytes
from retri3d.scenes.splats.gaussians import (
    C0,
    COEFFICIENTS,
    MAX_COEFFICIENTS,
    Gaussians,
    bit_fields,
    by_coordinate,
    complete_quats,
    fraction,
)
from retri3d.scenes.splats.scene import SplatScene
from retri3d.threads import spread

HEADER = struct.Struct("<4sIIBBBB")
MAX_EXPANSION = 1024
"""Niantic's bound on the bytes of positions that one byte of file can hold."""
MAX_EXTENSION_BYTES = 1 << 20
ANTIALIASED, HAS_EXTENSIONS = 1, 2
AXES_EXTENSION = 0xADBE0003
AXES = "LDB RDB LUB RUB LDF RDF LUF RUF LFD RFD LFU RFU LBD RBD LBU RBU"
"""Where +X, +Y and +Z point, for the codes from 1."""
IN_RUB = {"R": (1, 0, 0), "L": (-1, 0, 0), "U": (0, 1, 0), "D": (0, -1, 0), "B": (0, 0, 1), "F": (0, 0, -1)}


def read_spz(path: Path) -> SplatScene:
    gaussians, antialiased, axes = decode_spz(path.read_bytes())
    if axes is None:
        return SplatScene(gaussians, format="spz", antialiased=antialiased)
    scene = SplatScene(gaussians, format="spz", antialiased=antialiased, up_hint=as_direction(axes[1]))
    if np.linalg.det(axes) < 0:
        scene.details = scene.details.warned("its axes are left-handed, so its pictures are mirror images")
    return scene


def decode_spz(data: bytes) -> tuple[Gaussians, bool, np.ndarray | None]:
    """The Gaussians, whether they are antialiased, and the matrix from stored axes to right-up-back, if stated."""
    stream: IO[bytes] = io.BytesIO(data)
    if data.startswith(b"\x1f\x8b"):
        stream = igzip.open(stream)
    magic, version, count, degree, fractional_bits, flags, frames = HEADER.unpack(
        stream.read(HEADER.size).ljust(HEADER.size)
    )
    if magic != b"NGSP":
        raise SceneError("not an SPZ file: it does not start with 'NGSP'")
    if version not in (1, 2, 3, 4):
        raise SceneError(f"SPZ version {version} is not supported; versions 1 to 4 are")
    if degree >= len(COEFFICIENTS):
        raise SceneError(f"damaged: it declares harmonics of degree {degree}")
    require_bytes(checked_count(count, COEFFICIENTS[degree]), count * 9 // MAX_EXPANSION, len(data))

    widths = (6 if version == 1 else 9, 1, 3, 3, 3 if version < 3 else 4, 3 * COEFFICIENTS[degree])
    if version == 4:
        (table,) = struct.unpack_from("<I", data, HEADER.size)
        sizes = np.frombuffer(data, "<u8", 2 * frames, table)[::2].tolist()
        require_bytes(count, table + 16 * frames + sum(sizes), len(data))
        starts = np.cumsum([table + 16 * frames, *sizes]).tolist()
        bodies = [
            zstandard.ZstdDecompressor().stream_reader(memoryview(data)[start:]) for start in starts[: len(widths)]
        ]
        # The last array is the largest, so it starts first.
        arrays = spread(lambda at: _read_array(bodies[at], count, widths[at]), range(len(widths))[::-1])[::-1]
        extensions = data[32:table]
    else:
        arrays = [_read_array(stream, count, width) for width in widths]
        extensions = stream.read(MAX_EXTENSION_BYTES)  # Reaching the end also checks gzip's checksum.
    gaussians = Gaussians.decoded(
        count, lambda rows: _decode(*(array[rows] for array in arrays), fractional_bits=fractional_bits)
    )
    axes = _stated_axes(extensions) if flags & HAS_EXTENSIONS else None
    return gaussians, bool(flags & ANTIALIASED), axes


def _read_array(stream: IO[bytes], count: int, width: int) -> np.ndarray:
    data = stream.read(count * width)
    require_bytes(count, count * width, len(data))
    return np.frombuffer(data, np.uint8).reshape(count, width)


def _decode(*arrays: np.ndarray, fractional_bits: int) -> Gaussians:
    positions, alphas, colors, scales, rotations, rest = arrays
    count = len(positions)
    if positions.shape[1] == 6:
        means = positions.view("<f2").astype(np.float32)
    else:
        # Each number is read with the byte before it, which the shift drops.
        words = np.ndarray((count, 3), "<i4", b"\0" + positions.tobytes(), strides=(9, 3))
        means = (by_coordinate(words) >> 8).astype(np.float32) * np.float32(2.0**-fractional_bits)
    if rotations.shape[1] == 3:
        xyzw = complete_quats(fraction(by_coordinate(rotations)) * 2 - 1, np.full(count, 3))
    else:
        fields = bit_fields(rotations.view("<u4")[:, 0], (2, *(1, 9) * 3))
        xyzw = complete_quats(fraction(fields[:, 2::2] * (1 - 2 * fields[:, 1::2]), 511) * 0.5**0.5, fields[:, 0])
    codes = rest.reshape(count, rest.shape[1] // 3, 3)[:, :MAX_COEFFICIENTS]
    codes = np.stack([codes[..., channel] for channel in range(3)], axis=1).swapaxes(1, 2)
    return Gaussians(
        means=means,
        quats=np.roll(xyzw, 1, axis=1),
        scales=np.exp(by_coordinate(scales, np.float32) / 16 - 10),
        opacities=fraction(alphas[:, 0]),
        colors=0.5 + (fraction(by_coordinate(colors)) - 0.5) * (C0 / 0.15),
        harmonics=(codes ^ np.uint8(128)).view(np.int8) * np.float32(1 / 128),
    )


def _stated_axes(extensions: bytes) -> np.ndarray | None:
    offset = 0
    while offset + 12 <= len(extensions):
        kind, length, code = struct.unpack_from("<III", extensions, offset)
        if kind == AXES_EXTENSION and 1 <= code <= 16:
            return np.array([IN_RUB[letter] for letter in AXES.split()[code - 1]], dtype=np.float64).T
        offset += 8 + length
    return None
