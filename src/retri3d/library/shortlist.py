"""From the rough scores of some regions to an order of scenes."""

from collections.abc import Iterator, Sequence

import numpy as np

from retri3d.library.ranking import VIEW_WEIGHTS, combined
from retri3d.library.segments import VIEW_BITS

BATCH = 128
UNSEEN_VIEW = 0.85
"""A view that was not scanned is taken to score this share of the one before it."""
Scanned = Sequence[tuple[np.ndarray, np.ndarray]]
"""Scores and ids, from each segment."""


def shortlist(found: Sequence[Scanned], allowed: Sequence[int] | None) -> Iterator[int]:
    """`found` has an entry for each term. Scenes are ranked, not vectors, so that none crowds out another."""
    terms = [tuple(map(np.concatenate, zip(*scanned, strict=True))) for scanned in found]
    count = max(int(ids.max(initial=0)) >> VIEW_BITS for _, ids in terms) + 1
    best = np.full((len(terms), count), -np.inf, np.float32)
    for row, (scores, ids) in zip(best, terms, strict=True):
        np.maximum.at(row, ids >> VIEW_BITS, scores)
    scenes = np.flatnonzero(np.isfinite(best).any(axis=0))
    scenes = scenes if allowed is None else np.intersect1d(scenes, allowed)
    # A scene with nothing in a term's best lists matches it worse than most scenes that have.
    floors = np.array([np.quantile(met, 0.1) if len(met := row[np.isfinite(row)]) else 0 for row in best], np.float32)
    order = scenes[np.argsort(-combined(np.maximum(best[:, scenes].T, floors)), kind="stable")]
    for first in range(0, len(order), BATCH):
        batch = order[first : first + BATCH]
        rough = np.column_stack([_by_best_views(batch, count, *term) for term in terms])
        yield from batch[np.argsort(-combined(np.maximum(rough, floors)), kind="stable")].tolist()


def _by_best_views(scenes: np.ndarray, count: int, scores: np.ndarray, ids: np.ndarray) -> np.ndarray:
    rows = np.full(count, -1)
    rows[scenes] = np.arange(len(scenes))
    own = np.flatnonzero(rows[ids >> VIEW_BITS] >= 0)
    views = ids[own] & ((1 << VIEW_BITS) - 1)
    table = np.full((len(scenes), max(int(views.max(initial=0)) + 1, len(VIEW_WEIGHTS))), -1, np.float32)
    np.maximum.at(table.ravel(), rows[ids[own] >> VIEW_BITS] * table.shape[1] + views, scores[own])
    top = -np.sort(-table, axis=1)[:, : len(VIEW_WEIGHTS)]
    for rank in range(1, len(VIEW_WEIGHTS)):
        top[:, rank] = np.where(top[:, rank] > -1, top[:, rank], UNSEEN_VIEW * top[:, rank - 1])
    return top @ VIEW_WEIGHTS
