"""Analyse one scene: find its up, choose its views, and encode them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from retri3d.analysis.compaction import compact
from retri3d.analysis.options import PAPER_VIEWS, Options
from retri3d.analysis.result import Analysis, Facts
from retri3d.camera import Camera, Direction
from retri3d.clock import Clock
from retri3d.errors import SceneError
from retri3d.scenes.formats import open_scene
from retri3d.scenes.scene import Scene, details_of, is_geometric, training_cameras
from retri3d.threads import blas_threads
from retri3d.views import smart_camera
from retri3d.views.cover import cover_first, labels_of
from retri3d.views.noise import NoiseModel
from retri3d.views.noise_fitting import noise_for
from retri3d.views.observer import Observer
from retri3d.views.random_views import circling_cameras, random_cameras
from retri3d.views.survey.landmarks import Landmarks, find_landmarks
from retri3d.views.survey.plan import OBJECT_VIEWS, survey_cameras
from retri3d.views.up.finding import find_up, stated_up
from retri3d.vision.encoder import Model
from retri3d.vision.models import load_encoder
from retri3d.vision.vocabulary import load_vocabulary

FALLBACK_VIEWS = 24
"""For a survey of a scene that offers only RGB. A quarter circle it; the smart camera finds the rest."""


class Analyser:
    """The steps of one analysis, each done once, when it is first asked for."""

    def __init__(self, observer: Observer, model: Model, options: Options, peers: Sequence[Path] = ()) -> None:
        """`peers` are scenes to fit a noise model on, should the model have none."""
        self.observer, self.model, self.options, self._peers = observer, model, options, peers
        self._scene = observer.scene

    @cached_property
    def known_cameras(self) -> tuple[Camera, ...]:
        return training_cameras(self._scene, self.options.cameras)

    @cached_property
    def landmarks(self) -> Landmarks | None:
        rng = np.random.default_rng(self.options.seed)
        return find_landmarks(self._scene, rng) if is_geometric(self._scene) else None

    @cached_property
    def orientation(self) -> tuple[Direction, str]:
        """Up, and what it was found from."""
        if self.options.up:
            return self.options.up, "given"
        with self.observer.clock.timing("finding up"):
            stated = stated_up(self._scene, self.known_cameras)
            return stated or find_up(self.observer, self.model, self.landmarks, self.options.seed)

    @cached_property
    def noise(self) -> NoiseModel:
        return noise_for(self.model, self.options.noise, self._peers if len(self._peers) > 1 else [self._scene])

    def walk(self, count: int) -> list[list[smart_camera.Step]]:
        """The smart camera's path from each of `count` starts."""
        up, _ = self.orientation
        starts = random_cameras(self._scene, up, count, self.options.seed)
        move = self.options.strategy == "scmm-3d"
        return smart_camera.walk(self.observer, self.noise, starts, up, steps=smart_camera.PROBES_A_VIEW, move=move)

    def cameras(self) -> list[Camera]:
        strategy, count = self.options.strategy, self.options.views or PAPER_VIEWS
        if strategy == "training":
            if not self.known_cameras:
                raise SceneError("it has no training cameras; put NAME.json in a folder and pass --cameras FOLDER")
            return evenly(self.known_cameras, count)
        up, _ = self.orientation
        if strategy == "random":
            return random_cameras(self._scene, up, count, self.options.seed)
        if strategy == "survey":
            if is_geometric(self._scene) and self.landmarks:
                rng = np.random.default_rng(self.options.seed)
                return survey_cameras(
                    self._scene, self.landmarks, up, self.options.views, evenly(self.known_cameras, 64), rng
                )
            count = self.options.views or FALLBACK_VIEWS
            return circling_cameras(self._scene, up, count // 4) + self._smart_cameras(count - count // 4)
        return self._smart_cameras(count)

    def _smart_cameras(self, count: int) -> list[Camera]:
        return smart_camera.cleanest_dissimilar([step for path in self.walk(count) for step in path], count)

    def analysis(self) -> Analysis:
        clock, details, vocabulary = self.observer.clock, details_of(self._scene), load_vocabulary(self.model)
        with blas_threads(1):
            with clock.timing("choosing views"):
                cameras = self.cameras()
            sights = self.observer.look(cameras)
            with clock.timing("storing"):
                automatic = self.options.strategy == "survey" and self.options.views is None
                views, regions = compact(cover_first(sights, vocabulary), vocabulary if automatic else None)
            facts = Facts(
                details.format, details.gaussians, details.warnings, *self.orientation, labels_of(sights, vocabulary)
            )
        return Analysis(facts, views, regions, dict(clock.seconds))


def evenly(cameras: Sequence[Camera], count: int) -> list[Camera]:
    """At most `count`, spaced along the sequence, as the paper samples training views."""
    count = min(count, len(cameras))
    return [cameras[(2 * index + 1) * len(cameras) // (2 * count)] for index in range(count)]


def cover_camera(scene: Scene, model: Model, up: Direction | None) -> Camera:
    """The view that would stand for the scene in a library."""
    return analyse(scene, model, Options(views=OBJECT_VIEWS, up=up)).views[0].camera


def analyse(source: Path | Scene, model: Model, options: Options, peers: Sequence[Path] = ()) -> Analysis:
    clock = Clock()
    with clock.timing("reading"):
        scene = open_scene(source) if isinstance(source, Path) else source
    return Analyser(Observer(scene, load_encoder(model), clock), model, options, peers).analysis()
