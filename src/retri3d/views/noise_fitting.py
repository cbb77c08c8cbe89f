"""Get a noise model: the shipped one, one that the user fitted, or a new one from the scenes at hand (3.3)."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from retri3d.errors import InputError, SceneError
from retri3d.scenes.formats import open_scene
from retri3d.scenes.scene import Scene
from retri3d.views.noise import NoiseModel
from retri3d.views.observer import Observer
from retri3d.views.random_views import noisy_cameras
from retri3d.vision.encoder import Model
from retri3d.vision.models import fitted_path, load_encoder

FILE = "noise.npz"
RENDERINGS, ACTIVATIONS = 50, 50
"""A.2: of each scene, and from each rendering."""
LEAST_RENDERINGS = 200
"""In all, so that the covariance is sound even for a single scene."""
MOST_SCENES = 64


def fit_noise(model: Model, sources: Sequence[Path | Scene], layer: int | None = None, seed: int = 0) -> NoiseModel:
    """On renderings as small as the probes that it will judge. Files that cannot be read are passed over."""
    encoder, rng = load_encoder(model), np.random.default_rng(seed)
    layer = encoder.noise_layer if layer is None else layer
    sources = sources[:: -(-len(sources) // MOST_SCENES) or 1]

    def samples() -> Iterator[np.ndarray]:
        for scene in _readable(sources):
            cameras = noisy_cameras(scene, max(RENDERINGS, LEAST_RENDERINGS // len(sources)), rng)
            for grid in encoder.activations(Observer(scene, encoder).small_pictures(cameras), layer):
                yield rng.permutation(grid.reshape(-1, grid.shape[-1]))[:ACTIVATIONS]

    if not (batches := list(samples())):
        raise SceneError("no scene could be read, so there is nothing to fit a noise model on")
    return NoiseModel.fit(batches, layer, model.fingerprint)


def _readable(sources: Iterable[Path | Scene]) -> Iterator[Scene]:
    for source in sources:
        with suppress(SceneError):
            yield open_scene(source) if isinstance(source, Path) else source


def noise_for(model: Model, chosen: Path | None, sources: Sequence[Path | Scene]) -> NoiseModel:
    """`sources` are fitted on only if the model has no noise model yet."""
    path = chosen or fitted_path(model, FILE)
    if not chosen and not path.exists():
        fit_noise(model, sources).save(path)
    noise = NoiseModel.load(path)
    if noise.fingerprint != model.fingerprint:
        raise InputError(
            f"{path} was fitted for another model than {model.name}; run 'retri3d fit noise' with this one"
        )
    return noise
