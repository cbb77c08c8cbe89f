"""Analyse one scene with several numbers of views, rendering and encoding each view once."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from retri3d.analysis.options import Options
from retri3d.analysis.result import Analysis
from retri3d.analysis.run import Analyser
from retri3d.camera import Camera
from retri3d.clock import Clock
from retri3d.errors import SceneError
from retri3d.scenes.formats import open_scene
from retri3d.scenes.scene import Scene
from retri3d.views.observer import Observer, Sight
from retri3d.vision.encoder import Encoder, Glance, Model
from retri3d.vision.models import load_encoder


class ReusingObserver(Observer):
    """A view that comes from memory is charged the time that it first took, so the clock reads as in a fresh run."""

    def __init__(self, scene: Scene, encoder: Encoder) -> None:
        super().__init__(scene, encoder)
        self._memory: dict[str, tuple[Any, dict[str, float]]] = {}

    def glance(self, cameras: Sequence[Camera], layer: int) -> list[Glance]:
        return self._recall(f"glance {layer}", cameras, lambda new: Observer.glance(self, new, layer))

    def look(self, cameras: Sequence[Camera]) -> list[Sight]:
        return self._recall("look", cameras, super().look)

    def _recall(self, kind: str, cameras: Sequence[Camera], compute: Callable[[list[Camera]], list[Any]]) -> list[Any]:
        keys = [f"{kind} {camera.to_dict()}" for camera in cameras]
        for key in filter(self._memory.__contains__, keys):
            self.clock.charge(self._memory[key][1])
        if new := {key: camera for key, camera in zip(keys, cameras, strict=True) if key not in self._memory}:
            before = self.clock.seconds.copy()
            results = compute(list(new.values()))
            each = {stage: (seconds - before[stage]) / len(new) for stage, seconds in self.clock.seconds.items()}
            self._memory |= {key: (result, each) for key, result in zip(new, results, strict=True)}
        return [self._memory[key][0] for key in keys]


def analyse_each(path: Path, model: Model, variants: Sequence[Options], peers: Sequence[Path]) -> list[Analysis]:
    """The variants differ only in their number of views."""
    encoder, shared = load_encoder(model), Clock()
    with shared.timing("reading"):
        observer = ReusingObserver(open_scene(path), encoder)
    observer.clock, analyses = shared, []
    try:
        orientation = Analyser(observer, model, variants[0], peers).orientation
        for options in variants:
            observer.clock = Clock()
            observer.clock.charge(shared.seconds)
            analyser = Analyser(observer, model, options, peers)
            analyser.orientation = orientation
            analyses.append(analyser.analysis())
    except SceneError as error:
        raise SceneError(f"{path}: {error}") from error
    return analyses
