"""Turn what a user asks into vectors."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retri3d.arrays import Float32
from retri3d.errors import InputError
from retri3d.limits import MAX_QUERY_CHARACTERS
from retri3d.vision.encoder import Model
from retri3d.vision.models import load_text_encoder
from retri3d.vision.vocabulary import load_vocabulary

PHOTO_WEIGHT = 0.15
"""Pictures are far more alike than a picture and a text. This brings their scores to one scale."""


_embedding = threading.Lock()
"""One text keeps every core busy, and a server's many clients would otherwise starve an `add`."""


@dataclass(frozen=True)
class Term:
    """One thing that is asked for."""

    vector: Float32[np.ndarray, "d"]
    """Scenes rank by their products with this."""
    meaning: Float32[np.ndarray, "d"]
    """The text by which a match is judged: the query itself or, for a picture, the name that fits it best."""


def text_terms(model: Model, texts: Sequence[str]) -> list[Term]:
    for text in texts:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"a query must be some text, not {text!r}")
        if len(text) > MAX_QUERY_CHARACTERS:
            raise InputError(f"the query has {len(text):,} characters; the limit is {MAX_QUERY_CHARACTERS:,}")
    if not texts:
        return []
    readable = [text.encode(errors="replace").decode() for text in texts]
    with _embedding:
        vectors = load_text_encoder(model).embed(readable) - load_vocabulary(model).mean
    return [Term(vector, vector) for vector in vectors]


def picture_terms(model: Model, vectors: Float32[np.ndarray, "n d"]) -> list[Term]:
    names = load_vocabulary(model).names
    return [Term(PHOTO_WEIGHT * vector, names[(names @ vector).argmax()]) for vector in vectors]
