"""The survey's rounds: scatter cameras, breed from the best, and choose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from retri3d.camera import Camera, Direction
from retri3d.scenes.scene import Geometric
from retri3d.views.survey.landmarks import Landmarks
from retri3d.views.survey.probes import CLOSE, WIDE, Probe, run_probes
from retri3d.views.survey.proposals import FOV, Proposer
from retri3d.views.survey.selection import most_telling, shown

WIDE_VIEWS = 4
"""The first views take in as much as they can. One of them becomes the cover."""
PROBES_A_VIEW = 9
MAX_PROBES = 800
OBJECT_VIEWS, SURROUNDINGS_VIEWS, MOST_VIEWS = 8, 22, 72
"""For a thing alone; what surroundings that fill the picture add; and the most for a place of many parts."""
ENCLOSED = (0.12, 0.25)
"""Between these shares of its worth that are seen only from within, a thing comes to count as a place."""
STEEP, FROM_ABOVE = (25, 60), 0.7
"""Things are harder to recognise from above: between these degrees, a view's worth falls to this share."""
AT_A_GLANCE = 0.3
"""The share of an object's landmarks that one good view shows."""


class Survey:
    """The probes of one scene so far."""

    def __init__(self, scene: Geometric, landmarks: Landmarks, up: Direction | None, rng: np.random.Generator) -> None:
        self._scene, self._up = scene, up
        self._landmarks = landmarks
        self._worth = landmarks.worth(up)
        self._proposer = Proposer(scene, landmarks, up, rng)
        self.probes: list[Probe] = []

    def try_cameras(self, cameras: Sequence[Camera]) -> None:
        for probe in run_probes(self._scene, self._landmarks, cameras):
            dip = 0 if self._up is None else np.degrees(np.arcsin(np.clip(-probe.camera.forward @ self._up, -1, 1)))
            self.probes.append(replace(probe, clean=probe.clean * np.interp(dip, STEEP, (1, FROM_ABOVE))))

    def scatter(self, count: int) -> None:
        self.try_cameras(
            self._proposer.overviews(count // 4) + self._proposer.scattered(count - count // 4, self._worth)
        )

    def breed(self, count: int, parents: int, kind: int) -> None:
        """Vary the best cameras toward what they show worst, and scatter a few more toward what none shows."""
        good = [self.probes[index] for index in most_telling(self.probes, self._worth, parents, kind)]
        showings = shown(good, kind) + 1e-12
        best = showings.max(axis=0)
        trust = np.array([probe.clean for probe in good])[:, None] ** 2 + 1e-12
        wanted = self._worth * trust * showings / (best + 1e-9) / (best + np.quantile(best, 0.7))
        bred = self._proposer.nearby([probe.camera for probe in good], wanted, count - count // 4, closer=kind == CLOSE)
        self.try_cameras(bred + self._proposer.scattered(count // 4, self._worth / (best + 0.2 * best.mean())))

    def wide(self, count: int) -> list[int]:
        return most_telling(self.probes, self._worth, count, WIDE)

    def views_needed(self) -> int:
        """More where the scene surrounds the camera, and more the less of it that one view can show."""
        wide = [self.probes[index] for index in self.wide(WIDE_VIEWS)]
        surrounded = np.clip(2 * np.mean([probe.filled for probe in wide]) - 1, 0, 1)
        sights = np.array([probe.seen > 0.1 for probe in self.probes])
        within = np.array([probe.filled > 0.97 for probe in self.probes])
        # A closed room can look as clean from outside as a statue does.
        enclosed = np.interp(self._worth @ (sights[within].any(axis=0) > sights[~within].any(axis=0)), ENCLOSED, (0, 1))
        surrounded = max(surrounded, enclosed)
        at_best = max(self._worth @ (probe.seen > 0.2) for probe in wide)
        parts = max(AT_A_GLANCE / max(at_best, 1e-3), 1)
        return min(round((OBJECT_VIEWS + SURROUNDINGS_VIEWS * surrounded) * parts**0.75), MOST_VIEWS)

    def choose(self, count: int) -> list[Probe]:
        chosen = most_telling(self.probes, self._worth, count, CLOSE, first=self.wide(min(count, WIDE_VIEWS)))
        return [self.probes[index] for index in chosen]


def survey_cameras(
    scene: Geometric,
    landmarks: Landmarks,
    up: Direction,
    count: int | None,
    known: Sequence[Camera],
    rng: np.random.Generator,
) -> list[Camera]:
    """`count` cameras, or as many as the scene needs. `known` ones, such as those it was trained from, compete too."""
    survey = Survey(scene, landmarks, up, rng)
    survey.try_cameras([Camera.looking(camera.position, camera.forward, up, fov=FOV) for camera in known])
    survey.scatter(56)
    survey.breed(32, WIDE_VIEWS + 2, WIDE)
    count = count or survey.views_needed()
    budget = max(min(PROBES_A_VIEW * count, MAX_PROBES), 2 * count)
    rounds = int(np.clip(budget // 48, 1, 4))
    for _ in range(rounds):
        survey.breed(budget // rounds, min(count, MOST_VIEWS), CLOSE)
    if count > 2 * OBJECT_VIEWS:
        survey.breed(32, WIDE_VIEWS, WIDE)
    return [probe.framed(up) for probe in survey.choose(count)]


def scout(scene: Geometric, landmarks: Landmarks, rng: np.random.Generator) -> list[Probe]:
    """Probes from every side, rolled at random, for when up is not known."""
    survey = Survey(scene, landmarks, None, rng)
    survey.scatter(48)
    survey.breed(32, 8, WIDE)
    survey.breed(24, 8, WIDE)
    return survey.probes
