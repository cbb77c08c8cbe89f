"""Pick the picture that stands for a scene."""

from collections.abc import Sequence

import numpy as np

from retri3d.views.observer import Sight
from retri3d.vision.vocabulary import Vocabulary

CANDIDATES = 4
"""Every strategy that ranks its views puts the widest or cleanest first."""
FLAW_WEIGHT = 0.7


def cover_first(sights: Sequence[Sight], vocabulary: Vocabulary) -> list[Sight]:
    """The cover shows most clearly what the views agree that the scene is, and looks least like an artifact."""
    wholes = np.array([sight.vectors[0] for sight in sights])
    scores = wholes @ vocabulary.names.T
    subject = np.argsort(-scores.mean(axis=0))[:3]
    merit = scores[:, subject].mean(axis=1) - FLAW_WEIGHT * (wholes @ vocabulary.artifacts.T).max(axis=1)
    best = int(merit[:CANDIDATES].argmax())
    return [sights[best], *sights[:best], *sights[best + 1 :]]
