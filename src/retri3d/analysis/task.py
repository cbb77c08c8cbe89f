"""One scene's analysis as plain data, which any worker on any machine can carry out."""

import time
from dataclasses import dataclass
from pathlib import Path

from retri3d.analysis.options import Options
from retri3d.analysis.result import Analysis
from retri3d.errors import ModelError, SceneError, StillChanging
from retri3d.scenes.sources import Source, local_source

SETTLING_SECONDS = 1.0
"""A file that cannot be read may be on its way: it is damaged only if it has been left alone for this long."""


@dataclass(frozen=True)
class Task:
    source: Source
    options: Options
    model: str
    fingerprint: str
    device: str
    peers: tuple[Path, ...] = ()
    digest: str | None = None
    """Of the content, if that has been read already."""
    unless: str | None = None
    """The digest of content that needs no analysis."""


Done = tuple[str, Analysis | None]
"""The content's digest, and its analysis."""


def carry_out(task: Task) -> Done:
    try:
        done = _analysed(task)
    except SceneError:
        time.sleep(min(max(task.source.modified + SETTLING_SECONDS - time.time(), 0), SETTLING_SECONDS))
        _require_unchanged(task.source)
        raise
    _require_unchanged(task.source)
    return done


def _analysed(task: Task) -> Done:
    from retri3d.analysis.run import analyse
    from retri3d.devices import use_device
    from retri3d.scenes.formats import scene_files
    from retri3d.scenes.identity import digest_of
    from retri3d.vision.models import find_model

    _require_unchanged(task.source)
    use_device(task.device)
    if (model := find_model(task.model)).fingerprint != task.fingerprint:
        raise ModelError(f"{task.model} is not the same model on every machine")
    with task.source.fetched() as path:
        digest = task.digest or digest_of(scene_files(path))
        return digest, None if digest == task.unless else analyse(path, model, task.options, task.peers)


def _require_unchanged(source: Source) -> None:
    """By size and date, which every machine that mounts a drive sees alike."""
    if not source.downloads:
        now = local_source(Path(source.key))
        if now.bytes != source.bytes or abs(now.modified - source.modified) > 1e-4:
            raise StillChanging(f"{source.key}: it is still being written")
