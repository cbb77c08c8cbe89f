"""nerfstudio's nerfacto, with its weights in either the torch or the tiny-cuda-nn layout."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.fields import network
from retri3d.scenes.fields.hash_field import HARMONICS, HashDensity, HashField, direction_code, torch_direction_code
from retri3d.scenes.fields.hash_grid import GridShape, HashGrid
from retri3d.scenes.fields.network import Layer, Network, Rows, Tensors
from retri3d.scenes.fields.proposal import ProposalSampler
from retri3d.scenes.fields.scene import FieldScene, Stage
from retri3d.scenes.scene import BLACK, WHITE, Details
from retri3d.scenes.splats.gaussians import sigmoid

Settings = Mapping[str, Any]
FUSED = "tcnn_encoding.params"
GEOMETRY_FEATURES = 15
MAX_SAMPLES = 4096


def read_nerfacto(tensors: Tensors, settings: Settings, details: Details) -> FieldScene:
    """The layout is told by the weights' names: the config says tcnn even where training fell back to torch."""
    is_fused, hidden = f"field.mlp_head.{FUSED}" in tensors, settings.get("hidden_dim_color", 64)
    base = _density(tensors, settings, "field", settings, 1 + GEOMETRY_FEATURES)
    embedding = tensors.get("field.embedding_appearance.embedding.weight", np.empty((1, 0), np.float32))
    appearance = embedding.mean(axis=0) * bool(settings.get("use_average_appearance_embedding", True))
    code = direction_code if is_fused else torch_direction_code

    def head_inputs(outputs: Rows, directions: Rows) -> list[np.ndarray]:
        return [code(directions), outputs[:, 1:], np.broadcast_to(appearance, (len(outputs), len(appearance)))]

    head = _layers(tensors, "field.mlp_head", [HARMONICS + GEOMETRY_FEATURES + len(appearance), hidden, hidden, 3])
    field, sampler = HashField(base, Network(head), head_inputs, sigmoid), _sampler(tensors, settings)
    details = replace(details, background=WHITE if settings.get("background_color") == "white" else BLACK)
    return FieldScene(field, lambda: sampler, Stage(np.zeros(3), 1.0, from_outside=False), details)


def _sampler(tensors: Tensors, settings: Settings) -> ProposalSampler:
    counts, arguments = list(settings["num_proposal_samples_per_ray"]), settings["proposal_net_args_list"]
    counts = counts[: settings.get("num_proposal_iterations", len(counts))]
    samples, far = [*counts, settings["num_nerf_samples_per_ray"]], float(settings.get("far_plane", 1000))
    if not (len(counts) < 8 and all(1 <= count <= MAX_SAMPLES for count in samples) and 0 < far < np.inf):
        raise SceneError(f"its config asks for {samples} samples a ray up to {far}; the limit is {MAX_SAMPLES} a round")
    numbers = [0 if settings.get("use_same_proposal_network") else number for number in range(len(counts))]
    densities = [
        _density(tensors, settings, f"proposal_networks.{number}", arguments[min(number, len(arguments) - 1)], 1)
        for number in numbers
    ]
    uniform = settings.get("proposal_initial_sampler") == "uniform"
    return ProposalSampler(
        densities, samples, far, uniform, settings.get("background_color", "last_sample") == "last_sample"
    )


def _density(tensors: Tensors, settings: Settings, name: str, own: Settings, outputs: int) -> HashDensity:
    def stored(key: str) -> int:
        return int(tensors[f"{name}.{key}"].item() if f"{name}.{key}" in tensors else own[key])

    sizes = stored("num_levels"), own.get("features_per_level", 2), stored("log2_hashmap_size"), own.get("base_res", 16)
    shape = GridShape.reaching(stored("max_res"), *sizes)
    widths = [shape.width, *[own.get("hidden_dim", 64)] * min(own.get("num_layers", 2) - 1, 16), outputs]
    if (both := tensors.get(f"{name}.mlp_base.model.params", tensors.get(f"{name}.mlp_base.params"))) is not None:
        network.require_size(name, both, network.fused_size(widths) + shape.fused_size)
        weights, table = np.split(both, [network.fused_size(widths)])
        grid, layers = HashGrid.fused(table, shape), network.fused(weights, widths, padding=0)
    else:
        part = _first_part(tensors, name, ("mlp_base.model.0", "mlp_base_grid", "encoding", "mlp_base.0"))
        parameters = tensors.get(f"{part}.{FUSED}")
        grid = (
            HashGrid.of_torch(tensors[f"{part}.hash_table"], shape)
            if parameters is None
            else HashGrid.fused(parameters, shape)
        )
        layers = _layers(
            tensors, _first_part(tensors, name, ("mlp_base.model.1", "mlp_base_mlp", "mlp_base.1")), widths
        )
    box = tensors["field.aabb"].reshape(2, 3) if settings.get("disable_scene_contraction") else None
    return HashDensity(grid, Network(layers, grid.width), box, float(settings.get("average_init_density", 1)))


def _first_part(tensors: Tensors, name: str, parts: Sequence[str]) -> str:
    """Its name has changed from version to version."""
    for part in parts:
        if any(key.startswith(f"{name}.{part}.") for key in tensors):
            return f"{name}.{part}"
    raise KeyError(f"{name}.{parts[0]}")


def _layers(tensors: Tensors, name: str, widths: Sequence[int]) -> list[Layer]:
    if f"{name}.{FUSED}" in tensors:
        return network.fused(tensors[f"{name}.{FUSED}"], widths, padding=1)
    return network.without_last_relu(network.numbered(tensors, f"{name}.layers"))
