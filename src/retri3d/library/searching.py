"""Rank a library's scenes, and make hits of the best."""

import json
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from retri3d.analysis.result import Regions
from retri3d.camera import Camera
from retri3d.library.confidence import is_confident
from retri3d.library.hit import Hit, Hits
from retri3d.library.places import Locator, Place
from retri3d.library.queries import Term
from retri3d.library.ranking import BEST_VECTOR, Match, combined, matches_in
from retri3d.library.tables import Transaction
from retri3d.vision.vocabulary import Vocabulary

PLACE_CANDIDATES = 400
SPARE = 8
"""For each term, so many scenes beyond twice those asked for are scored exactly."""
KEPT_SCENES = 300


class RecentScenes:
    """The regions of the scenes that were scored last."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[int, str], Regions] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, library: Transaction, scene: int, digest: str) -> Regions:
        regions = self._kept.get((scene, digest)) or library.regions(scene)
        with self._lock:
            self._kept[scene, digest] = regions
            self._kept.move_to_end((scene, digest))
            if len(self._kept) > KEPT_SCENES:
                self._kept.popitem(last=False)
        return regions


@dataclass(frozen=True)
class Scored:
    scene: int
    digest: str
    score: float
    penalty: float


@dataclass(frozen=True)
class Search:
    """Some terms, against one state of a library."""

    library: Transaction
    recent: RecentScenes
    vocabulary: Vocabulary
    wanted: Sequence[Term]
    avoided: Sequence[Term] = ()

    @property
    def vectors(self) -> np.ndarray:
        return np.array([term.vector for term in self.wanted])

    def best(self, certain: Sequence[int], likely: Iterator[int], count: int) -> list[Scored]:
        """Score all of the `certain`, and the `likely` until enough are found that are there and not avoided."""
        scored, due = self._scored(certain), 2 * count + SPARE * len(self.wanted)
        while due > 0 and (batch := list(islice(likely, due))):
            scored += (found := self._scored(batch))
            due -= sum(not each.penalty for each in found)
        return sorted(scored, key=lambda each: (-each.score, each.digest))[:count]

    def _scored(self, scenes: Sequence[int]) -> list[Scored]:
        scored, vectors = [], self.vectors
        for scene, digest in self.library.digests(scenes).items():
            regions = self.recent.get(self.library, scene, digest)
            score = float(combined(np.array([match.score for match in matches_in(regions, vectors)])))
            penalty = self._penalty(regions)
            scored.append(Scored(scene, digest, score - penalty, penalty))
        return scored

    def hits(self, best: Sequence[Scored], *, need_all: bool = True) -> Hits:
        """One a scene. It is confident if every term is or, without `need_all`, if most are."""
        hits = Hits()
        for each in best:
            regions = self.recent.get(self.library, each.scene, each.digest)
            matches = matches_in(regions, self.vectors)
            sure = [self._is_confident(term, match, regions) for term, match in zip(self.wanted, matches, strict=True)]
            confident = (all(sure) if need_all else 2 * sum(sure) > len(sure)) and not each.penalty
            place = self._locator(each.scene, regions, matches[0]).locate(int(matches[0].rows[0]))
            hits.append(self._hit(each.scene, regions, place, each.score, confident))
        return hits

    def places(self, scene: int, digest: str, count: int) -> Hits:
        """One hit for each place in a scene. Here every term is asked of the same region."""
        regions = self.recent.get(self.library, scene, digest)
        (match,) = matches_in(regions, self.vectors.mean(axis=0, keepdims=True), BEST_VECTOR)

        def shows(term: Term, row: int) -> bool:
            return self._is_confident(term, replace(match, rows=np.array([row])), regions)

        rows = np.argsort(-match.scores, kind="stable")[:PLACE_CANDIDATES].tolist()
        allowed = np.array([row for row in rows if not any(shows(term, row) for term in self.avoided)], dtype=int)
        return Hits(
            self._hit(
                scene,
                regions,
                place,
                float(match.scores[place.row]),
                all(shows(term, place.row) for term in self.wanted),
            )
            for place in islice(self._locator(scene, regions, match).distinct(allowed), count)
        )

    def _locator(self, scene: int, regions: Regions, match: Match) -> Locator:
        cameras = self.library.cameras(scene)
        return Locator(regions, match.scores, lambda view: Camera.trusted(json.loads(cameras[view])))

    def _is_confident(self, term: Term, match: Match, regions: Regions) -> bool:
        return is_confident(term.meaning, match, regions, self.vocabulary)

    def _penalty(self, regions: Regions) -> float:
        """A scene that surely holds a thing to avoid loses that thing's score. Others are left as they are."""
        found = ((term, matches_in(regions, term.vector[None])[0]) for term in self.avoided)
        return sum(match.score for term, match in found if self._is_confident(term, match, regions))

    def _hit(self, scene: int, regions: Regions, place: Place, score: float, confident: bool) -> Hit:
        (entry,), number = self.library.entries([scene]), int(regions.views[place.row])
        view = self.library.view(scene, number)
        position = None if place.position is None else place.position.tolist()
        about = {name: getattr(entry, name) for name in ("paths", "digest", "tags", "note")}
        return Hit(
            entry.path,
            score,
            confident,
            position,
            view.camera.to_dict(),
            number,
            mask=place.mask,
            webp=view.picture,
            **about,
        )
