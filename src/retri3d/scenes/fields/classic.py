"""The original NeRF, one large network, as yenchenlin's and krrish94's nerf-pytorch save it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.fields.checkpoints import arrays, read_config, read_small
from retri3d.scenes.fields.network import Layer, Network, Rows, Tensors, linear, numbered
from retri3d.scenes.fields.occupancy import probe_occupancy
from retri3d.scenes.fields.scene import FieldScene, Stage
from retri3d.scenes.fields.volume import Values
from retri3d.scenes.scene import BLACK, WHITE, Details
from retri3d.scenes.splats.gaussians import sigmoid

BLENDER_DEPTH = 4.0
"""From near to far."""
SEEN_BY_ALL = 0.75
"""The share of that depth that is in every camera's picture. Further out, a field holds what chance left there."""


def encoded(vectors: Rows, width: int) -> Rows:
    """[v, sin v, cos v, sin 2v, cos 2v, ...], with each cosine as a shifted sine, so that NumPy makes one long pass."""
    plain = width % 6
    waves = np.arange(width - plain)
    factors, phases = np.zeros((2, width), np.float32)
    factors[plain:] = 2 ** (waves // 6)
    phases[plain:] = waves // 3 % 2 * np.pi / 2
    code = vectors @ (np.eye(3, dtype=np.float32)[:, np.arange(width) % 3] * factors)
    np.sin(np.add(code, phases, out=code), out=code)
    code[:, :plain] = vectors[:, :plain]
    return code


@dataclass(frozen=True)
class ClassicField:
    trunk: Network
    sigma: Network
    feature: Network | None
    """There is none where colour does not depend on the direction."""
    head: Network

    def __post_init__(self) -> None:
        if self.trunk.inputs % 3 or self._direction_width % 3 or self._direction_width < 0 or self.head.outputs != 3:
            raise SceneError("its sizes do not fit those of a NeRF with positional encoding")

    @property
    def _direction_width(self) -> int:
        return self.head.inputs - (self.feature or self.trunk).outputs

    def density(self, points: Rows) -> tuple[Values, Rows]:
        hidden = self.trunk(encoded(points, self.trunk.inputs))
        return self.sigma(hidden)[:, 0], hidden

    def color(self, features: Rows, directions: Rows) -> Rows:
        if self.feature:
            features = np.concatenate([self.feature(features), encoded(directions, self._direction_width)], axis=1)
        return sigmoid(self.head(features))


def _field(tensors: Tensors, trunk: Network, names: tuple[str, ...], *, feature_relu: bool) -> ClassicField:
    sigma, feature, views, rgb, plain = names
    if f"{plain}.weight" in tensors:
        both = linear(tensors, plain)
        density = Layer(both.weight[:, 3:4], both.bias[3:4])
        color = Layer(both.weight[:, :3], both.bias[:3], relu=False)
        return ClassicField(trunk, Network([density], trunk.outputs), None, Network([color], trunk.outputs))
    return ClassicField(
        trunk,
        Network([linear(tensors, sigma)], trunk.outputs),
        Network([linear(tensors, feature, relu=feature_relu)], trunk.outputs),
        Network([*numbered(tensors, views), linear(tensors, rgb, relu=False)]),
    )


def read_yenchenlin(path: Path, checkpoint: dict[str, Any]) -> FieldScene:
    listing = path.with_name("args.txt")
    listing = listing if listing.exists() or not path.with_name("config.txt").exists() else path.with_name("config.txt")
    lines = read_small(listing, "what space the scene lives in").decode("utf-8-sig", "replace").splitlines()
    settings = {
        key.strip(): value.strip() for key, _, value in (line.partition("#")[0].partition("=") for line in lines)
    }
    _require_blender(settings.get("dataset_type", "llff"), ndc=settings.get("no_ndc") != "True")
    tensors = arrays(checkpoint.get("network_fine_state_dict") or checkpoint["network_fn_state_dict"])
    names = "alpha_linear", "feature_linear", "views_linears", "rgb_linear", "output_linear"
    return _scene(
        _field(tensors, Network(numbered(tensors, "pts_linears")), names, feature_relu=False),
        BLENDER_DEPTH,
        white=settings.get("white_bkgd") == "True",
    )


def read_krrish94(path: Path, checkpoint: dict[str, Any]) -> FieldScene:
    config = read_config(path.with_name("config.yml"), "what space the scene lives in")
    dataset, fine = config["dataset"], bool(checkpoint.get("model_fine_state_dict"))
    _require_blender(dataset["type"].lower(), ndc=not dataset.get("no_ndc"))
    model = config["models"]["fine" if fine else "coarse"]
    if not (model.get("log_sampling_xyz", True) and model.get("log_sampling_dir", True)):
        raise SceneError("its positional encoding has evenly spaced frequencies, which are not supported")
    tensors = arrays(checkpoint["model_fine_state_dict" if fine else "model_coarse_state_dict"])
    hidden, first = numbered(tensors, "layers_xyz"), linear(tensors, "layer1", relu=False)
    width = len(first.bias)
    # Its skip connections put the encoding last.
    hidden = [
        Layer(np.roll(layer.weight, -width, axis=0), layer.bias) if len(layer.weight) > width else layer
        for layer in hidden
    ]
    names = "fc_alpha", "fc_feat", "layers_dir", "fc_rgb", "fc_out"
    field = _field(tensors, Network([first, *hidden]), names, feature_relu=True)
    return _scene(
        field,
        float(dataset["far"]) - float(dataset["near"]),
        white=bool(config["nerf"]["train"].get("white_background")),
    )


def _require_blender(kind: str, *, ndc: bool) -> None:
    if kind == "llff" and ndc:
        raise SceneError(
            "it was trained in normalised device coordinates, and its files lack the focal length and the "
            "picture size that define them"
        )
    if kind != "blender":
        raise SceneError(
            f"it was trained on {kind!r} data, and its files lack the cameras and bounds that place the scene"
        )


def _scene(field: ClassicField, depth: float, *, white: bool) -> FieldScene:
    if not 0 < depth < np.inf:
        raise SceneError("its far plane does not lie beyond its near plane")
    side = SEEN_BY_ALL * depth
    details = Details("nerf-pytorch", up=(0.0, 0.0, 1.0), background=WHITE if white else BLACK)
    return FieldScene(
        field, lambda: probe_occupancy(field, side), Stage(np.zeros(3), side / 2, from_outside=True), details
    )
