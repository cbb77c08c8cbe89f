"""Rank a library's scenes, and make hits of the best."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from retri3d.library.confidence import is_confident
from retri3d.library.hit import Hit
from retri3d.library.places import Locator, Place
from retri3d.library.queries import Term
from retri3d.library.ranking import BEST_VECTOR, Match, SceneIndex, combined
from retri3d.library.store import Transaction
from retri3d.vision.vocabulary import Vocabulary

PLACE_CANDIDATES = 400


class Search:
    """Some terms, against one state of a library."""

    def __init__(
        self, library: Transaction, vocabulary: Vocabulary, wanted: Sequence[Term], avoided: Sequence[Term]
    ) -> None:
        self._library, self._vocabulary, self._wanted, self._avoided = library, vocabulary, wanted, avoided

    def scenes(self, indexes: dict[int, SceneIndex], count: int, *, need_all: bool = True) -> list[Hit]:
        """One hit a scene. It is confident if every term is or, without `need_all`, if most are."""
        vectors = np.array([term.vector for term in self._wanted])
        matches = {scene: index.match(vectors) for scene, index in indexes.items()}
        penalties = {scene: self._penalty(index) for scene, index in indexes.items()}
        scores = {
            scene: float(combined(np.array([match.score for match in found]))) - penalties[scene]
            for scene, found in matches.items()
        }
        hits = []
        for scene in sorted(scores, key=lambda scene: -scores[scene])[:count]:
            sure = [
                self._is_confident(term, match, indexes[scene])
                for term, match in zip(self._wanted, matches[scene], strict=True)
            ]
            confident = (all(sure) if need_all else 2 * sum(sure) > len(sure)) and not penalties[scene]
            place = self._locator(scene, indexes[scene], vectors[0]).locate(int(matches[scene][0].rows[0]))
            hits.append(self._hit(scene, indexes[scene], place, scores[scene], confident))
        return hits

    def places(self, scene: int, index: SceneIndex, count: int) -> list[Hit]:
        """One hit for each place in a scene. Here every term is asked of the same region."""
        query = np.mean([term.vector for term in self._wanted], axis=0)
        (scores,), (rows,) = index.nearest(query[None], PLACE_CANDIDATES)
        score_of = dict(zip(rows.tolist(), scores.tolist(), strict=True))

        def shows(term: Term, row: int) -> bool:
            return self._is_confident(term, Match(score_of[row], np.array([row]), np.array(BEST_VECTOR)), index)

        allowed = np.array([row for row in score_of if not any(shows(term, row) for term in self._avoided)], dtype=int)
        places = islice(self._locator(scene, index, query).distinct(allowed), count)
        return [
            self._hit(scene, index, place, score_of[place.row], all(shows(term, place.row) for term in self._wanted))
            for place in places
        ]

    def _locator(self, scene: int, index: SceneIndex, query: np.ndarray) -> Locator:
        return Locator(index.regions, query, lambda view: self._library.view(scene, view).camera)

    def _is_confident(self, term: Term, match: Match, index: SceneIndex) -> bool:
        return is_confident(term.meaning, match, index.regions, self._vocabulary)

    def _penalty(self, index: SceneIndex) -> float:
        """A scene that surely holds a thing to avoid loses that thing's score. Others are left as they are."""
        found = ((term, index.match(term.vector[None])[0]) for term in self._avoided)
        return sum(match.score for term, match in found if self._is_confident(term, match, index))

    def _hit(self, scene: int, index: SceneIndex, place: Place, score: float, confident: bool) -> Hit:
        (entry,), number = self._library.entries(scene), int(index.regions.views[place.row])
        view = self._library.view(scene, number)
        position = None if place.position is None else place.position.tolist()
        return Hit(
            entry.path, score, confident, position, view.camera.to_dict(), number, entry.paths, place.mask, view.picture
        )
