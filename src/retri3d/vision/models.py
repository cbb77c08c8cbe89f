"""Find a model by name, load each of its sides once, and keep what was fitted for it."""

import os
from functools import lru_cache
from importlib.metadata import entry_points
from pathlib import Path

from retri3d.cache import cache_folder
from retri3d.devices import chosen_device
from retri3d.vision.encoder import Encoder, Model, TextEncoder

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
ENTRY_POINTS = "retri3d.encoders"
SHIPPED = Path(__file__).parent.parent / "fitted"


def find_model(name: str | None = None) -> Model:
    """By hub name (with `@revision`, if wanted), by local folder, or as `PLUGIN` or `PLUGIN:ARGUMENT`."""
    from retri3d.vision.checkpoint import Checkpoint

    name = name or os.environ.get("RETRI3D_MODEL") or DEFAULT_MODEL
    plugin, _, argument = name.partition(":")
    if "/" not in plugin:
        for entry in entry_points(group=ENTRY_POINTS, name=plugin):
            return entry.load()(argument)
    return Checkpoint.find(name)


def load_encoder(model: Model) -> Encoder:
    return _encoder_on(model, chosen_device())


@lru_cache(maxsize=1)
def _encoder_on(model: Model, device: str) -> Encoder:
    return model.encoder()


@lru_cache(maxsize=1)
def load_text_encoder(model: Model) -> TextEncoder:
    return model.text_encoder()


def cached_path(model: Model, name: str) -> Path:
    """Where this machine keeps something that it derived from a model."""
    return cache_folder() / model.fingerprint / name


def fitted_path(model: Model, name: str) -> Path:
    """The package's file of that name for a model or, where it ships none, this machine's, which may not exist."""
    shipped = SHIPPED / model.fingerprint / name
    return shipped if shipped.exists() else cached_path(model, name)
