"""The learned part: how much each cue counts, and how an upright picture looks to the image tower."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from retri3d.arrays import Float
from retri3d.atomic import replacing
from retri3d.vision.encoder import Model
from retri3d.vision.models import SHIPPED, fitted_path

FILE = "upright.npz"


@dataclass(frozen=True)
class UprightCheck:
    """Both give log odds, up to a constant for each scene."""

    cue_weights: Float[np.ndarray, "cues"]
    readout: Float[np.ndarray, "features"]
    """Of a picture's gist. It is empty where there is none for the model."""

    def save(self, path: Path) -> None:
        with replacing(path) as draft, draft.open("wb") as stream:
            np.savez(stream, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as file:
            return cls(**file)


@lru_cache(maxsize=1)
def load_check(model: Model) -> UprightCheck:
    """The weights of the cues hold for any model."""
    if (path := fitted_path(model, FILE)).exists():
        return UprightCheck.load(path)
    return replace(UprightCheck.load(min(SHIPPED.glob(f"*/{FILE}"))), readout=np.empty(0))
