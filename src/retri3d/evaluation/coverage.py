"""How much of a scene some views cover (4.5 and A.7), on a grid over nerfacto's contracted space."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retri3d.arrays import Bool
from retri3d.camera import Camera, Vector
from retri3d.lanes import kernel, step
from retri3d.scenes.formats import open_scene
from retri3d.scenes.scene import Geometric, is_geometric, training_cameras
from retri3d.threads import spread
from retri3d.views.random_views import reach

SIDE = 64
RAYS_A_SIDE = 96
FAR = 1000.0
STEPS_A_VOXEL = 4
SOLID_SAMPLES = 100_000
Faces = Bool[np.ndarray, "side side side 6"]
"""Of each voxel: +x, +y, +z, -x, -y, -z. A ray covers the faces whose normals point its way."""


@step
def _voxel(x: float, y: float, z: float) -> tuple[int, int, int]:
    extent = max(abs(x), abs(y), abs(z), 1.0)
    shrink = (2 - 1 / extent) / extent * SIDE / 4
    return int(x * shrink + SIDE / 2), int(y * shrink + SIDE / 2), int(z * shrink + SIDE / 2)


@kernel
def trace(faces: np.ndarray, origins: np.ndarray, directions: np.ndarray, lengths: np.ndarray) -> None:
    """Mark what rays with unit directions pass through. Steps grow outward as the voxels do."""
    for ray in range(len(lengths)):
        travelled = 0.0
        while travelled <= min(lengths[ray], FAR):
            x = origins[ray, 0] + travelled * directions[ray, 0]
            y = origins[ray, 1] + travelled * directions[ray, 1]
            z = origins[ray, 2] + travelled * directions[ray, 2]
            i, j, k = _voxel(x, y, z)
            for axis in range(3):
                faces[i, j, k, axis] |= directions[ray, axis] > 0
                faces[i, j, k, axis + 3] |= directions[ray, axis] < 0
            travelled += max(abs(x), abs(y), abs(z), 1.0) * 4 / SIDE / STEPS_A_VOXEL


def no_faces() -> Faces:
    return np.zeros((SIDE, SIDE, SIDE, 6), bool)


@dataclass(frozen=True)
class Space:
    """A scene, scaled as nerfstudio scales it: its training cameras fill [-1, 1]^3."""

    scene: Geometric
    centre: Vector
    scale: float

    def solid(self) -> Faces:
        """The paper counts dense voxels as covered. Splats have no density, so here they are those with surface."""
        points = (self.scene.sample_surface(SOLID_SAMPLES, np.random.default_rng(0)).points - self.centre) / self.scale
        faces = no_faces()
        trace(faces, points, np.ones_like(points), np.zeros(len(points)))
        return faces | faces.any(axis=3, keepdims=True)

    def covered(self, cameras: Iterable[Camera]) -> Faces:
        faces, small = no_faces(), [camera.resized(RAYS_A_SIDE) for camera in cameras]

        def mark(camera: Camera, depth: np.ndarray) -> None:
            rays = camera.rays().reshape(-1, 3)
            stretch = np.linalg.norm(rays, axis=1)
            origins = np.tile((camera.position - self.centre) / self.scale, (len(rays), 1))
            trace(
                own := no_faces(),
                origins,
                rays / stretch[:, None],
                np.where(depth > 0, depth * stretch / self.scale, FAR),
            )
            faces[own] = True

        spread(
            lambda pair: mark(pair[0], np.ravel(np.asarray(pair[1].depth))),
            zip(small, self.scene.probe(small), strict=True),
        )
        return faces


def shares(covered: Faces, among: Faces) -> tuple[float, float]:
    """In per cent: of voxels, and of their faces."""
    voxels = among.any(axis=3)
    return 100 * float(covered.max(axis=3)[voxels].mean()), 100 * float(covered[among].mean())


def coverage(path: Path, training: Path | None, views: Mapping[str, Sequence[Camera]]) -> dict[str, dict[str, float]]:
    """Table 5's columns for each set of views. %Train needs training cameras, and a scene needs depth for any."""
    scene = open_scene(path)
    if not is_geometric(scene):
        return {}
    known = training_cameras(scene, training)
    positions = np.array([camera.position for camera in known]).reshape(-1, 3)
    if len(known) > 1 and (spread_out := float(np.abs(positions - positions.mean(axis=0)).max())):
        space = Space(scene, positions.mean(axis=0), spread_out)
    else:
        space = Space(scene, np.mean(scene.bounds, axis=0), reach(scene))
    solid, trained, results = space.solid(), space.covered(known), {}
    for name, cameras in views.items():
        covered = space.covered(cameras)
        figures = shares(covered | solid, ~no_faces()) + (shares(covered, trained) if known else ())
        results[name] = dict(zip(("%Grid", "%Grid oriented", "%Train", "%Train oriented"), figures, strict=False))
    return results
