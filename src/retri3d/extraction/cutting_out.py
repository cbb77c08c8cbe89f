"""Find the thing, look at it closely, and write its Gaussians."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from retri3d.analysis.options import Options
from retri3d.analysis.result import Regions
from retri3d.analysis.run import analyse
from retri3d.atomic import replacing
from retri3d.camera import Camera, Direction
from retri3d.errors import InputError, SceneError
from retri3d.extraction.close_views import close_views
from retri3d.extraction.evidence import ABSENT, Evidence
from retri3d.extraction.segmenting import segment
from retri3d.extraction.task import Extracted, Extraction, Known
from retri3d.scenes.formats import open_scene, scene_files, scene_path
from retri3d.scenes.identity import digest_of
from retri3d.scenes.names import is_url, scene_key
from retri3d.scenes.splats.gaussians import Gaussians
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.transform import transformed
from retri3d.scenes.splats.writing import write_splats
from retri3d.scenes.srgb import to_srgb
from retri3d.threads import blas_threads
from retri3d.vision.models import load_encoder
from retri3d.vision.vocabulary import load_vocabulary

FIRST_VIEWS, VIEWS, LEAST_ROUNDS, MOST_ROUNDS, GROWTH = 3, 6, 3, 5, 1.2
"""Each round's views are framed on what the last one found. While that grows, they leave room for more, and go on."""
KNOWN = 0.5
"""Where close views match worse than this, the thing is known only by its surroundings: the next stand back."""
SHRINKING, WIDENING = 0.7, 1.6
"""The next radius is at least this share of the last; the second where a round cut nothing out, being too close."""
TARGETS = 600
NEAR, CLUMP, LEAST_RADIUS = 0.2, 0.08, 0.03
"""As shares of the distance from which the thing was found."""


def cut_out(task: Extraction) -> Extracted:
    scene = open_scene(task.scene)
    if not isinstance(scene, SplatScene):
        raise SceneError(f"{scene_key(task.scene)}: only splat scenes have Gaussians to extract")
    _, up, cameras, regions = _analysed(task, scene)
    with blas_threads(1):
        rows = thing_in(scene, _telling_views(cameras, regions, task), up, task)
    if not len(rows):
        raise InputError(f"nothing in {scene_key(task.scene)} looks like {task.text!r}; try other words")
    thing = scene.gaussians[rows]
    bounds = [thing.means.min(axis=0).tolist(), thing.means.max(axis=0).tolist()]
    if scene.linear_light:
        thing = replace(thing, colors=to_srgb(thing.colors.clip(0)).astype(np.float32))
    with replacing(task.output) as draft:
        write_splats(
            draft, stood_up(thing, up, task.output.suffix.lower()) if task.upright else thing, scene.antialiased
        )
    return Extracted(str(task.output), len(thing), bounds)


def _analysed(task: Extraction, scene: SplatScene) -> Known:
    """The library's views serve unless the file has changed since."""
    if task.known and not is_url(task.scene) and task.known[0] == digest_of(scene_files(scene_path(task.scene))):
        return task.known
    analysis = analyse(scene, task.model, Options())
    return "", analysis.facts.up, [view.camera for view in analysis.views], analysis.regions


def _telling_views(cameras: Sequence[Camera], regions: Regions, task: Extraction) -> list[Camera]:
    scores = regions.times(task.query[:, None])[:, 0]
    if task.near is not None:
        points = np.array([camera.position for camera in cameras])[regions.views] + regions.offsets
        gaps = np.linalg.norm(points - task.near, axis=1) / np.linalg.norm(regions.offsets, axis=1)
        scores = scores - np.nan_to_num(np.maximum(gaps - NEAR, 0), nan=1e3)
    return [cameras[view] for view in np.argsort(-np.maximum.reduceat(scores, regions.wholes))[:FIRST_VIEWS]]


def thing_in(scene: SplatScene, known: Sequence[Camera], up: Direction, task: Extraction) -> np.ndarray:
    """The rows of its Gaussians, or none. `known` views show it."""
    evidence = Evidence(scene, load_encoder(task.model), load_vocabulary(task.model), task.query)
    means, rng = scene.gaussians.means, np.random.default_rng(0)
    evidence.look(known)
    targets = _densest(
        means[_drawn((evidence.support / (evidence.weight + 1e-9)) ** 3 * evidence.weight**0.25, rng)],
        known[0],
        task.near,
    )
    seed, rows, radius, room = np.median(targets, axis=0), np.empty(0, int), 0.0, 1.0
    too_close, framed = False, 0
    for done in range(MOST_ROUNDS):
        centre, before = np.quantile(targets, [0.03, 0.97], axis=0).mean(axis=0), radius
        kept = WIDENING if too_close else SHRINKING
        least = max(LEAST_RADIUS * float(np.linalg.norm(centre - known[0].position)), kept * radius)
        radius = max(float(np.quantile(np.linalg.norm(targets - centre, axis=1), 0.97)), least)
        growing = done > 0 and radius > GROWTH * before
        if framed >= LEAST_ROUNDS and not growing:
            break
        radius *= GROWTH**growing
        cameras = close_views(scene, targets, centre, radius, up, known[0], VIEWS, room, rng)
        if evidence.look(cameras, centre, radius) < KNOWN:
            room = min(2 * room, 4)
        if len(found := segment(scene.gaussians, evidence.support, evidence.weight, seed, centre, radius, up)):
            rows, targets = found, means[found[_drawn(evidence.weight[found], rng)]].astype(np.float64)
        too_close = not len(found) and evidence.peak > ABSENT
        framed += not too_close
    return rows if evidence.peak > ABSENT else rows[:0]


def _drawn(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    chances = weights.astype(np.float64) + 1e-12
    return rng.choice(len(chances), TARGETS, p=chances / chances.sum())


def _densest(points: np.ndarray, camera: Camera, near: np.ndarray | None) -> np.ndarray:
    """The largest clump of points, or that at `near`."""
    gaps = cdist(points, points) / np.linalg.norm(points - camera.position, axis=1, keepdims=True)
    density = np.exp(-((gaps / CLUMP) ** 2)).sum(axis=1)
    if near is not None:
        density /= 1 + (np.linalg.norm(points - near, axis=1) / np.linalg.norm(near - camera.position) / NEAR) ** 4
    core = density.argmax()
    return points[(gaps[core] < 4 * CLUMP) & (density > 0.2 * density[core])].astype(np.float64)


def stood_up(thing: Gaussians, up: Direction, ending: str) -> Gaussians:
    """Centred over the origin, with its foot on it. Up is as importers expect: -Y in a PLY, +Y in an SPZ."""
    from scipy.spatial.transform import Rotation

    sign, matrix = (1 if ending == ".spz" else -1), np.eye(4)
    matrix[:3, :3] = Rotation.align_vectors([(0, sign, 0)], [up])[0].as_matrix()
    low, high = np.quantile(thing.means @ matrix[:3, :3].T, [0.005, 0.995], axis=0)
    matrix[:3, 3] = -(low + high) / 2
    matrix[1, 3] = -(low if sign > 0 else high)[1]
    return transformed(thing, matrix)
