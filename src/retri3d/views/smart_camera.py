"""The Smart Camera Movement Module (the paper's 3.4, A.3 and A.4): turn, and perhaps move, toward clean pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, zoom

from retri3d.arrays import Float, Float32
from retri3d.camera import Camera, Direction
from retri3d.views.noise import NoiseModel
from retri3d.views.observer import Observer
from retri3d.views.random_views import reach

PROBES_A_VIEW = 4
"""Table 14: 80 small renderings for 20 views."""
MAP_SIDE = 28
"""Clean maps are enlarged to this, so that the camera can turn by less than a patch."""
BLUR = 0.12
"""Eq. 7's sigma, as a share of the map's side."""
SIMILAR = 0.9
"""A.4: views whose vectors have at least this cosine count as the same."""
STRIDE = 0.25
"""How far A.3's front and back renderings stand from the centre one, in units of `reach`."""

CleanMap = Float[np.ndarray, "h w"]


@dataclass(frozen=True)
class Step:
    """One probe, and where it sends the camera."""

    camera: Camera
    vector: Float32[np.ndarray, "d"]
    clean: CleanMap
    """Eq. 4."""
    window: tuple[int, int]
    """The top and left of the best window of the extended map."""
    promise: float
    """The mean of the extended map in that window."""


def extend(clean: CleanMap) -> Float[np.ndarray, "3*side 3*side"]:
    """Eq. 5-7: guess the clean score beyond the picture from its blurred edge, fading to 0 a picture away."""
    enlarged = zoom(clean, np.divide(MAP_SIDE, clean.shape), order=1, grid_mode=True, mode="nearest")
    padded = np.pad(gaussian_filter(enlarged, BLUR * MAP_SIDE, mode="nearest"), MAP_SIDE, mode="edge")
    decay = np.pad(np.ones(MAP_SIDE), MAP_SIDE, mode="linear_ramp")
    return padded * decay[:, None] * decay


def best_window(scores: Float[np.ndarray, "rows columns"], height: int, width: int) -> tuple[tuple[int, int], float]:
    """The top and left of the window with the greatest sum, and that sum, in time linear in the area."""
    totals = np.pad(scores.cumsum(axis=0, dtype=np.float64).cumsum(axis=1), ((1, 0), (1, 0)))
    sums = totals[height:, width:] - totals[:-height, width:] - totals[height:, :-width] + totals[:-height, :-width]
    top, left = np.unravel_index(sums.argmax(), sums.shape)
    return (int(top), int(left)), float(sums.max())


def judge(camera: Camera, vector: Float32[np.ndarray, "d"], clean: CleanMap) -> Step:
    window, total = best_window(extend(clean), MAP_SIDE, MAP_SIDE)
    return Step(camera, vector, clean, window, total / MAP_SIDE**2)


def turned(step: Step, up: Direction) -> Camera:
    """The camera, pointed at the centre of the best window."""
    top, left = np.array(step.window) / MAP_SIDE - 0.5
    camera = step.camera
    return Camera.looking(camera.position, camera.rays((left * camera.width, top * camera.height)), up)


def walk(
    observer: Observer, noise: NoiseModel, starts: Sequence[Camera], up: Direction, *, steps: int, move: bool
) -> list[list[Step]]:
    """The path from each start. With `move`, each step is the best of a centre, a front and a back rendering."""
    offsets = STRIDE * reach(observer.scene) * np.array([0, 1, -1] if move else [0])
    paths: list[list[Step]] = [[] for _ in starts]
    cameras = list(starts)
    for _ in range(steps):
        probes = [
            Camera.looking(camera.position + offset * camera.forward, camera.forward, up)
            for camera in cameras
            for offset in offsets
        ]
        glances = observer.glance(probes, noise.layer)
        with observer.clock.timing("noise analysis"):
            maps = noise.clean_score(np.stack([glance.activations for glance in glances]))
            judged = list(map(judge, probes, (glance.vector for glance in glances), maps))
        for index, path in enumerate(paths):
            path.append(max(judged[index * len(offsets) : (index + 1) * len(offsets)], key=lambda step: step.promise))
        cameras = [turned(path[-1], up) for path in paths]
    return paths


def cleanest_dissimilar(steps: Sequence[Step], count: int) -> list[Camera]:
    """A.4. Where too few are dissimilar, those least like the chosen ones make up the count."""
    ranked = sorted(steps, key=lambda step: -step.clean.mean())
    vectors = np.stack([step.vector for step in ranked])
    likeness = np.zeros(len(ranked))
    chosen = []
    for _ in range(min(count, len(ranked))):
        index = int((likeness < SIMILAR).argmax() if likeness.min() < SIMILAR else likeness.argmin())
        chosen.append(ranked[index].camera)
        likeness = np.maximum(likeness, vectors @ vectors[index])
        likeness[index] = np.inf
    return chosen
