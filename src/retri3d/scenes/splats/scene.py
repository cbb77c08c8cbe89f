"""A scene of Gaussians."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from retri3d.camera import Camera, Direction
from retri3d.errors import SceneError
from retri3d.scenes.scene import BLACK, Bounds, Color, Details, Frame, Surface
from retri3d.scenes.splats.gaussians import Gaussians
from retri3d.scenes.splats.transform import transformed
from retri3d.threads import spread

if TYPE_CHECKING:
    from retri3d.scenes.splats.gpu import GpuRasteriser
    from retri3d.scenes.splats.rasteriser import Rasteriser

STATISTICS_SAMPLE, GLANCE = 50_000, 1000
PROBE_GAUSSIANS = 120_000
"""Probes draw about this many, however large the scene."""
CLASSIC_DILATION, ANTIALIASED_DILATION = 0.3, 0.1
"""Added to each splat's variance, in square pixels."""
MAX_NEAR_PLANE = 0.01
"""gsplat's. It shrinks with scenes that are less than a unit across."""


class SplatScene:
    """Gaussians that can be rendered. Invalid ones are dropped, and counted in `details`."""

    def __init__(
        self,
        gaussians: Gaussians,
        *,
        format: str = "gaussians",
        antialiased: bool = False,
        dilation: float | None = None,
        linear_light: bool = False,
        up_hint: Direction | None = None,
        environment: Gaussians | None = None,
    ) -> None:
        """`environment` is drawn, but is no part of the content. `linear_light` colours become sRGB after blending."""
        shapes = [column.shape[1:] for column in gaussians.columns()]
        if shapes[:5] != [(3,), (4,), (3,), (), (3,)] or len({len(column) for column in gaussians.columns()}) > 1:
            raise SceneError("damaged: its Gaussians' attributes are of the wrong sizes")
        valid = gaussians.valid()
        self.gaussians = gaussians if valid.all() else gaussians[valid]
        invalid = len(gaussians) - len(self.gaussians)
        if not len(self.gaussians):
            raise SceneError(f"all of its {invalid:,} Gaussians are invalid" if invalid else "holds no Gaussians")
        self.antialiased = antialiased
        self.dilation = dilation or (ANTIALIASED_DILATION if antialiased else CLASSIC_DILATION)
        self.linear_light = linear_light
        self.environment = environment[environment.valid()] if environment else None
        warnings = [f"{invalid:,} invalid Gaussians were left out"] if invalid else []
        if len(self.gaussians) > GLANCE and _is_swollen(self.gaussians[:: len(self.gaussians) // GLANCE]):
            warnings.append("most Gaussians are nearly as large as the scene; its scales may be stored wrongly")
        self.details = Details(
            format, len(self.gaussians), invalid, up_hint, warnings=tuple(warnings), oversampling=2, thread_safe=True
        )

    def placed(self, matrix: np.ndarray) -> "SplatScene":
        """The same scene in another frame, with no hint of which way is up."""
        return SplatScene(
            transformed(self.gaussians, matrix),
            antialiased=self.antialiased,
            dilation=self.dilation,
            linear_light=self.linear_light,
            environment=self.environment and transformed(self.environment, matrix),
        )

    @cached_property
    def _sample(self) -> Gaussians:
        return self.gaussians[:: len(self.gaussians) // STATISTICS_SAMPLE + 1]

    @cached_property
    def bounds(self) -> Bounds:
        return _bounds(self._sample)

    @property
    def _diagonal(self) -> float:
        return float(np.linalg.norm(self.bounds[1] - self.bounds[0]))

    @property
    def drawn(self) -> Gaussians:
        return Gaussians.concatenate([self.gaussians, self.environment]) if self.environment else self.gaussians

    def _rasteriser(self, budget: int | None) -> "Rasteriser":
        from retri3d.scenes.splats.packing import pack
        from retri3d.scenes.splats.rasteriser import Rasteriser

        return Rasteriser(pack(self.drawn, self.bounds, budget), *self._rules)

    @property
    def _rules(self) -> tuple[float, float, bool, bool]:
        return MAX_NEAR_PLANE * min(1.0, self._diagonal), self.dilation, self.antialiased, self.linear_light

    @cached_property
    def _quickest(self) -> "Rasteriser | GpuRasteriser":
        from retri3d.scenes.splats.gpu import GpuRasteriser, gsplat_device

        device = gsplat_device()
        return GpuRasteriser(self.drawn, self.bounds.mean(axis=0), device, *self._rules) if device else self._whole

    @cached_property
    def _whole(self) -> "Rasteriser":
        return self._rasteriser(None)

    @cached_property
    def _thinned(self) -> "Rasteriser":
        return self._rasteriser(PROBE_GAUSSIANS) if len(self.gaussians) > PROBE_GAUSSIANS else self._whole

    def render(self, camera: Camera, background: Color = BLACK) -> Frame:
        return self._quickest.render(camera, background)

    def lifted(self, camera: Camera, maps: np.ndarray) -> np.ndarray:
        """For up to three maps [k, h, w]: each Gaussian's sum over the pixels, by the weights that blend it."""
        return self._whole.lifted(camera, maps)[:, : len(self.gaussians)]

    def probe(self, cameras: Sequence[Camera]) -> list[Frame]:
        rasteriser = self._thinned
        return spread(lambda camera: rasteriser.render(camera, BLACK), cameras)

    def sample_surface(self, count: int, rng: "np.random.Generator") -> Surface:
        from scipy.spatial.transform import Rotation

        weights = _weights(self._sample)
        chosen = self._sample[rng.choice(len(weights), count, p=weights / weights.sum())]
        thinnest, middle, longest = np.sort(np.abs(chosen.scales), axis=1).T
        axes = Rotation.from_quat(chosen.quats, scalar_first=True).as_matrix()
        normals = axes[np.arange(count), :, np.abs(chosen.scales).argmin(axis=1)]
        flatness = (middle - thinnest) / np.maximum(middle, 1e-30)
        sizes = np.maximum(np.sqrt(middle * longest), 1e-7 * self._diagonal)
        return Surface(
            chosen.means.astype(np.float64),
            (normals * flatness[:, None]).astype(np.float32),
            chosen.colors.clip(0, 1),
            sizes,
        )


def _bounds(gaussians: Gaussians) -> Bounds:
    """Holds the middle 90 % of the opacity along each axis."""
    means = gaussians.means.astype(np.float64)
    box = np.quantile(means, [0.05, 0.95], axis=0, weights=_weights(gaussians), method="inverted_cdf")
    margin = max(float(np.quantile(gaussians.scales.max(axis=1), 0.1)), 1e-12)
    return box + np.array([[-margin], [margin]])


def _is_swollen(gaussians: Gaussians) -> bool:
    return bool(np.median(gaussians.scales.max(axis=1)) > np.linalg.norm(np.ptp(_bounds(gaussians), axis=0)) / 4)


def _weights(gaussians: Gaussians) -> np.ndarray:
    return np.clip(gaussians.opacities.astype(np.float64), 1e-6, 1)
