"""Tell whether two scenes are the same, and whether one has changed."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from retri3d.errors import SceneError
from retri3d.scenes.formats import scene_files


def signature_of(scene: Path) -> str:
    """Quick to take, and different after any write. The change time also catches a copy that kept the old date."""
    states = [(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in scene_files(scene)]
    return hashlib.sha256(ascii(states).encode()).hexdigest()[:32]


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
