"""The demo: write the scenes, index them, search them, and save the pictures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from retri3d.atomic import replacing
from retri3d.demo.scenes import SCENES, build_scene
from retri3d.errors import InputError, SceneError
from retri3d.library.hit import Hit
from retri3d.library.library import Library
from retri3d.library.report import Progress
from retri3d.scenes.splats.transform import transformed
from retri3d.scenes.splats.writing import write_ply

QUERIES = ("snowman", "Christmas tree", "house with a red roof", "lighthouse", "sailing boat", "mushrooms", "giraffe")
TILTS = (90, 0, 115, -90)
"""Degrees about X. As with real files, each has another way up."""
MARK = ".retri3d-demo"


def run_demo(folder: Path, model: str | None, on_progress: Callable[[Progress], None]) -> dict[str, Hit]:
    """The first hit of each query. The files' names say nothing of what they hold."""
    if folder.exists() and any(folder.iterdir()) and not (folder / MARK).exists():
        raise InputError(f"{folder} holds other files; name an empty or a new folder for the demo")
    (folder / "pictures").mkdir(parents=True, exist_ok=True)
    (folder / MARK).touch()
    for number, (name, tilt) in enumerate(zip(SCENES, TILTS, strict=True), start=1):
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_euler("x", tilt, degrees=True).as_matrix()
        with replacing(folder / "scenes" / f"scan-{number}.ply") as draft:
            write_ply(draft, transformed(build_scene(name), matrix))
    library = Library(folder / "library", model=model)
    if failed := library.add(folder / "scenes", on_progress=on_progress).failed:
        raise SceneError(min(failed.values()))
    hits = {query: library.search(query, k=1)[0] for query in QUERIES}
    for query, hit in hits.items():
        hit.picture().save(folder / "pictures" / f"{query.lower().replace(' ', '-')}.png")
    return hits
