"""Rays from photos, and the differentiable volume rendering of them (III-A)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from retri3d.camera import Camera, unit
from retri3d.captures.extent import Extent
from retri3d.captures.photo import Shot
from retri3d.scenes.fields.few_shot import SAMPLES, FewShotNerf
from retri3d.scenes.fields.few_shot_file import DENSITY_UNIT, ROWS_AT_ONCE, Space

CELLS = 80
MEMORY = 200
"""A cell is empty when no sample in it or beside it has had any density for this many steps."""
REFRESH_STEPS = 16
PROBED = 0.05
"""The share of samples in empty cells that are taken all the same, so that matter can return."""


def space_for(extent: Extent, cameras: Sequence[Camera]) -> Space:
    """The cube holds every sample of the cameras' rays, however a camera like them is turned about the centre."""
    x, y, z = extent.centre.tolist()
    space = Space((x, y, z), 1.0, extent.distance - extent.near, extent.far - extent.near)
    reaches = [
        np.linalg.norm(camera.position + distance * unit(camera.rays(corner)) - extent.centre)
        for camera in cameras
        for corner in ((0, 0), (camera.width, 0), (0, camera.height), (camera.width, camera.height))
        for distance in space.starts(camera.position) + np.array([0, space.length])
    ]
    return Space(space.centre, float(max(reaches)), space.before, space.length)


@dataclass(frozen=True)
class Rays:
    """In the network's frame."""

    starts: Tensor
    spans: Tensor
    """From the near end to the far end."""
    colors: Tensor
    """On black."""
    alphas: Tensor

    @classmethod
    def of(cls, shots: Sequence[Shot], space: Space, device: torch.device) -> Self:
        parts = []
        for shot in shots:
            origin, directions = shot.camera.position, unit(shot.camera.rays().reshape(-1, 3))
            alphas = np.ones((len(directions), 1)) if shot.alpha is None else shot.alpha.reshape(-1, 1)
            starts = space.inside(origin + space.starts(origin) * directions)
            spans = directions * space.length / space.radius
            parts.append(np.hstack([starts, spans, shot.rgb.reshape(-1, 3), alphas], dtype=np.float32))
        return cls(*torch.from_numpy(np.concatenate(parts)).to(device).split(3, dim=1))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.starts[rows], self.spans[rows], self.colors[rows], self.alphas[rows])

    def error(self, colors: Tensor, light: Tensor, behind: Tensor) -> Tensor:
        """The mean squared error of a rendering, when it and the photos are both laid on `behind`."""
        return (colors - self.colors + (light + self.alphas - 1) * behind).square().mean()


class EmptySpace(nn.Module):
    """Where the density's ReLU is shut, a sample adds neither colour nor gradient, so the network need not be asked."""

    last_dense: Tensor
    occupied: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("last_dense", torch.zeros((CELLS,) * 3))
        self.register_buffer("occupied", torch.ones((CELLS,) * 3, dtype=torch.bool))

    @staticmethod
    def cells_of(points: Tensor) -> tuple[Tensor, ...]:
        return ((points + 1) * (CELLS / 2)).long().clamp(0, CELLS - 1).unbind(-1)

    def note(self, dense: Tensor, step: int) -> None:
        self.last_dense[self.cells_of(dense)] = float(step)
        if step % REFRESH_STEPS == 0:
            self.occupied = _grown(self.recent(step))

    def recent(self, step: int) -> Tensor:
        return self.last_dense > step - MEMORY

    @torch.no_grad()
    def everywhere(self, network: FewShotNerf, table: Tensor | None, recent: Tensor) -> np.ndarray:
        """The cells that hold matter, those that no training ray crossed too."""
        along = (torch.arange(CELLS, device=self.occupied.device) + 0.5) * (2 / CELLS) - 1
        centres = torch.cartesian_prod(along, along, along)
        dense, within = recent.ravel().clone(), centres.norm(dim=1) < 1 + 2 / CELLS
        asked = (within & ~dense).nonzero()[:, 0]
        dense[asked] = torch.cat([network.density(centres[rows], table)[0] > 0 for rows in asked.split(ROWS_AT_ONCE)])
        return _grown(dense.view_as(self.occupied)).cpu().numpy()


def _grown(cells: Tensor) -> Tensor:
    for axis in range(3):
        padded = functional.pad(cells.movedim(axis, -1), (1, 1))
        cells = (padded[..., :-2] | padded[..., 1:-1] | padded[..., 2:]).movedim(-1, axis)
    return cells.contiguous()


def render_rays(
    network: FewShotNerf, table: Tensor | None, rays: Rays, empty: EmptySpace | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Colours on black, the light that passes, and the samples that had density. Training stratifies the samples."""
    shape, device = (len(rays), SAMPLES), rays.starts.device
    offsets = torch.rand(shape, device=device) if network.training else torch.full(shape, 0.5, device=device)
    shares = (torch.arange(SAMPLES, device=device) + offsets) / SAMPLES
    points = rays.starts[:, None] + shares[..., None] * rays.spans[:, None]
    wanted = points.abs().amax(dim=2) <= 1
    if empty:
        wanted &= empty.occupied[empty.cells_of(points)] | (torch.rand(shape, device=device) < PROBED)
    ray, sample = wanted.nonzero(as_tuple=True)
    densities, features = network.density(points[ray, sample], table)
    dense = densities > 0
    ray, sample = ray[dense], sample[dense]
    colors = network.color(features[dense], functional.normalize(rays.spans[ray]))
    lengths = shares.diff(dim=1, append=shares[:, -1:] + 1 / SAMPLES) * DENSITY_UNIT
    depths = torch.zeros_like(shares).index_put((ray, sample), densities[dense]) * lengths
    light = (-functional.pad(depths.cumsum(dim=1), (1, 0))).exp()
    weights = -light.diff(dim=1)[ray, sample, None]
    return torch.zeros_like(rays.colors).index_add(0, ray, weights * colors), light[:, -1:], points[ray, sample]
