"""Score a scene against its capture."""

import os
from collections.abc import Callable
from typing import Literal

from retri3d.captures.layouts import open_capture
from retri3d.captures.scoring import Scores, score_views
from retri3d.errors import InputError
from retri3d.scenes.formats import open_scene
from retri3d.scenes.scene import BLACK, WHITE, Scene, details_of


def score(
    scene: Scene | str | os.PathLike[str],
    capture: str | os.PathLike[str],
    *,
    size: int | None = None,
    every: int | None = None,
    background: Literal["white", "black"] | None = None,
    say: Callable[[str], None] = lambda text: None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Scores:
    """On every Nth test view or, with no test split, on the photos that a holdout of N left out."""
    if background not in ("white", "black", None) or (every is not None and every < 1):
        raise InputError("background must be 'white' or 'black', and every at least 1")
    opened = open_scene(scene) if isinstance(scene, str | os.PathLike) else scene
    details, photos = details_of(opened), open_capture(capture, say).scored(every)
    trained = {tuple(camera.position) for camera in details.cameras}
    if seen := sum(tuple(photo.camera.position) in trained for photo in photos):
        say(f"warning: the scene was trained on {seen} of these {len(photos)} photos; train it with --holdout")
    shade = {"white": WHITE, "black": BLACK, None: details.background}[background]
    return score_views(opened, photos, size, shade, progress)
