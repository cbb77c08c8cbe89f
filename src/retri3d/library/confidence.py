"""Judge whether a match is the thing asked for, or only the nearest thing there is."""

import numpy as np

from retri3d.analysis.result import Regions
from retri3d.arrays import Float32
from retri3d.library.ranking import Match
from retri3d.vision.vocabulary import Vocabulary

RIVAL_WEIGHT = 0.3
THRESHOLD = 0.083
"""Set on benchmarks/more-queries.tsv, where most right first hits pass and next to no absent thing does."""


def is_confident(meaning: Float32[np.ndarray, "d"], match: Match, regions: Regions, vocabulary: Vocabulary) -> bool:
    """The regions must match well, the more so if they look like something else. Other scenes play no part."""
    vectors = regions.vectors(match.rows)
    rivals = (vectors @ vocabulary.names.T).max(axis=1)
    return bool(match.weights @ (vectors @ meaning - RIVAL_WEIGHT * rivals) > THRESHOLD)
