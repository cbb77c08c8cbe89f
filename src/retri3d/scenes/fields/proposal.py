"""nerfacto's sampler: small density fields say where the samples of the next go."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from retri3d.lanes import kernel, step
from retri3d.scenes.fields.network import Rows
from retri3d.scenes.fields.volume import SAMPLES_A_ROUND, Intervals, Values, Walk

HISTOGRAM_PADDING = 0.01
RAYS_AT_ONCE = 64
"""So few that their samples stay in the processor's cache."""


@dataclass(frozen=True)
class ProposalSampler:
    densities: Sequence[Callable[[Rows], Values]]
    samples: Sequence[int]
    """For each of `densities`, and then for the field itself."""
    far: float
    uniform: bool
    """Whether the first bins are even in distance. If not, half are within 1 and the rest even in disparity."""
    endless: bool
    """Whether the last sample's colour is the background."""

    def walk(self, origins: Rows, directions: Rows) -> Walk:
        parts = (slice(first, first + RAYS_AT_ONCE) for first in range(0, len(origins), RAYS_AT_ONCE))
        distances, lengths = np.concatenate(
            [self._intervals(origins[part], directions[part]) for part in parts], axis=1
        )
        if self.endless:
            lengths[:, -1] = np.inf
        firsts = count(0, SAMPLES_A_ROUND)

        def advance(rays: np.ndarray) -> Intervals:
            columns = slice(first := next(firsts), first + SAMPLES_A_ROUND)
            return distances[rays, columns], lengths[rays, columns]

        return advance

    def _intervals(self, origins: Rows, directions: Rows) -> Intervals:
        end = self.far if self.uniform else self.far / 2 if self.far < 1 else 1 - 1 / (2 * self.far)
        edges = np.tile(np.linspace(0, end, self.samples[0] + 1), (len(origins), 1))
        for density, samples in zip(self.densities, self.samples[1:], strict=True):
            points, _, lengths = _samples(edges, self.uniform, origins, directions)
            edges = _resample(edges, density(points.reshape(-1, 3)).reshape(lengths.shape) * lengths, samples)
        return _samples(edges, self.uniform, origins, directions)[1:]


@step
def _distance(spacing: float, uniform: bool) -> float:
    return spacing if uniform else 2 * spacing if spacing < 0.5 else 1 / (2 - 2 * spacing)


@kernel
def _samples(edges: np.ndarray, uniform: bool, origins: np.ndarray, directions: np.ndarray) -> tuple:
    """The middle of each bin, its distance, and its length."""
    rays, bins = len(edges), edges.shape[1] - 1
    points = np.empty((rays, bins, 3), np.float32)
    distances, lengths = np.empty((rays, bins), np.float32), np.empty((rays, bins), np.float32)
    for ray in range(rays):
        start = _distance(edges[ray, 0], uniform)
        for sample in range(bins):
            end = _distance(edges[ray, sample + 1], uniform)
            distances[ray, sample], lengths[ray, sample] = (start + end) / 2, max(end - start, 1e-20)
            for axis in range(3):
                points[ray, sample, axis] = origins[ray, axis] + distances[ray, sample] * directions[ray, axis]
            start = end
    return points, distances, lengths


@kernel
def _resample(edges: np.ndarray, thicknesses: np.ndarray, bins: int) -> np.ndarray:
    """New edges, at even quantiles of the weights."""
    new_edges, totals = np.empty((len(edges), bins + 1)), np.zeros(edges.shape[1])
    for ray in range(len(edges)):
        light = 1.0
        for sample, thickness in enumerate(thicknesses[ray]):
            weight = light * (thickness if thickness < 1e-4 else 1 - np.exp(-thickness))
            totals[sample + 1] = totals[sample] + weight + HISTOGRAM_PADDING
            light -= weight
        old = 0
        for new in range(bins + 1):
            quantile = (new + 0.5) / (bins + 1) * totals[-1]
            while old < len(totals) - 2 and totals[old + 1] <= quantile:
                old += 1
            share = (quantile - totals[old]) / (totals[old + 1] - totals[old])
            new_edges[ray, new] = edges[ray, old] + share * (edges[ray, old + 1] - edges[ray, old])
    return new_edges
