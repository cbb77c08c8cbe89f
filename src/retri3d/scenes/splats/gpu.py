"""Draw splats on an NVIDIA GPU with gsplat, where that is installed."""

import importlib.util
import sys
from typing import Any

import numpy as np

from retri3d.camera import Camera, Vector
from retri3d.devices import accelerator
from retri3d.scenes.scene import Color, Frame
from retri3d.scenes.splats.gaussians import C0, COEFFICIENTS, Gaussians
from retri3d.scenes.splats.rasteriser import composited


def gsplat_device() -> Any:
    """Only in a process that has PyTorch already: one picture is drawn sooner than it loads."""
    device = "torch" in sys.modules and importlib.util.find_spec("gsplat") and accelerator()
    return device if device and device.type == "cuda" else None


class GpuRasteriser:
    """Its depth is the mean along a ray, not the median, and its frames have no `blur`."""

    def __init__(
        self,
        gaussians: Gaussians,
        origin: Vector,
        device: Any,
        near: float,
        dilation: float,
        antialiased: bool,
        linear_light: bool,
    ) -> None:
        self._origin, self._device, self._linear_light = origin, device, linear_light
        coefficients = np.concatenate([(gaussians.colors[:, None] - 0.5) / C0, gaussians.harmonics], axis=1)
        columns = gaussians.means - origin, gaussians.quats, np.abs(gaussians.scales), gaussians.opacities, coefficients
        self._columns = [self._tensor(column) for column in columns]
        self._rules = {
            "near_plane": near,
            "eps2d": dilation,
            "sh_degree": COEFFICIENTS.index(gaussians.harmonics.shape[1]),
            "rasterize_mode": "antialiased" if antialiased else "classic",
        }

    def _tensor(self, values: Any) -> Any:
        import torch

        return torch.tensor(np.ascontiguousarray(values, np.float32), device=self._device)

    def render(self, camera: Camera, background: Color) -> Frame:
        from gsplat import rasterization

        view = np.eye(4)
        view[:3] = camera.rotation.T @ np.column_stack([np.eye(3), self._origin - camera.position])
        matrices = self._tensor([view]), self._tensor([camera.intrinsics])
        drawn, alpha, _ = rasterization(
            *self._columns, *matrices, camera.width, camera.height, render_mode="RGB+ED", **self._rules
        )
        planes, alpha = drawn[0].permute(2, 0, 1).cpu().numpy(), alpha[0, ..., 0].cpu().numpy()
        return Frame(composited(planes, 1 - alpha, background, self._linear_light), alpha, planes[3])
