"""Everyday names as vectors: a stand-in for all that people might ask."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from retri3d.arrays import Bool, Float32
from retri3d.atomic import replacing
from retri3d.vision.encoder import Model
from retri3d.vision.models import fitted_path, load_text_encoder

FILE = "vocabulary.npz"


@dataclass(frozen=True)
class Vocabulary:
    mean: Float32[np.ndarray, "d"]
    """What all texts share. Some pictures match it well, and so would match any query, were it not taken off."""
    names: Float32[np.ndarray, "words d"]
    """Of things, places and surfaces, less the mean."""
    words: list[str]
    is_thing: Bool[np.ndarray, "words"]
    """Whether it is a thing or a place, and no mere surface."""
    artifacts: Float32[np.ndarray, "n d"]
    """Of what bad renderings look like, less the mean."""
    appeal: Float32[np.ndarray, "d"]
    """From a poor choice of view toward a good one."""


def listed_names() -> dict[str, str]:
    """Each name, and its group."""
    names, group = dict[str, str](), ""
    for line in Path(__file__).with_name("vocabulary.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            group = line.strip("[]")
        elif not line.startswith("#"):
            names |= {name.strip(): group for name in line.split(",") if name.strip()}
    return names


def embed_vocabulary(model: Model, path: Path) -> None:
    names = listed_names()
    vectors = load_text_encoder(model).embed(list(names)).astype(np.float16)
    with replacing(path) as draft, draft.open("wb") as stream:
        np.savez(stream, names=list(names), groups=list(names.values()), vectors=vectors)


@lru_cache(maxsize=1)
def load_vocabulary(model: Model) -> Vocabulary:
    """A model for which none is shipped gets one on first use."""
    path = fitted_path(model, FILE)
    if not path.exists():
        embed_vocabulary(model, path)
    with np.load(path, allow_pickle=False) as file:
        words, groups, vectors = file["names"], file["groups"], file["vectors"].astype(np.float32)
    artifacts, flattering, unflattering = (groups == group for group in ("artifacts", "flattering", "unflattering"))
    named = ~(artifacts | flattering | unflattering)
    mean, appeal = vectors[named].mean(axis=0), vectors[flattering].mean(axis=0) - vectors[unflattering].mean(axis=0)
    return Vocabulary(
        mean,
        vectors[named] - mean,
        words[named].tolist(),
        groups[named] != "surfaces",
        vectors[artifacts] - mean,
        appeal,
    )
