"""PlayCanvas's SOG, versions 1 to 3: a manifest and lossless pictures, in a folder or a zip."""

import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count, inside, read_manifest, require_bytes
from retri3d.scenes.splats.gaussians import (
    C0,
    COEFFICIENTS,
    MAX_COEFFICIENTS,
    Gaussians,
    by_coordinate,
    complete_quats,
    fraction,
    no_harmonics,
    sigmoid,
)
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.sog_layout import MANIFEST, picture_names
from retri3d.threads import spread

ENTRIES_A_ROW = 64
"""Of the palette of harmonics."""
SPARE_PIXELS = 1 << 22
"""How far a picture may exceed twice the pixels that its Gaussians need."""
MAX_EXPANSION = 64
BYTES = np.arange(256, dtype=np.uint8)
Manifest = dict[str, Any]


def read_sog(path: Path) -> SplatScene:
    if path.is_dir():
        manifest, gaussians = decode_folder(path / MANIFEST)
    else:
        try:
            archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile:
            raise SceneError("truncated, or not a SOG file: the zip archive has no end; download it again") from None
        with archive:
            members = {PurePosixPath(name).name: name for name in archive.namelist()}
            if MANIFEST not in members:
                raise SceneError(f"not a SOG file: the archive holds no {MANIFEST}")
            manifest = read_manifest(archive.open(members[MANIFEST]))
            gaussians = _decode(manifest, lambda name: archive.open(members[PurePosixPath(name).name]))
    return SplatScene(gaussians, format="sog", antialiased=is_antialiased(manifest))


def is_antialiased(manifest: Manifest) -> bool:
    return manifest.get("model") == "antialiased"


def decode_folder(manifest_path: Path) -> tuple[Manifest, Gaussians]:
    manifest = read_manifest(manifest_path.open("rb"))
    return manifest, _decode(manifest, lambda name: inside(manifest_path.parent, name).open("rb"))


def _decode(manifest: Manifest, open_file: Callable[[str], IO[bytes]]) -> Gaussians:
    version = manifest.get("version", 1)
    if version not in (1, 2, 3):
        raise SceneError(f"SOG version {version} is not supported; versions 1 to 3 are")
    count = checked_count(manifest["means"]["shape"][0] if version == 1 else manifest["count"])
    palette_name = manifest["shN"]["files"][0] if "shN" in manifest else None

    with open_file(manifest["means"]["files"][0]) as stream:  # The positions' low bytes hardly compress.
        require_bytes(count, needed := (count - SPARE_PIXELS) // MAX_EXPANSION, len(stream.read(max(needed, 0))))

    def load(name: str) -> np.ndarray:
        with open_file(name) as stream, _picture(stream, name) as picture:
            pixels = picture.width * picture.height
            if pixels > 2 * count * (COEFFICIENTS[-1] if name == palette_name else 1) + SPARE_PIXELS:
                raise SceneError(f"its picture {name} is far too large for {count:,} Gaussians")
            if pixels < count and name != palette_name:
                raise SceneError(f"declares {count:,} Gaussians, but its picture {name} holds {pixels:,}")
            return np.asarray(picture if picture.mode == "RGBA" else picture.convert("RGBA"))

    names = picture_names(manifest)
    return Gaussians.decoded(count, _decoder(manifest, version, dict(zip(names, spread(load, names), strict=True))))


def _picture(stream: IO[bytes], name: str) -> Any:
    from PIL import Image

    try:
        return Image.open(stream, formats=("WEBP", "PNG"))
    except Image.DecompressionBombError:
        raise SceneError(f"its picture {name} is too large to be opened") from None


def _levels(group: Manifest, channels: int) -> np.ndarray:
    """What each byte stands for in each channel: [256, channels]."""
    if "codebook" in group:
        # Writers leave unused entries null.
        levels = np.array(group["codebook"], dtype=np.float32)[:, None]
    else:
        low, high = np.array(group["mins"], dtype=np.float32), np.array(group["maxs"], dtype=np.float32)
        levels = low + (high - low) * fraction(BYTES)[:, None]
    return np.broadcast_to(levels[:, :channels], (len(levels), channels))


def _look_up(levels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return np.moveaxis(np.array([levels[:, channel].take(pixels[..., channel]) for channel in range(3)]), 0, -1)


def _palette(group: Manifest, picture: np.ndarray) -> np.ndarray:
    """Each label's harmonics as [3, k], and after them zeros for every label beyond."""
    stored = COEFFICIENTS[group["bands"]] if "bands" in group else picture.shape[1] // ENTRIES_A_ROW
    if stored not in COEFFICIENTS[1:]:
        raise SceneError("damaged: its palette fits no degree of harmonics")
    entries = picture[:, : ENTRIES_A_ROW * stored].reshape(-1, stored, 4)[: group.get("count"), :MAX_COEFFICIENTS]
    return np.ascontiguousarray(np.pad(_look_up(_levels(group, 3), entries).swapaxes(1, 2), ((0, 1), (0, 0), (0, 0))))


def _quats(pixels: np.ndarray, version: int) -> np.ndarray:
    if version < 3:
        return complete_quats((fraction(pixels[:, :3]) * 2 - 1) * 0.5**0.5, pixels[:, 3] & 3)
    axes = (pixels[:, :3].astype(np.float32) - 128) / 127
    lengths = np.sqrt(np.einsum("ij,ij->i", axes, axes))[:, None]
    return np.hstack([np.cos(lengths * (np.pi / 2)), axes * np.sinc(lengths / 2) * (np.pi / 2)])


def _decoder(manifest: Manifest, version: int, pictures: dict[str, np.ndarray]) -> Callable[[slice], Gaussians]:
    low, high = np.array(manifest["means"]["mins"]), np.array(manifest["means"]["maxs"])
    squashed = low + (high - low) * np.linspace(0, 1, 1 << 16)[:, None]
    positions = (np.sign(squashed) * np.expm1(np.abs(squashed))).astype(np.float32, order="F")
    scales = np.asfortranarray(np.exp(_levels(manifest["scales"], 3)))
    colors = np.asfortranarray(0.5 + C0 * _levels(manifest["sh0"], 3))
    if version == 1:
        opacities = sigmoid(_levels(manifest["sh0"], 4)[:, 3])
    else:
        opacities = fraction(BYTES) if version == 2 else fraction(BYTES, 204) ** 2
    palette = _palette(manifest["shN"], pictures[manifest["shN"]["files"][0]]) if "shN" in manifest else None

    def decode(part: slice) -> Gaussians:
        rows = {name: picture.reshape(-1, 4)[part] for name, picture in pictures.items()}
        fine, coarse = (rows[name] for name in manifest["means"]["files"])
        quat, scale, color = (rows[manifest[group]["files"][0]] for group in ("quats", "scales", "sh0"))
        harmonics = no_harmonics(len(fine))
        if palette is not None:
            labels = rows[manifest["shN"]["files"][1]].view("<u4")[:, 0] & (0xFFFFFF if version == 3 else 0xFFFF)
            harmonics = palette.take(labels, axis=0, mode="clip").swapaxes(1, 2)
        return Gaussians(
            means=_look_up(positions, coarse.astype(np.uint16) << 8 | fine),
            quats=_quats(by_coordinate(quat), version),
            scales=_look_up(scales, scale),
            opacities=opacities.take(color[:, 3]),
            colors=_look_up(colors, color),
            harmonics=harmonics,
        )

    return decode
