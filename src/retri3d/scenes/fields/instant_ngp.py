"""instant-ngp's snapshots: one MessagePack map, deflated in a .ingp file."""

import itertools
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from retri3d.camera import Camera, as_direction
from retri3d.errors import InputError, SceneError
from retri3d.scenes.fields import network
from retri3d.scenes.fields.hash_field import HARMONICS, HashDensity, HashField, direction_code
from retri3d.scenes.fields.hash_grid import GridShape, HashGrid
from retri3d.scenes.fields.network import Network, Rows
from retri3d.scenes.fields.occupancy import Occupancy, Stride
from retri3d.scenes.fields.scene import FieldScene, Stage
from retri3d.scenes.scene import Bounds, Details
from retri3d.scenes.splats.gaussians import sigmoid

Map = Mapping[str, Any]
MAX_BYTES = 4 << 30
CELLS = 128
FINEST = 2048
"""The resolution of the last level, over the unit cube."""
OUTPUTS = 16
LEAST_STEP, STEP_GROWTH = 3**0.5 / 1024, 1 / 256
EMPTY = 0.01


def read_snapshot(path: Path) -> FieldScene:
    data = path.read_bytes()
    if data[0] in (0x1F, 0x78):  # gzip or zlib; a map starts with 0x80 or more.
        inflater = zlib.decompressobj(wbits=47)
        data = inflater.decompress(data, MAX_BYTES)
        if inflater.unconsumed_tail:
            raise SceneError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
    config = msgpack.unpackb(data)
    snapshot = config.get("snapshot") if isinstance(config, dict) else None
    if not snapshot:
        raise SceneError("not an instant-ngp snapshot")
    if str(snapshot.get("mode", "nerf")).lower() != "nerf" or "nerf" not in snapshot:
        raise SceneError(f"an instant-ngp snapshot of the mode {snapshot.get('mode')!r}, not of a NeRF")
    dataset = snapshot["nerf"].get("dataset", {})
    scale = int(snapshot["nerf"].get("aabb_scale") or dataset["aabb_scale"])
    box = _box(snapshot["aabb"]) if "aabb" in snapshot else 0.5 + np.outer([-0.5, 0.5], [scale] * 3)
    field, occupancy = _field(config, dataset, scale, box), _occupancy(snapshot, scale, box)
    details = Details("instant-ngp", up_hint=as_direction(snapshot.get("up_dir", (0, 1, 0))), cameras=_cameras(dataset))
    stage = Stage(np.full(3, 0.5), 0.5 if scale == 1 else 1.5, from_outside=scale == 1)
    return FieldScene(field, lambda: occupancy, stage, details, linear_light=bool(dataset.get("is_hdr")))


def _box(stored: Map) -> Bounds:
    return np.array([stored["min"], stored["max"]], np.float64).reshape(2, 3)


def _widths(settings: Map, inputs: int, outputs: int) -> list[int]:
    if (settings.get("activation", "ReLU").lower(), settings.get("output_activation", "None").lower()) != (
        "relu",
        "none",
    ):
        raise SceneError("its networks have other activations than ReLU, which are not supported")
    return [inputs, *[settings["n_neurons"]] * min(settings["n_hidden_layers"], 64), outputs]


def _grid_shape(encoding: Map, scale: int) -> GridShape:
    kind = [
        encoding.get(key, usual).lower()
        for key, usual in (("otype", "HashGrid"), ("type", "Hash"), ("interpolation", "Linear"))
    ]
    if kind not in (["hashgrid", "hash", "linear"], ["grid", "hash", "linear"]):
        raise SceneError(f"its encoding is {' '.join(kind)}; only linear hash grids are supported")
    levels, log2_size = encoding.get("n_levels", 16), encoding.get("log2_hashmap_size", 15)
    sizes = (
        levels,
        encoding.get("n_features_per_level", 2),
        log2_size,
        encoding.get("base_resolution") or 1 << log2_size // 3,
    )
    if growth := encoding.get("per_level_scale"):
        return GridShape(*sizes, growth)
    # It works this out in float32, and a level's size can hang on the last bit.
    exponent = np.float32(np.log(FINEST * scale / sizes[3])) / np.float32(max(levels - 1, 1))
    return GridShape(*sizes, float(np.float32(np.exp(float(exponent)))))


def _field(config: Map, dataset: Map, scale: int, box: Bounds) -> HashField:
    snapshot, shape = config["snapshot"], _grid_shape(config["encoding"], scale)
    extra = int(dataset.get("n_extra_learnable_dims", 0))
    base_widths = _widths(config["network"], shape.width, OUTPUTS)
    head_widths = _widths(config["rgb_network"], OUTPUTS + HARMONICS + extra, 3)
    kind = "<f4" if snapshot.get("params_type") == "float" else "<f2"
    parameters = np.frombuffer(snapshot["params_binary"], kind).astype(np.float32)
    sizes = [network.fused_size(base_widths), network.fused_size(head_widths)]
    network.require_size("it", parameters, sum(sizes) + shape.fused_size)
    if not np.isfinite(parameters).all():
        raise SceneError("its parameters are not finite: the training diverged")
    base, head, table = np.split(parameters, np.cumsum(sizes))
    density = HashDensity(HashGrid.fused(table, shape), Network(network.fused(base, base_widths, padding=0)), box)

    def head_inputs(outputs: Rows, directions: Rows) -> list[np.ndarray]:
        return [outputs, direction_code(directions), np.zeros((len(outputs), extra), np.float32)]

    activation = (lambda values: np.exp(values.clip(-10, 10))) if dataset.get("is_hdr") else sigmoid
    return HashField(density, Network(network.fused(head, head_widths, padding=1)), head_inputs, activation)


def _occupancy(snapshot: Map, scale: int, box: Bounds) -> Occupancy:
    stored = np.frombuffer(snapshot["density_grid_binary"], "<f2")
    if not len(stored) or len(stored) % CELLS**3:
        raise SceneError("its density grid is empty or of the wrong size: it may never have been trained")
    spaced = sum((np.arange(CELLS) >> bit & 1) << 3 * bit for bit in range(CELLS.bit_length()))
    morton = np.add.outer(np.add.outer(spaced, 2 * spaced), 4 * spaced)
    densities = stored.reshape(-1, CELLS**3)[: scale.bit_length()].astype(np.float32)
    cells = np.ascontiguousarray((densities > min(EMPTY, densities[0].clip(0).mean()))[:, morton])
    middle = slice(CELLS // 4, 3 * CELLS // 4)
    for finer, coarser in itertools.pairwise(cells):
        coarser[middle, middle, middle] |= finer.reshape((CELLS // 2, 2) * 3).any(axis=(1, 3, 5))
    crop = _box(snapshot["render_aabb"]) if "render_aabb" in snapshot else box
    to_crop = np.array(snapshot.get("render_aabb_to_local", np.eye(3)), np.float64).reshape(3, 3)
    if not (np.abs(crop) < 1e3).all() or not np.allclose(to_crop @ to_crop.T, np.eye(3), atol=0.01):
        raise SceneError("its crop box is damaged")
    return Occupancy(cells, 0.5, 1.0, Stride(LEAST_STEP, STEP_GROWTH if scale > 1 else 0.0), crop, to_crop)


def _cameras(dataset: Map) -> tuple[Camera, ...]:
    """The scene is whole without them, so those that make no sense are passed over."""
    cameras = []
    for pose, lens in zip(dataset.get("xforms", ()), dataset.get("metadata", ()), strict=False):
        with suppress(InputError, KeyError):
            matrix, size = np.array(pose["start"]), lens["resolution"]
            numbers = (*size, *lens["focal_length"], *np.multiply(lens.get("principal_point", 0.5), size))
            entry = dict(zip(("width", "height", "fx", "fy", "cx", "cy"), numbers, strict=True))
            cameras.append(Camera.from_dict(entry | {"position": matrix[:, 3], "rotation": matrix[:, :3]}))
    return tuple(cameras)
