"""Where in a scene a match stands."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from retri3d.analysis.result import Regions
from retri3d.arrays import Bool, Float, Float32
from retri3d.camera import Camera, Vector

TEMPERATURE = 0.2
"""A region that scores better by this share of the match's score counts e times more in placing the thing."""
WITNESSES, NEAR, ALONE = 150, 0.1, 0.3
"""So many of the scene's best regions vouch for points within this share of the viewing distance. A point that none
vouches for counts as if this many did."""
HOT = 0.4
"""The thing reaches as far as the heat stays above this share of its peak."""
APART, BEHIND = 1.2, 3.0
"""Two matches are one thing if they lie within so many times either's width; within the second, if in line of sight."""
Mask = Bool[np.ndarray, "h w"]


@dataclass(frozen=True)
class Place:
    row: int
    """Of the region that matched."""
    mask: Mask
    """The thing, in that region's view."""
    position: Vector | None
    width: float
    """Of the thing, in scene units; 0 where the scene gives no depth."""


class Locator:
    """Places the matches of one query in one scene.

    The best region may be a large one, or hold only the thing's edge, or be bare background in which the model keeps
    what it knows of the whole picture. The thing is where good regions overlap, and other views agree.
    """

    def __init__(self, regions: Regions, scores: Float32[np.ndarray, "n"], camera_of: Callable[[int], Camera]) -> None:
        self._regions, self._camera_of = regions, cache(camera_of)
        self._scores = scores
        witnesses = np.argsort(-self._scores)[:WITNESSES]
        self._witnesses = witnesses[np.isfinite(regions.offsets[witnesses, 0])]

    def _points(self, rows: np.ndarray) -> Float[np.ndarray, "rows 3"]:
        positions = [self._camera_of(view).position for view in self._regions.views[rows].tolist()]
        return np.reshape(positions, (-1, 3)) + self._regions.offsets[rows]

    def _warmth(self, rows: np.ndarray, score: float) -> np.ndarray:
        return np.exp(np.minimum(self._scores[rows] - score, 0) / (TEMPERATURE * max(abs(score), 1e-3)))

    def _agreement(self, rows: np.ndarray, score: float) -> np.ndarray:
        """For regions of one view: how well other views match near each one's point, as a share of the best."""
        others = self._witnesses[self._regions.views[self._witnesses] != self._regions.views[rows[0]]]
        gaps = np.linalg.norm(self._points(rows)[:, None] - self._points(others), axis=2)
        reach = NEAR * np.linalg.norm(self._regions.offsets[rows], axis=1, keepdims=True)
        support = np.nan_to_num(np.exp(-((gaps / reach) ** 2)) @ self._warmth(others, score)) + ALONE
        return support / support.max()

    def locate(self, row: int) -> Place:
        regions, score = self._regions, float(self._scores[row])
        rows, camera = np.flatnonzero(regions.views == regions.views[row]), self._camera_of(int(regions.views[row]))
        masks, warmth = regions.masks(rows), self._warmth(rows, score) * self._agreement(rows, score)
        heat = np.tensordot(warmth / masks.sum(axis=(1, 2)) ** 0.5, masks, 1)
        mask, known = _hot_spot(heat, _grown(_grown(masks[rows == row][0]))), np.isfinite(regions.offsets[rows, 0])
        if not known.any():
            return Place(row, mask, None, 0.0)
        # Of the surface points that are stored for the view, the one most in the thing's midst.
        points, grid = self._points(rows[known]), np.array(mask.shape[::-1])
        x, y = np.minimum(camera.project(points)[0] / (camera.width, camera.height) * grid, grid - 1).astype(int).T
        weights = (heat * (mask + 1e-3))[y, x] ** 2 * warmth[known]
        distances = np.linalg.norm(points[:, None] - points, axis=2) @ weights
        position = points[np.where(mask[y, x] | ~mask[y, x].any(), distances, np.inf).argmin()]
        width = np.sqrt(mask.mean()) * camera.width / camera.fx * camera.project(position)[1]
        return Place(row, mask, position, float(width))

    def distinct(self, ranked: np.ndarray) -> Iterator[Place]:
        """Go through regions best first, and pass over those that show a thing that has been found already."""
        found: list[Place] = []
        claimed: dict[int, Mask] = {}
        for row in ranked.tolist():
            view, mask = int(self._regions.views[row]), self._regions.masks(slice(row, row + 1))[0]
            if view in claimed and (claimed[view] & _grown(mask)).any():
                continue
            place = self.locate(row)
            claimed[view] = claimed.get(view, place.mask) | place.mask
            if not any(self._holds(place, other) or self._holds(other, place) for other in found):
                found.append(place)
                yield place

    def _holds(self, place: Place, other: Place) -> bool:
        """Whether the other lies next to this one, or not far behind its mask."""
        if place.position is None or other.position is None:
            return False
        camera = self._camera_of(int(self._regions.views[place.row]))
        gap = np.linalg.norm(place.position - other.position)
        y, x = camera.project(other.position)[0][::-1] / (camera.height, camera.width) * place.mask.shape
        inside = 0 <= y < place.mask.shape[0] and 0 <= x < place.mask.shape[1] and _grown(place.mask)[int(y), int(x)]
        return bool(gap < (BEHIND if inside else APART) * place.width)


def _hot_spot(heat: Float[np.ndarray, "h w"], matched: Mask) -> Mask:
    """The hot cells that are connected to the hottest one of the match."""
    peak = (heat * matched).max()
    hot, spot = heat >= HOT * peak, matched & (heat == peak)
    while ((larger := _grown(spot) & hot) != spot).any():
        spot = larger
    return spot


def _grown(mask: Mask) -> Mask:
    for _ in range(2):
        wider = mask.copy()
        wider[1:] |= mask[:-1]
        wider[:-1] |= mask[1:]
        mask = wider.T
    return mask
