"""Precision at k (B.1), for single queries and for several at once (B.5)."""

import math
import random
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import binomtest

from retri3d.analysis.result import Regions
from retri3d.arrays import Float
from retri3d.evaluation.tables import CAPTION, Query
from retri3d.library.confidence import is_confident
from retri3d.library.ranking import BEST_VECTOR, Match, combined, matches_in
from retri3d.vision.vocabulary import Vocabulary

CUTOFFS = (1, 5, 10)
GROUP_SIZES = (1, 2, 5)
GROUPS_A_SCENE = 20
Scores = Float[np.ndarray, "queries scenes"]


def rank_of(scores: Float[np.ndarray, "scenes"], right: Sequence[bool]) -> int:
    """Of the best right answer, from 1. A tie counts against it."""
    is_right = np.array(right)
    return 1 + int((scores[~is_right] >= scores[is_right].max()).sum())


def precision(ranks: Sequence[int]) -> dict[str, Any]:
    """In per cent, each with its 95 % Wilson interval."""
    tests = {k: binomtest(sum(rank <= k for rank in ranks), len(ranks)) for k in CUTOFFS}
    return {"queries": len(ranks)} | {
        f"P@{k}": {
            "value": 100 * test.statistic,
            "interval": [100 * end for end in test.proportion_ci(method="wilson")],
        }
        for k, test in tests.items()
    }


def groups_of(queries: Sequence[Query], size: int, seed: int) -> list[tuple[int, ...]]:
    """Sets of queries, by their places in the list, that have a right answer in common."""
    rng, groups = random.Random(seed), list[tuple[int, ...]]()
    for scene in sorted({scene for query in queries for scene in query.scenes}):
        own = [number for number, query in enumerate(queries) if scene in query.scenes]
        if size == 1 or math.comb(len(own), size) <= GROUPS_A_SCENE:
            groups += combinations(own, size)
        else:
            groups += (tuple(sorted(rng.sample(own, size))) for _ in range(GROUPS_A_SCENE))
    return list(dict.fromkeys(groups))


class Examination:
    """Some queries, put to one library."""

    def __init__(self, regions: Mapping[str, Regions], queries: Sequence[Query], vectors: np.ndarray) -> None:
        self._names, self._queries, self._vectors = list(regions), queries, vectors
        self._regions = list(regions.values())
        self._matches = [matches_in(held, vectors) for held in self._regions]
        self._scores = _scores(self._matches)

    def _ranks(self, scores: Scores) -> list[int | None]:
        return [
            rank_of(row, [name in query.scenes for name in self._names]) if query.scenes else None
            for query, row in zip(self._queries, scores, strict=True)
        ]

    def answers(self, vocabulary: Vocabulary) -> list[dict[str, Any]]:
        """For each query, the rank of its answer, the first hit, and whether that hit is confident."""
        answers = []
        for number, (query, rank) in enumerate(zip(self._queries, self._ranks(self._scores), strict=True)):
            first = int(self._scores[number].argmax())
            match, regions = self._matches[first][number], self._regions[first]
            confident = is_confident(self._vectors[number], match, regions, vocabulary)
            asked = {"query": query.text, "kind": query.kind}
            answers.append(asked | {"rank": rank, "first": self._names[first], "confident": confident})
        return answers

    def by_kind(self) -> dict[str, Any]:
        ranked = [
            (query.kind, rank) for query, rank in zip(self._queries, self._ranks(self._scores), strict=True) if rank
        ]
        kinds = ["all", *sorted({kind for kind, _ in ranked})]
        return {wanted: precision([rank for kind, rank in ranked if wanted in ("all", kind)]) for wanted in kinds}

    def by_ranking(self) -> dict[str, Any]:
        """Our ranking, Eq. 10 as it stands, and Eq. 10 on whole pictures alone (Table 7)."""
        wholes = [held.only(held.wholes) for held in self._regions]
        rankings = {"best views": self._scores} | {
            name: _scores([matches_in(held, self._vectors, BEST_VECTOR) for held in regions])
            for name, regions in (("best region", self._regions), ("best whole picture", wholes))
        }
        return {name: precision(list(filter(None, self._ranks(scores)))) for name, scores in rankings.items()}

    def by_group(self, seed: int) -> dict[str, Any]:
        """Tables 10 and 13. A scene is right if it is right for every query of the group."""
        results: dict[str, Any] = {}
        for noun, captions in (("labels", False), ("captions", True)):
            rows = [number for number, query in enumerate(self._queries) if (query.kind == CAPTION) == captions]
            queries, scores = [self._queries[row] for row in rows], self._scores[rows]
            for size in GROUP_SIZES:
                ranks = [
                    rank_of(
                        combined(scores[list(group)].T),
                        [all(name in queries[number].scenes for number in group) for name in self._names],
                    )
                    for group in groups_of(queries, size, seed)
                ]
                results |= {f"{size} {noun.removesuffix('s' * (size == 1))}": precision(ranks)} if ranks else {}
        return results


def _scores(matches: Sequence[Sequence[Match]]) -> Scores:
    return np.array([[match.score for match in found] for found in matches]).T
