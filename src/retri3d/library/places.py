"""Where in a scene a match stands."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32
from numpy.lib.stride_tricks import sliding_window_view

from retri3d.analysis.result import Regions
from retri3d.camera import Camera, Vector

TEMPERATURE = 0.012
"""A region that scores better by this much counts e times more in placing the thing."""
SAME_THING = 0.85
"""Regions that touch the best one, and reach this share of its score, are more of the same thing."""
APART = 1.2
"""Two matches are one thing if they lie within this many times the larger one's width."""


@dataclass(frozen=True)
class Place:
    row: int
    """Of the region that matched."""
    position: Vector | None
    width: float
    """Of the thing, in scene units; 0 where the scene gives no depth."""


def locate(regions: Regions, row: int, query: Float32[np.ndarray, "d"], camera: Camera) -> Place:
    """The best region may be a large one. The thing is where it and the other good regions of its view overlap."""
    rows = np.flatnonzero(regions.views == regions.views[row])
    masks = regions.masks(rows).reshape(len(rows), -1)
    scores, areas, matched = regions.vectors(rows) @ query, masks.sum(axis=1), masks[rows == row][0]
    heat = (np.exp((scores - scores.max()) / TEMPERATURE) / np.sqrt(areas)) @ masks
    merit = np.where(np.isfinite(regions.offsets[rows, 0]), masks @ (heat * matched) / areas, -1)
    if merit.max() <= 0:
        return Place(row, None, 0.0)
    offset = regions.offsets[rows[merit.argmax()]].astype(np.float64)
    alike, extent = masks[scores >= SAME_THING * scores[rows == row][0]], matched
    for _ in range(3):
        extent = extent | alike[(alike & _grown(extent.reshape(regions.grid)).ravel()).any(axis=1)].any(axis=0)
    width = np.sqrt(extent.mean()) * camera.width / camera.fx * (offset @ camera.forward)
    return Place(row, camera.position + offset, float(width))


def _grown(mask: np.ndarray) -> np.ndarray:
    return sliding_window_view(np.pad(mask, 1), (3, 3)).max(axis=(2, 3))


def distinct_places(
    regions: Regions, ranked: np.ndarray, query: Float32[np.ndarray, "d"], camera_of: Callable[[int], Camera]
) -> Iterator[Place]:
    """Go through regions best first, and pass over those that show a thing that has been found already."""
    found: list[Place] = []
    claimed: dict[int, np.ndarray] = {}
    for row in ranked.tolist():
        view, mask = int(regions.views[row]), regions.masks(slice(row, row + 1))[0]
        if view in claimed and (claimed[view] & _grown(mask)).any():
            continue
        claimed[view] = claimed.get(view, mask) | mask
        place = locate(regions, row, query, camera_of(view))
        if not any(_same(place, other) for other in found):
            found.append(place)
            yield place


def _same(one: Place, other: Place) -> bool:
    if one.position is None or other.position is None:
        return False
    return bool(np.linalg.norm(one.position - other.position) < APART * max(one.width, other.width))
