"""Streamed SOG: a tree of SOG folders in which every level of detail is a whole copy of the scene."""

from pathlib import Path

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count, read_manifest
from retri3d.scenes.splats.gaussians import Gaussians
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.sog import decode_folder, is_antialiased
from retri3d.scenes.splats.sog_layout import STREAMED_MANIFEST, environment_of, finest_level


def read_streamed_sog(folder: Path) -> SplatScene:
    manifest = read_manifest((folder / STREAMED_MANIFEST).open("rb"))
    _, files = finest_level(folder, manifest)
    checked_count(sum(rows.stop - rows.start for ranges in files.values() for rows in ranges))
    antialiased = is_antialiased(manifest)
    parts = []
    for path, ranges in files.items():
        part_manifest, part = decode_folder(path)
        antialiased |= is_antialiased(part_manifest)
        used = np.zeros(len(part), dtype=bool)
        for rows in ranges:
            if rows.stop > len(part):
                raise SceneError(
                    f"its tree names {rows.stop:,} Gaussians in {path.parent.name}, which has {len(part):,}"
                )
            used[rows] = True
        parts.append(part if used.all() else part[used])
    environment = environment_of(folder, manifest)
    return SplatScene(
        Gaussians.concatenate(parts),
        format="streamed-sog",
        antialiased=antialiased,
        environment=decode_folder(environment)[1] if environment else None,
    )
