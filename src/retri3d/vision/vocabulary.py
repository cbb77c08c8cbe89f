"""Everyday names as vectors: a stand-in for all that people might ask."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from retri3d.atomic import replacing
from retri3d.vision.encoder import Model
from retri3d.vision.models import fitted_path, load_text_encoder

FILE = "vocabulary.npz"


@dataclass(frozen=True)
class Vocabulary:
    mean: Float32[np.ndarray, "d"]
    """What all texts share. Some pictures match it well, and so would match any query, were it not taken off."""
    words: list[str]
    names: Float32[np.ndarray, "words d"]
    """Of things, places and surfaces, less the mean."""
    artifacts: Float32[np.ndarray, "n d"]
    """Of what bad renderings look like, less the mean."""


def listed_names() -> dict[str, str]:
    """Each name, and its group."""
    names, group = {}, ""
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
        named, words, vectors = file["groups"] != "artifacts", file["names"], file["vectors"].astype(np.float32)
    mean = vectors[named].mean(axis=0)
    return Vocabulary(mean, words[named].tolist(), vectors[named] - mean, vectors[~named] - mean)
