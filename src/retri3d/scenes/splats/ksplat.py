"""GaussianSplats3D's .ksplat, at its three levels of compression."""

import itertools
import struct
from pathlib import Path

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count, require_bytes
from retri3d.scenes.splats.gaussians import COEFFICIENTS, Gaussians, fraction, no_harmonics
from retri3d.scenes.splats.scene import SplatScene

FILE_HEADER_BYTES = 4096
SECTION_HEADER_BYTES = 1024
FILE_HEADER = struct.Struct("<BB2xI12xH14xff")
SECTION_HEADER = struct.Struct("<IIIIfH2xI4xIIH")
FIELD_TYPES = {0: ("<f4", "<f4", "<f4"), 1: ("<u2", "<f2", "<f2"), 2: ("<u2", "<f2", "u1")}
"""Of positions, of scales and rotations, and of harmonics, by level."""


def read_ksplat(path: Path) -> SplatScene:
    data = path.read_bytes()
    if len(data) < FILE_HEADER_BYTES:
        raise SceneError("truncated, or not a .ksplat file: it is shorter than a header")
    major, minor, sections, level, low, high = FILE_HEADER.unpack_from(data)
    if major != 0 or minor < 1 or level not in FIELD_TYPES:
        raise SceneError(f"not a known .ksplat file: version {major}.{minor}, compression level {level}")
    offset = FILE_HEADER_BYTES + sections * SECTION_HEADER_BYTES
    if offset > len(data):
        raise SceneError(f"truncated: it ends within the headers of its {sections:,} sections")
    parts = []
    for header in range(FILE_HEADER_BYTES, offset, SECTION_HEADER_BYTES):
        part, offset = _section(data, header, offset, level, (low or -1.5, high or 1.5))
        parts.append(part)
    return SplatScene(Gaussians.concatenate(parts), format="ksplat")


def _section(data: bytes, header: int, offset: int, level: int, span: tuple[float, float]) -> tuple[Gaussians, int]:
    """One section's Gaussians, and where the next section starts."""
    count, room, bucket_size, buckets, block_size, bucket_bytes, steps, full, partial, degree = (
        SECTION_HEADER.unpack_from(data, header)
    )
    position, shape, harmonic = FIELD_TYPES[level]
    fields = [("mean", position, 3), ("scale", shape, 3), ("quat", shape, 4), ("rgba", "u1", 4)]
    row = np.dtype([*fields, ("rest", harmonic, (3 * COEFFICIENTS[degree],))])
    start = offset + 4 * partial + buckets * bucket_bytes
    require_bytes(checked_count(count), start + count * row.itemsize, len(data))
    rows = np.frombuffer(data, row, count, start)

    means = rows["mean"].astype(np.float32)
    if level and count:
        lengths = np.frombuffer(data, "<u4", partial, offset)
        if full + partial > buckets or not bucket_bytes or full * bucket_size + int(lengths.sum()) < count:
            raise SceneError("damaged: its buckets do not hold its Gaussians")
        ends = np.cumsum(np.concatenate([np.full(full, bucket_size), lengths]))
        centres = np.frombuffer(data, "<f4", 3 * buckets, offset + 4 * partial).reshape(-1, 3)
        steps = steps or 32767
        means = centres[ends.searchsorted(np.arange(count), "right")] + (means - steps) * (block_size / (2 * steps))

    rest = span[0] + (span[1] - span[0]) * fraction(rows["rest"]) if level == 2 else rows["rest"].astype(np.float32)
    bands = [
        rest[:, 3 * first : 3 * last].reshape(count, 3, last - first).transpose(0, 2, 1)
        for first, last in itertools.pairwise(COEFFICIENTS[: min(degree, 3) + 1])
    ]
    harmonics = np.concatenate([no_harmonics(count), *bands], axis=1)
    rgba = fraction(rows["rgba"])
    quats, scales = rows["quat"].astype(np.float32), rows["scale"].astype(np.float32)
    return Gaussians(means, quats, scales, rgba[:, 3], rgba[:, :3], harmonics), start + room * row.itemsize
