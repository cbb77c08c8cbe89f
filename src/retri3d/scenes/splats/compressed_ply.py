"""PlayCanvas's compressed PLY: four 32-bit words a Gaussian, scaled by the ranges of its chunk."""

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count
from retri3d.scenes.splats.gaussians import Gaussians, bit_fields, complete_quats, fraction, no_harmonics
from retri3d.scenes.splats.ply_file import PlyFile, higher_harmonics, take

CHUNK = 256


def decode_compressed(ply: PlyFile) -> Gaussians:
    count = checked_count(ply.elements["vertex"].count)
    if ply.encoding == "ascii" or ply.elements["chunk"].count * CHUNK < count:
        raise SceneError(f"a compressed PLY must be binary and have a chunk for every {CHUNK} Gaussians")
    vertices, harmonics = ply.rows("vertex"), ply.rows("sh") if "sh" in ply.elements else None
    if harmonics and ply.elements["sh"].count < count:
        raise SceneError("damaged: it has harmonics for only some of its Gaussians")
    chunks = ply.rows("chunk")(slice(0, -(-count // CHUNK)))

    def decode(rows: slice) -> Gaussians:
        own = chunks[rows.start // CHUNK : -(-rows.stop // CHUNK)]
        return _decode(vertices(rows), own, harmonics(rows) if harmonics else None)

    return Gaussians.decoded(count, decode)


def _harmonics(codes: np.ndarray) -> np.ndarray:
    """Each code stands for the middle of its step, but the first and the last for the ends of the range."""
    halves = 2 * codes.astype(np.int16) - 255
    halves += codes == 255
    halves -= codes == 0
    return halves * np.float32(1 / 64)


def _decode(rows: np.ndarray, chunks: np.ndarray, harmonic_rows: np.ndarray | None) -> Gaussians:
    def within_range(fields: np.ndarray, steps: tuple[int, ...], *names: str) -> np.ndarray:
        low, high = (take(chunks, [f"{end}_{name}" for name in names]).T[..., None] for end in ("min", "max"))
        values = np.zeros((3, len(chunks), CHUNK), np.float32)
        flat = values.reshape(3, -1)[:, : len(rows)]
        flat[:] = fields.T
        values *= (high - low) / np.array(steps, np.float32)[:, None, None]
        values += low
        return flat.T

    def triple(name: str, *axes: str) -> np.ndarray:
        return within_range(bit_fields(rows[name], (11, 10, 11)), (2047, 1023, 2047), *axes)

    means, log_scales = triple("packed_position", *"xyz"), triple("packed_scale", "scale_x", "scale_y", "scale_z")
    rotations, rgba = bit_fields(rows["packed_rotation"], (2, 10, 10, 10)), bit_fields(rows["packed_color"], (8,) * 4)
    quats = complete_quats((fraction(rotations[:, 1:], 1023) - 0.5) * 2**0.5, rotations[:, 0])
    ranged = "min_r" in (chunks.dtype.names or ())
    colors = within_range(rgba[:, :3], (255,) * 3, *"rgb") if ranged else fraction(rgba[:, :3])
    harmonics = no_harmonics(len(rows))
    if harmonic_rows is not None:
        harmonics = _harmonics(higher_harmonics(harmonic_rows))
    return Gaussians(means, quats, np.exp(log_scales), fraction(rgba[:, 3]), colors, harmonics)
