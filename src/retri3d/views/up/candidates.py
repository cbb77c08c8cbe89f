"""Directions that might be up, what the geometry says of each, and the views that would test it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from retri3d.arrays import Float
from retri3d.camera import Camera, Vector, directions_around, unit
from retri3d.scenes.scene import Scene, is_geometric
from retri3d.threads import spread
from retri3d.views.random_views import circling_cameras
from retri3d.views.survey.landmarks import Landmarks
from retri3d.views.survey.plan import scout
from retri3d.views.survey.probes import WIDE, Probe
from retri3d.views.survey.selection import most_telling, shown

VIEWS = 6
CUES = ("level", "plumb", "natural", "from above", "lit from above", "coarse above")
SHARPNESS = 25
"""A normal counts as along, or across, an axis within about 10 degrees."""
PEAKS, PEAKS_APART, SHAPES_APART, SAME = 3, 50, 25, 6
"""How many axes the normals propose; then, in degrees, how far apart those lie, how far from them an axis of the
overall shape must lie, and within what an axis is taken for one of the file's."""
EYE_LEVEL = (-10.0, 40.0)
"""Degrees above the horizon from which most photos are taken."""
Directions = Float[np.ndarray, "n 3"]


@dataclass(frozen=True)
class Candidate:
    up: Vector
    cues: Float[np.ndarray, "cues"]
    cameras: list[Camera]
    """Views that are upright and from a natural height, if this is up. The best come first."""


def candidates_of(scene: Scene, landmarks: Landmarks | None, rng: np.random.Generator) -> list[Candidate]:
    if not (is_geometric(scene) and landmarks):
        return [
            Candidate(up, np.zeros(len(CUES)), circling_cameras(scene, up, VIEWS)) for up in (*np.eye(3), *-np.eye(3))
        ]
    probes, axes = scout(scene, landmarks, rng), _axes(landmarks)
    return _judged(np.concatenate([axes, -axes]), landmarks, probes)


def _alignment(axes: Directions, landmarks: Landmarks) -> tuple[np.ndarray, np.ndarray]:
    """For each axis, the share of the surface that is level, and the share that is plumb."""
    surface = landmarks.surface
    lengths = np.linalg.norm(surface.normals, axis=1)
    weights = landmarks.flatness * _areas(landmarks.spacing), lengths**2 * _areas(surface.sizes)
    shares = np.concatenate([each / max(2 * each.sum(), 1e-9) for each in weights]).astype(np.float32)
    normals = np.concatenate([landmarks.normals, unit(surface.normals)]).astype(np.float32)

    def aligned(some: Directions) -> tuple[np.ndarray, np.ndarray]:
        across = np.exp(-SHARPNESS * (some.astype(np.float32) @ normals.T) ** 2)
        return (math.exp(-SHARPNESS) / across) @ shares, across @ shares

    level, plumb = np.hstack(spread(aligned, np.array_split(axes, len(axes) // 12 + 1)))
    return level, plumb


def _areas(sizes: np.ndarray) -> np.ndarray:
    return np.clip(sizes / np.median(sizes), 0.3, 2) ** 2


def _near(axes: Directions, axis: Vector, degrees: float) -> np.ndarray:
    return np.abs(axes @ axis) > np.cos(np.radians(degrees))


def _axes(landmarks: Landmarks) -> Directions:
    """Those that floors and walls agree on, the scene's thinnest and longest, and the file's Y and Z."""
    steps = np.arange(600) + 0.5
    grid = directions_around((0, 0, 1), steps * 0.382, steps / len(steps))
    level, plumb = _alignment(grid, landmarks)
    scores, axes = 3 * level + plumb, []
    for _ in range(PEAKS):
        axes.append(grid[scores.argmax()])
        scores[_near(grid, axes[-1], PEAKS_APART)] = -1
    offsets = landmarks.points - landmarks.centre
    offsets = offsets[np.linalg.norm(offsets, axis=1) < 1.5 * landmarks.radius]
    for axis in np.linalg.eigh(offsets.T @ offsets)[1].T[[0, 2]]:
        axes += [] if _near(np.array(axes), axis, SHAPES_APART).any() else [axis]
    for axis in np.eye(3)[1:]:
        axes = [*(other for other in axes if not _near(other, axis, SAME)), axis]
    return np.array(axes)


def _judged(ups: Directions, landmarks: Landmarks, probes: Sequence[Probe]) -> list[Candidate]:
    """Scenes are photographed, and so are clean, from the side and from above. Light comes from above too."""
    worth, backwards = landmarks.worth(None), -np.array([probe.camera.forward for probe in probes])
    showings = shown(probes, WIDE)
    merits = showings @ worth + 1e-12
    outward = landmarks.normals * np.sign(((showings.T @ backwards) * landmarks.normals).sum(axis=1, keepdims=True))
    brightness = _standard(landmarks.surface.colors.mean(axis=1)) * _areas(landmarks.spacing)
    coarseness = _standard(np.log(landmarks.surface.sizes))
    candidates = []
    for up, level, plumb in zip(ups, *_alignment(ups, landmarks), strict=True):
        rises = np.clip(backwards @ up, -1, 1)
        elevations = np.degrees(np.arcsin(rises))
        natural = np.exp(-(((elevations - np.clip(elevations, *EYE_LEVEL)) / 12) ** 2))
        cues = (
            np.log(level + 0.02),
            np.log(plumb + 0.02),
            np.log((merits * natural).max() / merits.max() + 0.02),
            np.average(rises, weights=merits**2),
            np.mean(brightness * (outward @ up)),
            np.mean(coarseness * _standard((landmarks.points @ up).argsort().argsort())),
        )
        weighted = [replace(probe, clean=probe.clean * share) for probe, share in zip(probes, natural, strict=True)]
        cameras = [probes[index].framed(up) for index in most_telling(weighted, worth, VIEWS, WIDE)]
        candidates.append(Candidate(up, np.array(cues), cameras))
    return candidates


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-4)
