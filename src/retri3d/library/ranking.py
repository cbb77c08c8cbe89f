"""Score one scene against query vectors (Eq. 10 and B.5)."""

from dataclasses import dataclass

import faiss
import numpy as np
from jaxtyping import Float32, Integer

from retri3d.analysis.result import Regions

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


class SceneIndex:
    """One scene's regions in FAISS, which scores the stored four-bit codes as they are."""

    def __init__(self, regions: Regions) -> None:
        self.regions = regions
        self._index = faiss.IndexScalarQuantizer(
            len(regions.steps), faiss.ScalarQuantizer.QT_4bit_uniform, faiss.METRIC_INNER_PRODUCT
        )
        # FAISS decodes a level as low + span * (level + 0.5) / 15, so with these it gives the level itself.
        faiss.copy_array_to_vector(np.array([-0.5, 15], np.float32), self._index.sq.trained)
        self._index.is_trained = True
        self._index.add_sa_codes(regions.codes)
        self._most_a_view = int(np.bincount(regions.views).max())

    def nearest(
        self, queries: Queries, count: int
    ) -> tuple[Float32[np.ndarray, "queries k"], Integer[np.ndarray, "queries k"]]:
        """The scores and the rows of the best regions, best first."""
        scores, rows = self._index.search(queries * self.regions.steps, min(count, len(self.regions)))
        return scores + (queries @ self.regions.lowest)[:, None], rows

    def match(self, queries: Queries, view_weights: tuple[float, ...] = VIEW_WEIGHTS) -> list[Match]:
        matches = []
        # This many regions are sure to come from enough different views.
        for scores, rows in zip(*self.nearest(queries, (len(view_weights) - 1) * self._most_a_view + 1), strict=True):
            firsts = np.sort(np.unique(self.regions.views[rows], return_index=True)[1])[: len(view_weights)]
            weights = np.array(view_weights[: len(firsts)], np.float32) / sum(view_weights[: len(firsts)])
            matches.append(Match(float(weights @ scores[firsts]), rows[firsts], weights))
        return matches


def combined(scores: Float32[np.ndarray, "... texts"]) -> Float32[np.ndarray, "..."]:
    """B.5 ranks by the product of exp(1 + score) over the texts. The mean gives the same order, on one text's scale."""
    return np.mean(scores, axis=-1)
