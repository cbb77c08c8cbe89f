"""What retri3d needs of a vision-language model. Another package can supply one: see docs/python-api.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from retri3d.arrays import Bool, Float32, UInt8

Pictures = UInt8[np.ndarray, "n size size 3"]


@dataclass(frozen=True)
class Glance:
    """What a quick look at a small picture gives."""

    activations: Float32[np.ndarray, "h w c"]
    vector: Float32[np.ndarray, "d"]
    """Of the whole picture, of length 1."""
    gist: Float32[np.ndarray, "features"]
    """Whatever may tell an upright picture from a turned one. The vector will do; earlier layers tell more."""


@dataclass(frozen=True)
class Encoding:
    """The paper's Eq. 9. Row 0 is the whole picture; each further row is a region of it."""

    vectors: Float32[np.ndarray, "regions d"]
    """Of length 1."""
    masks: Bool[np.ndarray, "regions h w"]
    """On a grid that spans the picture."""


class Encoder(Protocol):
    """The image side."""

    size: int
    """The side of the pictures that `encode` takes. The other methods get pictures of half that size too."""
    noise_layer: int
    """The layer whose activations best tell noise from content, counted from 1."""

    def activations(self, pictures: Pictures, layer: int) -> Float32[np.ndarray, "n h w c"]: ...

    def glance(self, pictures: Pictures, layer: int) -> list[Glance]: ...

    def encode(self, pictures: Pictures) -> list[Encoding]: ...


class TextEncoder(Protocol):
    def embed(self, texts: Sequence[str]) -> Float32[np.ndarray, "n d"]:
        """Vectors of length 1."""


class Model(Protocol):
    """A handle that is quick to make: each side is loaded when it is asked for."""

    @property
    def name(self) -> str:
        """What finds this very model again."""

    @property
    def fingerprint(self) -> str:
        """Equal for models whose vectors may be mixed, and for no others. It must serve as a folder's name."""

    def __hash__(self) -> int: ...

    def encoder(self) -> Encoder: ...

    def text_encoder(self) -> TextEncoder: ...
