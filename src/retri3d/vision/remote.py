"""A model whose image side runs in the worker, for scenes that cannot leave this process."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from retri3d import worker
from retri3d.vision.encoder import Encoder, Encoding, Glance, Model, Pictures, TextEncoder
from retri3d.vision.models import load_encoder


@dataclass(frozen=True)
class RemoteModel:
    model: Model

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def fingerprint(self) -> str:
        return self.model.fingerprint

    def encoder(self) -> Encoder:
        return RemoteEncoder(self.model)

    def text_encoder(self) -> TextEncoder:
        return self.model.text_encoder()


class RemoteEncoder:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.size: int = worker.call(_ask, model, "size")
        self.noise_layer: int = worker.call(_ask, model, "noise_layer")

    def activations(self, pictures: Pictures, layer: int) -> np.ndarray:
        return worker.call(_ask, self._model, "activations", pictures, layer)

    def glance(self, pictures: Pictures, layer: int) -> list[Glance]:
        return worker.call(_ask, self._model, "glance", pictures, layer)

    def encode(self, pictures: Pictures) -> list[Encoding]:
        return worker.call(_ask, self._model, "encode", pictures)


def _ask(model: Model, name: str, *arguments: Any) -> Any:
    member = getattr(load_encoder(model), name)
    return member(*arguments) if arguments else member
