"""The volume renderer: take a few samples along every ray, blend them, drop the rays that are finished, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from retri3d.arrays import Float32, Integer
from retri3d.lanes import kernel
from retri3d.scenes.fields.network import Rows
from retri3d.threads import blas_threads, spread

Result = TypeVar("Result")
Values = Float32[np.ndarray, "n"]
RAYS_A_JOB = 2048
DARK = 2e-3
"""A ray is finished when so little light passes."""
FAINT = 2e-4
"""A sample that weighs less is not worth its colour."""
SAMPLES_A_ROUND = 8
Intervals = tuple[Float32[np.ndarray, "rays samples"], Float32[np.ndarray, "rays samples"]]
"""The distance of each sample, and the length that it stands for: 0 once a ray has no more."""
Walk = Callable[[Integer[np.ndarray, "rays"]], Intervals]
"""Gives the next samples of the rays in these rows."""


class Field(Protocol):
    def density(self, points: Rows) -> tuple[Values, Rows]:
        """And the features from which `color` goes on."""

    def color(self, features: Rows, directions: Rows) -> Rows: ...


class Sampler(Protocol):
    def walk(self, origins: Rows, directions: Rows) -> Walk: ...


@dataclass(frozen=True)
class Traced:
    colors: Rows
    """On black."""
    light: Values
    """The share that passes."""
    depths: Float32[np.ndarray, "n 3"]
    """Where a quarter, half and three quarters of the light are absorbed, or as much as ever is."""


def in_jobs(count: int, size: int, work: Callable[[slice], Result]) -> list[Result]:
    """On every core, each with one thread of the matrix library."""
    with blas_threads(1):
        return spread(work, [slice(first, first + size) for first in range(0, count, size)])


def trace(field: Field, sampler: Sampler, origins: np.ndarray, directions: np.ndarray) -> Traced:
    """`directions` have length 1."""
    origins, directions = (np.ascontiguousarray(each, np.float32) for each in np.broadcast_arrays(origins, directions))
    count = len(origins)
    traced = Traced(np.zeros((count, 3), np.float32), np.ones(count, np.float32), np.zeros((count, 3), np.float32))

    def work(rays: slice) -> None:
        part = Traced(traced.colors[rays], traced.light[rays], traced.depths[rays])
        _trace(field, sampler.walk(origins[rays], directions[rays]), origins[rays], directions[rays], part)

    in_jobs(count, RAYS_A_JOB, work)
    return traced


def _trace(field: Field, walk: Walk, origins: Rows, directions: Rows, traced: Traced) -> None:
    alive = np.arange(len(origins))
    while len(alive):
        distances, lengths = walk(alive)
        taken = lengths > 0
        rays, distances = alive[np.nonzero(taken)[0]], distances[taken]
        densities, features = field.density(origins[rays] + distances[:, None] * directions[rays])
        weights = _absorb(rays, distances, lengths[taken], densities, traced.light, traced.depths)
        seen = np.flatnonzero(weights > FAINT)
        _add(traced.colors, rays[seen], weights[seen, None] * field.color(features[seen], directions[rays[seen]]))
        alive = alive[taken[:, -1:].any(axis=1) & (traced.light[alive] > DARK)]


@kernel
def _absorb(
    rays: np.ndarray,
    distances: np.ndarray,
    lengths: np.ndarray,
    densities: np.ndarray,
    light: np.ndarray,
    depths: np.ndarray,
) -> np.ndarray:
    """The weight of each sample. An endless one takes all the light that is left."""
    weights = np.empty(len(rays), np.float32)
    for sample, ray in enumerate(rays):
        opacity = 1.0 if lengths[sample] == np.inf else 1 - np.exp(-densities[sample] * lengths[sample])
        weights[sample] = light[ray] * opacity
        for quartile in range(3):
            if weights[sample] > FAINT and light[ray] > 0.75 - 0.25 * quartile:
                depths[ray, quartile] = distances[sample]
        light[ray] -= weights[sample]
    return weights


@kernel
def _add(totals: np.ndarray, rays: np.ndarray, colors: np.ndarray) -> None:
    for sample, ray in enumerate(rays):
        for channel in range(3):
            totals[ray, channel] += colors[sample, channel]
