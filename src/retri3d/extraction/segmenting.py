"""From evidence that is as coarse as the model's patches to a crisp thing: a minimum cut through the Gaussians."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, maximum_flow
from scipy.spatial import KDTree

from retri3d.camera import Direction, Vector, unit
from retri3d.scenes.splats.gaussians import Gaussians

REACH = 2.2
"""In radii: how far from the centre the thing may go."""
CELL = 1 / 22
NEIGHBOURS = 10
COHESION = 1.0
COLOR_GAP = 0.12
LARGEST = 0.6
"""In radii: a Gaussian that is larger is background or haze."""
DOUBT, UNSEEN = 0.4, 0.01
"""The belief at which a cell is as likely of the thing as not, and the cost of taking in a cell that no view shows."""
COLOR_SAY, COLOR_BINS = 0.3, 12
PLANES, SLAB, LEAST_PLANE, CLEAR = 4, 0.04, 0.08, 0.6
"""How many planes; their half thickness; their least share of the rest; and the share of the thing off them."""
STRAY = 0.07
"""No more of the thing's evidence lies beyond a floor or wall."""
OUTSIZED = 5.0
"""Times the size of the thing's typical Gaussian."""
UNITS = 1000


def segment(
    gaussians: Gaussians,
    support: np.ndarray,
    weight: np.ndarray,
    seed: Vector,
    centre: Vector,
    radius: float,
    up: Direction,
) -> np.ndarray:
    """The rows of the thing at `seed`."""
    offsets = ((gaussians.means - centre) / radius).astype(np.float32)
    rows = np.flatnonzero(
        (np.einsum("ij,ij->i", offsets, offsets) < REACH**2) & (gaussians.scales.max(axis=1) < LARGEST * radius)
    )
    if len(rows) <= NEIGHBOURS:
        return rows[:0]
    keys = np.floor(offsets[rows] / CELL).astype(np.int64) @ (1, 1 << 20, 1 << 40)
    _, cells = np.unique(keys, return_inverse=True)
    seen, supported = np.bincount(cells, weight[rows]), np.bincount(cells, support[rows])
    shares = weight[rows] + 1e-3 * gaussians.opacities[rows] + 1e-9
    sizes = gaussians.scales[rows].max(axis=1) / radius + 1e-6
    scale = _means(cells, np.log(sizes)[:, None], shares)[:, 0]
    points, colors = (_means(cells, values, shares) for values in (offsets[rows], gaussians.colors[rows].clip(0, 1)))
    if not seen.any() or len(seen) <= NEIGHBOURS:
        return rows[:0]
    trust, chance = seen / (seen + np.quantile(seen[seen > 0], 0.5)), supported / (seen + 1e-9)
    pull = _pull(chance, trust, points, colors, up)
    gaps, neighbours = (each[:, 1:] for each in KDTree(points).query(points, NEIGHBOURS + 1))
    reaches = np.maximum(2.5 * CELL, 1.5 * np.exp(np.minimum(scale[:, None], scale[neighbours])))
    unlike = np.linalg.norm(colors[:, None] - colors[neighbours], axis=2)
    bonds = COHESION * np.exp(-((gaps / reaches) ** 2)) * (0.1 + np.exp(-((unlike / COLOR_GAP) ** 2)))
    bonds /= 1 + (scale[:, None] - scale[neighbours]) ** 2
    inside = _cut(pull, neighbours, bonds)
    thing = _main_part(
        inside, neighbours, gaps / reaches, pull, np.linalg.norm(points - (seed - centre) / radius, axis=1)
    )[cells]
    return rows[thing & (sizes < np.maximum(OUTSIZED * np.median(sizes[thing]), 2 * CELL))] if thing.any() else rows[:0]


def _means(cells: np.ndarray, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return (
        np.column_stack([np.bincount(cells, column * shares) for column in values.T])
        / np.bincount(cells, shares)[:, None]
    )


def _pull(chance: np.ndarray, trust: np.ndarray, points: np.ndarray, colors: np.ndarray, up: Direction) -> np.ndarray:
    """How much each cell wants to be of the thing."""
    own, other = trust * chance**2, trust * (1 - chance) ** 2
    belief = (1 - COLOR_SAY) * chance + COLOR_SAY * _by_color(colors, own, other)
    return np.where(_backdrop(points, own, other, up), -1.0, 2 * trust * (belief - DOUBT) - UNSEEN)


def _by_color(colors: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Of what has each cell's colour, the share that is of the thing."""
    bins = tuple(np.minimum(colors * COLOR_BINS, COLOR_BINS - 1).astype(int).T)
    counts = np.zeros((2, *[COLOR_BINS] * 3))
    for count, weights in zip(counts, (own, other), strict=True):
        np.add.at(count, bins, weights)
    thing, rest = (gaussian_filter(count, 0.7)[bins] for count in counts)
    return (thing + 1e-3) / (thing + rest + 2e-3)


def _backdrop(points: np.ndarray, own: np.ndarray, other: np.ndarray, up: Direction) -> np.ndarray:
    """The cells on or beyond a floor or wall: a plane that is mostly not the thing, with the thing to one side.

    Seen between legs and spokes, such a plane gathers the thing's evidence.
    """
    rng, beyond = np.random.default_rng(0), np.zeros(len(points), bool)
    rest, thing = (
        points[rng.choice(len(points), 1500, p=(each + 1e-9) / (each + 1e-9).sum())] for each in (other, own)
    )
    a, b, c = rest.reshape(3, -1, 3)
    normals = unit(np.cross(b - a, c - a))
    normals *= np.where(np.einsum("ij,ij->i", thing.mean(axis=0) - a, normals) < 0, -1, 1)[:, None]
    offsets, tilt = np.einsum("ij,ij->i", a, normals), normals @ up
    heights, thing_heights = rest @ normals.T - offsets, thing @ normals.T - offsets
    fits = ((tilt > 0.95) | (np.abs(tilt) < 0.2)) & (np.mean(thing_heights > SLAB, axis=0) > CLEAR)
    fits &= np.mean(thing_heights < -SLAB, axis=0) < STRAY
    unexplained = np.ones(len(rest), bool)
    for _ in range(PLANES):
        shares = (np.abs(heights[unexplained]) < SLAB).sum(axis=0) * fits / len(rest)
        if shares[best := shares.argmax()] < LEAST_PLANE:
            break
        members = rest[np.abs(heights[:, best]) < SLAB]
        normal = np.linalg.eigh(np.cov(members.T))[1][:, 0]
        normal *= np.sign(normal @ normals[best])
        levels = (members - members.mean(axis=0)) @ normal
        beyond |= (points - members.mean(axis=0)) @ normal < np.clip(3 * levels.std(), CELL / 2, 1.5 * SLAB)
        unexplained &= heights[:, best] > SLAB
    return beyond


def _cut(pull: np.ndarray, neighbours: np.ndarray, bonds: np.ndarray) -> np.ndarray:
    count, each = len(pull), np.arange(len(pull))
    own, other = np.repeat(each, neighbours.shape[1]), neighbours.ravel()
    starts = np.concatenate([own, other, np.where(pull > 0, count, each)])
    ends = np.concatenate([other, own, np.where(pull > 0, each, count + 1)])
    capacities = (UNITS * np.concatenate([bonds.ravel() / 2, bonds.ravel() / 2, np.abs(pull)])).astype(np.int32)
    graph = coo_array((capacities, (starts.astype(np.int32), ends.astype(np.int32))), (count + 2,) * 2).tocsr()
    spare = graph - maximum_flow(graph, count, count + 1).flow
    return np.isin(each, breadth_first_order(spare > 0, count, return_predecessors=False))


def _main_part(
    inside: np.ndarray, neighbours: np.ndarray, gaps: np.ndarray, pull: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """The connected part that has the most support near the seed."""
    own, slot = np.nonzero(inside[:, None] & inside[neighbours] & (gaps < 1.6))
    _, parts = connected_components(
        coo_array((np.ones(len(own)), (own, neighbours[own, slot])), (len(inside),) * 2), directed=False
    )
    return inside & (parts == np.bincount(parts, inside * pull.clip(0) / (1 + distances**2) ** 2).argmax())
