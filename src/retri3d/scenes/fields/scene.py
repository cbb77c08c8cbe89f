"""A scene that is a radiance field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retri3d.camera import Camera, Vector, unit
from retri3d.errors import SceneError
from retri3d.scenes.fields.volume import Field, Sampler, Traced, trace
from retri3d.scenes.scene import BLACK, Bounds, Color, Details, Frame, Surface
from retri3d.scenes.splats.gaussians import Gaussians, no_harmonics
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.srgb import to_linear, to_srgb

BAKING_RAYS = 100_000
NEIGHBOURS = 4
LONELY = 2.0
"""A point with no near neighbours is taken for a thin part, and is at most this many times the usual size."""
UNSEEN = 0.03
"""Matter within this of the background's colour is the background."""
FUZZ = 0.1
"""A point is at least this share as wide as the stretch in which its ray was absorbed, so floaters stay soft."""
DENSE = 2.0
"""A point fades where that stretch is more than so many times its width: its ray met only haze."""
BURIED, SKY = 0.05, 50.0
"""In radii: a ray that ends sooner began inside a thing, and one that ends later met nothing."""


@dataclass(frozen=True)
class Stage:
    """Where a field was photographed."""

    centre: Vector
    radius: float
    from_outside: bool
    """Whether the cameras stood around this ball. If not, they stood within it."""


class FieldScene:
    """Views come from the field. Probes come from a stand-in of small splats, which is far quicker."""

    def __init__(
        self,
        field: Field,
        sampler: Callable[[], Sampler],
        stage: Stage,
        details: Details,
        *,
        linear_light: bool = False,
    ) -> None:
        """`sampler` is called when the first ray is traced."""
        self.field, self.details = field, details
        self._make_sampler, self._stage, self._linear_light = sampler, stage, linear_light

    @cached_property
    def _sampler(self) -> Sampler:
        return self._make_sampler()

    def trace(self, origins: np.ndarray, directions: np.ndarray) -> Traced:
        return trace(self.field, self._sampler, origins, directions)

    def render(self, camera: Camera, background: Color = BLACK) -> Frame:
        rays, shape = camera.rays().reshape(-1, 3), (camera.height, camera.width)
        stretch = np.linalg.norm(rays, axis=1)
        traced = self.trace(camera.position, rays / stretch[:, None])
        rgb = traced.colors + np.outer(
            traced.light, list(map(to_linear, background)) if self._linear_light else background
        )
        rgb = (to_srgb(rgb) if self._linear_light else rgb).clip(0, 1).astype(np.float32)
        depth = (traced.depths[:, 1] / stretch).astype(np.float32)
        return Frame(rgb.reshape(*shape, 3), 1 - traced.light.reshape(shape), depth.reshape(shape))

    @property
    def bounds(self) -> Bounds:
        return self._stage.centre + np.outer([-1, 1], [self._stage.radius / 3**0.5] * 3)

    def probe(self, cameras: Sequence[Camera]) -> list[Frame]:
        return self._stand_in.probe(cameras)

    def sample_surface(self, count: int, rng: np.random.Generator) -> Surface:
        return self._stand_in.sample_surface(count, rng)

    @cached_property
    def _stand_in(self) -> SplatScene:
        """A splat where each of many random rays ends."""
        from scipy.spatial import KDTree

        origins, directions = self._baking_rays(np.random.default_rng(0))
        traced, radius = self.trace(origins, directions), self._stage.radius
        first, middle, last = traced.depths.T
        solid = traced.light < 0.5
        if self.details.background != BLACK:
            solid &= np.abs(traced.colors - np.outer(1 - traced.light, self.details.background)).max(axis=1) > UNSEEN
        near = solid & (middle > BURIED * radius) & (middle < SKY * radius)
        hit = np.flatnonzero(near if near.mean() > 0.01 else solid)  # A poor field may be all fog or all sky.
        if len(hit) <= NEIGHBOURS:
            raise SceneError("the field is empty: its training may have failed")
        points = origins[hit] + middle[hit, None] * directions[hit]
        spacing = KDTree(points).query(points, [NEIGHBOURS + 1])[0][:, 0]
        sizes = 0.5 * np.minimum(
            spacing, LONELY * np.median(spacing) * np.maximum(middle[hit] / np.median(middle[hit]), 1)
        )
        thickness = (last - first)[hit]
        sizes = np.clip(FUZZ * thickness, sizes, 2 * sizes).astype(np.float32)
        opacities = np.minimum(DENSE * sizes / np.maximum(thickness, 1e-12), 0.9)
        colors = traced.colors[hit] / (1 - traced.light[hit, None])
        quats, scales = np.tile(np.array([1, 0, 0, 0], np.float32), (len(hit), 1)), np.repeat(sizes[:, None], 3, axis=1)
        gaussians = Gaussians(points, quats, scales, opacities, colors, no_harmonics(len(hit)))
        return SplatScene(gaussians, linear_light=self._linear_light)

    def _baking_rays(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if cameras := self.details.cameras:
            each = [
                (camera, rng.random((BAKING_RAYS // len(cameras) + 1, 2)) * (camera.width, camera.height))
                for camera in cameras
            ]
            origins = np.concatenate([np.tile(camera.position, (len(pixels), 1)) for camera, pixels in each])
            return origins, unit(np.concatenate([camera.rays(pixels) for camera, pixels in each]))
        stage, sides = self._stage, unit(rng.normal(size=(BAKING_RAYS, 3)))
        if stage.from_outside:
            # Photographers stay above the ground, and what lies under a thing was never seen.
            up = np.array(self.details.up or self.details.up_hint or (0, 0, 0))
            origins = 2 * (sides - 2 * np.minimum(sides @ up, 0)[:, None] * up)
        else:
            origins = sides * rng.uniform(0.2, 1, (BAKING_RAYS, 1))
        return stage.centre + stage.radius * origins, unit(rng.normal(0, 0.35, origins.shape) - origins)
