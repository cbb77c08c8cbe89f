"""Pick the picture and the words that stand for a scene."""

from collections.abc import Sequence

import numpy as np

from retri3d.camera import unit
from retri3d.views.observer import Sight
from retri3d.views.survey.plan import WIDE_VIEWS
from retri3d.vision.vocabulary import Vocabulary

SUBJECTS = 3
LABEL_SHARE, LEAST_FIT, ALIKE = 0.7, 0.04, 0.5
FLAW_WEIGHT, APPEAL_WEIGHT, COLOR_WEIGHT, WIDE_BONUS = 0.7, 2.0, 0.006, 0.018


def labels_of(sights: Sequence[Sight], vocabulary: Vocabulary) -> tuple[str, ...]:
    """A few names that whole views fit well, each unlike those before it."""
    things = np.flatnonzero(vocabulary.is_thing)
    scores = np.array([sight.vectors[0] for sight in sights]) @ vocabulary.names[things].T
    fit = np.sort(scores, axis=0)[-(len(sights) // 4) - 1 :].mean(axis=0)
    chosen: list[int] = []
    for name in things[np.argsort(-fit)[: np.count_nonzero(fit > max(LABEL_SHARE * fit.max(), LEAST_FIT))]]:
        if len(chosen) < SUBJECTS and (unit(vocabulary.names[chosen]) @ unit(vocabulary.names[name]) < ALIKE).all():
            chosen.append(name)
    return tuple(vocabulary.words[name] for name in chosen)


def cover_first(sights: Sequence[Sight], vocabulary: Vocabulary) -> list[Sight]:
    """The cover shows clearly what the best views agree that the scene is, and looks like a good photo of it."""
    wholes = np.array([sight.vectors[0] for sight in sights])
    scores = wholes @ vocabulary.names[vocabulary.is_thing].T
    subjects = np.argsort(-np.sort(scores, axis=0)[-(len(sights) // 3) - 1 :].mean(axis=0))[:SUBJECTS]
    colorful = np.array([np.ptp(np.asarray(sight.picture.resize((32, 32))), axis=2).std() for sight in sights])
    merit = (
        scores[:, subjects].mean(axis=1)
        - FLAW_WEIGHT * (wholes @ vocabulary.artifacts.T).max(axis=1)
        + APPEAL_WEIGHT * wholes @ vocabulary.appeal
        + COLOR_WEIGHT * colorful / (colorful.std() + 1)
    )
    merit[:WIDE_VIEWS] += WIDE_BONUS  # Every strategy that ranks its views puts the widest or cleanest first.
    best = int(merit.argmax())
    return [sights[best], *sights[:best], *sights[best + 1 :]]
