"""Score one scene against query vectors (Eq. 10 and B.5)."""

from dataclasses import dataclass

import numpy as np

from retri3d.analysis.result import Regions
from retri3d.arrays import Float32, Integer

VIEW_WEIGHTS = (0.5, 0.3, 0.2)
"""A scene scores by the best region of each of its best views, so that one lucky glimpse counts less than a thing
seen from several sides. Eq. 10 is the special case of one view."""
BEST_VECTOR = (1.0,)
Queries = Float32[np.ndarray, "queries d"]


@dataclass(frozen=True)
class Match:
    score: float
    rows: Integer[np.ndarray, "views"]
    """The best region of each of the best views, best first."""
    weights: Float32[np.ndarray, "views"]
    scores: Float32[np.ndarray, "regions"]


def matches_in(regions: Regions, queries: Queries, view_weights: tuple[float, ...] = VIEW_WEIGHTS) -> list[Match]:
    starts = regions.wholes
    weights = np.array(view_weights[: len(starts)], np.float32)
    weights /= weights.sum()
    matches, ends = [], [*starts.tolist(), len(regions)]
    for scores in regions.times(queries.T).T:
        views = np.argsort(-np.maximum.reduceat(scores, starts), kind="stable")[: len(weights)].tolist()
        rows = np.array([ends[view] + scores[ends[view] : ends[view + 1]].argmax() for view in views])
        matches.append(Match(float(weights @ scores[rows]), rows, weights, scores))
    return matches


def combined(scores: Float32[np.ndarray, "... texts"]) -> Float32[np.ndarray, "..."]:
    """B.5 ranks by the product of exp(1 + score) over the texts. The mean gives the same order, on one text's scale."""
    return np.mean(scores, axis=-1)
