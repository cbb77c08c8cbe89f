"""Judge whether a match is the thing asked for, or only the nearest thing there is."""

import numpy as np
from jaxtyping import Float32

from retri3d.analysis.result import Regions
from retri3d.library.ranking import Match
from retri3d.vision.vocabulary import Vocabulary


def is_confident(meaning: Float32[np.ndarray, "d"], match: Match, regions: Regions, vocabulary: Vocabulary) -> bool:
    return match.score > 0.07
