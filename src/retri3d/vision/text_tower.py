"""The text side of SigLIP and CLIP, in NumPy: a search waits for no deep-learning library and no export."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from retri3d import worker
from retri3d.arrays import Float32, Integer
from retri3d.atomic import replacing
from retri3d.camera import unit
from retri3d.errors import ModelError
from retri3d.vision.checkpoint import Checkpoint
from retri3d.vision.models import cached_path
from retri3d.vision.tokenizing import load_tokenizer

TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"
DEFAULTS = {
    "siglip": {"num_attention_heads": 12, "layer_norm_eps": 1e-6, "hidden_act": "gelu_pytorch_tanh"},
    "clip": {"num_attention_heads": 8, "layer_norm_eps": 1e-5, "hidden_act": "quick_gelu"},
}
"""What transformers assumes where config.json is silent."""
BATCH = 16
FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
Hidden = Float32[np.ndarray, "n tokens c"]


def _exact_gelu(x: np.ndarray) -> np.ndarray:
    from scipy.special import ndtr

    return x * ndtr(x)


ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gelu_pytorch_tanh": lambda x: 0.5 * x * (1 + np.tanh(x * (0.7978845608 + 0.0356774081 * x * x))),
    "quick_gelu": lambda x: 0.5 * x * (1 + np.tanh(0.851 * x)),
    "gelu": _exact_gelu,
}


class TextTower:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._causal = checkpoint.family == "clip"
        config = DEFAULTS[checkpoint.family] | checkpoint.read("config.json").get("text_config", {})
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        if config["hidden_act"] not in ACTIVATIONS:
            raise ModelError(f"{checkpoint.name} uses the activation {config['hidden_act']!r}, which is not supported")
        self._activation = ACTIVATIONS[config["hidden_act"]]
        self._weights: dict[str, np.ndarray] = {}
        try:
            for path in _readable_weights(checkpoint):
                for name, weights in _mapped(path):
                    if name == TOKEN_TABLE:  # Most of the model, and a query needs a few of its rows.
                        self._token_table = weights
                    else:
                        self._weights[name.removeprefix("text_model.")] = np.require(weights, np.float32, "A")
        except SafetensorError as error:
            raise ModelError(f"the weights of {checkpoint.name} are damaged ({error}); download them again") from None
        self._layers = sum(name.endswith("mlp.fc1.weight") for name in self._weights)
        self._positions = self._weights["embeddings.position_embedding.weight"]
        self._tokenize = load_tokenizer(checkpoint.folder, checkpoint.family, len(self._positions))

    def embed(self, texts: Sequence[str]) -> Float32[np.ndarray, "n d"]:
        tokens = [self._tokenize(text) for text in texts]
        # A text's vector is read at its last token. Only CLIP's texts differ in length, and it never looks ahead.
        ends = np.array([len(text) - 1 for text in tokens])
        ids = np.array([text + [0] * (ends.max() + 1 - len(text)) for text in tokens])
        batches = (slice(first, first + BATCH) for first in range(0, len(ids), BATCH))
        return unit(np.concatenate([self._forward(ids[batch], ends[batch]) for batch in batches]))

    def _forward(self, ids: Integer[np.ndarray, "n tokens"], ends: Integer[np.ndarray, "n"]) -> np.ndarray:
        hidden = self._token_table[ids] + self._positions[: ids.shape[1]]
        for index in range(self._layers):
            layer = f"encoder.layers.{index}"
            hidden += self._attend(self._normalise(hidden, f"{layer}.layer_norm1"), f"{layer}.self_attn")
            if index == self._layers - 1:
                hidden = hidden[np.arange(len(ids)), ends]
            inner = self._activation(self._linear(self._normalise(hidden, f"{layer}.layer_norm2"), f"{layer}.mlp.fc1"))
            hidden += self._linear(inner, f"{layer}.mlp.fc2")
        return self._linear(self._normalise(hidden, "final_layer_norm"), "text_projection" if self._causal else "head")

    def _linear(self, x: np.ndarray, name: str) -> np.ndarray:
        product = x.reshape(-1, x.shape[-1]) @ self._weights[f"{name}.weight"].T
        product += self._weights.get(f"{name}.bias", 0)
        return product.reshape(*x.shape[:-1], -1)

    def _normalise(self, x: np.ndarray, name: str) -> np.ndarray:
        centred = x - x.mean(axis=-1, keepdims=True)
        deviation = np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self._epsilon)
        return centred / deviation * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]

    def _attend(self, x: Hidden, name: str) -> Hidden:
        queries, keys, values = (
            self._linear(x, f"{name}.{part}_proj").reshape(*x.shape[:2], self._heads, -1).swapaxes(1, 2)
            for part in "qkv"
        )
        scores = queries @ keys.swapaxes(2, 3) * queries.shape[-1] ** -0.5
        if self._causal:
            scores = np.where(np.tri(x.shape[1], dtype=bool), scores, -np.inf)
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = weights @ values / weights.sum(axis=-1, keepdims=True)
        return self._linear(mixed.swapaxes(1, 2).reshape(x.shape), f"{name}.out_proj")


def _mapped(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """The text side's tensors, in place. safetensors, which has checked the file, would copy them."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name.startswith("text_") and entry["dtype"] in FLOATS:
            yield name, data[start:][slice(*entry["data_offsets"])].view(FLOATS[entry["dtype"]]).reshape(entry["shape"])


def _readable_weights(checkpoint: Checkpoint) -> list[Path]:
    """NumPy reads neither pickles nor bfloat16, so such checkpoints are converted, once."""
    files = checkpoint.weight_files
    if files[0].suffix == ".safetensors":
        first, *_ = (safe_open(file, "numpy") for file in files)
        if all(first.get_slice(name).get_dtype() != "BF16" for name in first.keys()):  # noqa: SIM118
            return files
    converted = cached_path(checkpoint, "text.safetensors")
    if not converted.exists():
        worker.call(_convert, files, converted)
    return [converted]


def _convert(files: list[Path], target: Path) -> None:
    import torch
    from safetensors.torch import load_file, save_file

    weights: dict[str, torch.Tensor] = {}
    for file in files:
        tensors = load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
        weights |= {name: tensor.float().contiguous() for name, tensor in tensors.items() if name.startswith("text_")}
    with replacing(target) as draft:
        save_file(weights, draft)
