"""PlayCanvas's compressed PLY: four 32-bit words a Gaussian, scaled by the ranges of its chunk."""

from itertools import repeat

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count
from retri3d.scenes.splats.gaussians import BLOCK, Gaussians, complete_quats, fraction, no_harmonics
from retri3d.scenes.splats.ply_file import PlyFile, higher_harmonics, take

CHUNK = 256


def decode_compressed(ply: PlyFile) -> Gaussians:
    count = checked_count(ply.elements["vertex"].count)
    if ply.encoding == "ascii" or ply.elements["chunk"].count * CHUNK < count:
        raise SceneError(f"a compressed PLY must be binary and have a chunk for every {CHUNK} Gaussians")
    vertices = ply.blocks("vertex")
    harmonics = ply.blocks("sh") if "sh" in ply.elements else repeat(None, -(-count // BLOCK))
    chunks = np.concatenate(list(ply.blocks("chunk")))
    chunks_by_block = (chunks[first // CHUNK : (first + BLOCK) // CHUNK] for first in range(0, count, BLOCK))
    return Gaussians.collect(
        count, (_decode(*block) for block in zip(vertices, chunks_by_block, harmonics, strict=True))
    )


def _unpack(words: np.ndarray, widths: tuple[int, ...]) -> np.ndarray:
    """Bit fields, listed from high to low and ending at bit 0, as fractions."""
    shifts = [sum(widths[index + 1 :]) for index in range(len(widths))]
    masks = [(1 << width) - 1 for width in widths]
    return np.stack(
        [fraction((words >> shift) & mask, mask) for shift, mask in zip(shifts, masks, strict=True)], axis=1
    )


def _decode(rows: np.ndarray, chunks: np.ndarray, harmonic_rows: np.ndarray | None) -> Gaussians:
    def within_range(fractions: np.ndarray, *names: str) -> np.ndarray:
        low, high = (take(chunks, [f"{end}_{name}" for name in names]) for end in ("min", "max"))
        return low.repeat(CHUNK, axis=0)[: len(rows)] + (high - low).repeat(CHUNK, axis=0)[: len(rows)] * fractions

    means = within_range(_unpack(rows["packed_position"], (11, 10, 11)), "x", "y", "z")
    log_scales = within_range(_unpack(rows["packed_scale"], (11, 10, 11)), "scale_x", "scale_y", "scale_z")
    rotations = rows["packed_rotation"]
    quats = complete_quats((_unpack(rotations, (10, 10, 10)) - 0.5) * 2**0.5, rotations >> 30)
    rgba = _unpack(rows["packed_color"], (8, 8, 8, 8))
    colors = within_range(rgba[:, :3], "r", "g", "b") if "min_r" in (chunks.dtype.names or ()) else rgba[:, :3]
    harmonics = no_harmonics(len(rows))
    if harmonic_rows is not None:
        codes = higher_harmonics(harmonic_rows)
        harmonics = (codes + 0.5) / 32 - 4
        harmonics[codes == 0], harmonics[codes == 255] = -4, 4
    return Gaussians(means, quats, np.exp(log_scales), rgba[:, 3], colors, harmonics)
