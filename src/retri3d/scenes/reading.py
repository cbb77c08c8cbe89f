"""Checks that every reader makes before it trusts what a file declares."""

import json
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from retri3d.errors import SceneError
from retri3d.limits import MAX_DECODED_BYTES, MAX_GAUSSIANS, MAX_MANIFEST_BYTES


def checked_count(count: int, coefficients: int = 0) -> int:
    if not 0 <= count <= MAX_GAUSSIANS:
        raise SceneError(f"declares {count:,} Gaussians; the limit is {MAX_GAUSSIANS:,}")
    if (size := count * 4 * (14 + 3 * coefficients)) > MAX_DECODED_BYTES:
        raise SceneError(
            f"its {count:,} Gaussians would take {size >> 30} GB; the limit is {MAX_DECODED_BYTES >> 30} GB"
        )
    return count


def require_bytes(count: int, needed: int, present: int) -> None:
    if needed > present:
        raise SceneError(
            f"truncated: its {count:,} Gaussians need {needed:,} bytes, but {max(present, 0):,} are there; "
            "copy or download it again"
        )


def read_manifest(stream: IO[bytes]) -> dict[str, Any]:
    """Parse and close a JSON file."""
    with stream:
        text = stream.read(MAX_MANIFEST_BYTES + 1)
    if len(text) > MAX_MANIFEST_BYTES:
        raise SceneError(f"its JSON is larger than the limit of {MAX_MANIFEST_BYTES >> 20} MB")
    manifest = json.loads(text)
    if not isinstance(manifest, dict):
        raise SceneError("its JSON is not an object")
    return manifest


def inside(folder: Path, name: str) -> Path:
    """The file that a manifest names, which must not lie outside the manifest's folder."""
    named = PureWindowsPath(name)  # Knows both kinds of separator.
    if named.anchor or ".." in named.parts:
        raise SceneError(f"names {name!r}, which is outside its folder")
    return folder.joinpath(*named.parts)
