"""Tell whether two scenes are the same."""

import hashlib
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np

from retri3d.camera import Camera
from retri3d.errors import SceneError
from retri3d.scenes.scene import Scene


def digest_of_object(scene: Scene) -> str:
    """A scene with no files is known by how it looks: from outside and from its middle, along each axis."""
    bounds = np.asarray(scene.bounds, np.float64)
    if bounds.shape != (2, 3) or not np.isfinite(bounds).all() or not (bounds[0] < bounds[1]).any():
        raise SceneError(f"its bounds must be a low and a high corner, not {bounds.tolist()}")
    digest = hashlib.sha256(bounds.tobytes())
    for forward, back in product((*np.eye(3), *-np.eye(3)), (0, np.linalg.norm(bounds[1] - bounds[0]))):
        camera = Camera.looking(bounds.mean(axis=0) - back * forward, forward, (1, 1, 1), size=64, fov=90)
        digest.update(scene.render(camera).picture().tobytes())
    return digest.hexdigest()


def digest_of(files: Iterable[Path]) -> str:
    """Of the content alone."""
    digest = hashlib.sha256()
    for file in files:
        try:
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        except OSError as error:
            raise SceneError(f"{file}: {error.strerror}") from error
    return digest.hexdigest()
