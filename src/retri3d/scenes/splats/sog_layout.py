"""Which files make up a SOG folder, plain or streamed. Finding scenes needs this and none of the decoding."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from retri3d.errors import SceneError
from retri3d.scenes.reading import inside, read_manifest

MANIFEST = "meta.json"
STREAMED_MANIFEST = "lod-meta.json"
GROUPS = ("means", "quats", "scales", "sh0", "shN")


def is_sog_folder(folder: Path) -> bool:
    """Many programs write a meta.json. Only the text is searched, so that a damaged one is still reported."""
    try:
        with (folder / MANIFEST).open("rb") as stream:
            start = stream.read(1 << 20)
    except OSError:
        return False
    return (b'"means"' in start and b"means_l" in start) or all(f'"{group}"'.encode() in start for group in GROUPS[:4])


def picture_names(manifest: dict[str, Any]) -> list[str]:
    return [name for group in GROUPS if group in manifest for name in manifest[group]["files"]]


def sog_files(manifest_path: Path) -> list[Path]:
    names = picture_names(read_manifest(manifest_path.open("rb")))
    return [manifest_path, *(inside(manifest_path.parent, name) for name in names)]


def finest_level(folder: Path, manifest: dict[str, Any]) -> tuple[int, dict[Path, list[slice]]]:
    """The finest level whose files are all there, and the rows that it takes from each."""
    if manifest.get("version", 1) != 1:
        raise SceneError(f"streamed SOG version {manifest['version']} is not supported; version 1 is")
    levels: dict[int, dict[str, list[slice]]] = defaultdict(lambda: defaultdict(list))
    nodes = [manifest["tree"]]
    while nodes:
        node = nodes.pop()
        nodes.extend(reversed(node.get("children") or ()))
        for level, part in (node.get("lods") or {}).items():
            rows = slice(part["offset"], part["offset"] + part["count"])
            levels[int(level)][manifest["filenames"][part["file"]]].append(rows)
    for level, parts in sorted(levels.items()):
        if all(inside(folder, name).is_file() for name in parts):
            return level, {inside(folder, name): rows for name, rows in parts.items()}
    raise SceneError(f"no level of detail is complete: files that {STREAMED_MANIFEST} names are missing")


def environment_of(folder: Path, manifest: dict[str, Any]) -> Path | None:
    name = manifest.get("environment")
    return inside(folder, name) if name and inside(folder, name).is_file() else None


def streamed_files(folder: Path) -> list[Path]:
    manifest = read_manifest((folder / STREAMED_MANIFEST).open("rb"))
    manifests = [*finest_level(folder, manifest)[1], environment_of(folder, manifest)]
    return [folder / STREAMED_MANIFEST, *(file for path in manifests if path for file in sog_files(path))]
