"""The transformer that both sides of SigLIP and CLIP are, in NumPy: nothing waits for a deep-learning library."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from retri3d.arrays import Bool, Float32
from retri3d.errors import ModelError
from retri3d.vision.checkpoint import Checkpoint
from retri3d.vision.weights import Weights

DEFAULTS: dict[str, dict[str, Any]] = {
    "siglip": {"layer_norm_eps": 1e-6, "hidden_act": "gelu_pytorch_tanh", "image_size": 224},
    "clip": {"layer_norm_eps": 1e-5, "hidden_act": "quick_gelu", "image_size": 224},
}
"""What transformers assumes where config.json is silent."""
GATES = {"gelu_pytorch_tanh": (0.7978845608, 0.0356774081), "quick_gelu": (0.851, 0.0), "gelu": None}
"""(a, b) of an activation x (1 + tanh(a x + b x^3)) / 2. The exact GELU has no such form."""

Tokens = Float32[np.ndarray, "n tokens c"]
Gate = tuple[float, float]
Linear = Callable[[np.ndarray], np.ndarray]
"""Of rows [m, c]."""
MakeLinear = Callable[[np.ndarray, np.ndarray, Gate | None], Linear]
"""From weights [out, c], biases, and the activation that follows."""


def float_linear(weights: np.ndarray, biases: np.ndarray, gate: Gate | None) -> Linear:
    def apply(rows: np.ndarray) -> np.ndarray:
        x = rows @ weights.T
        x += biases
        return x if gate is None else 0.5 * x * (1 + np.tanh(x * (gate[0] + gate[1] * x * x)))

    return apply


class Transformer:
    def __init__(
        self, checkpoint: Checkpoint, side: Literal["text", "vision"], make_linear: MakeLinear = float_linear
    ) -> None:
        self.config = DEFAULTS[checkpoint.family] | (checkpoint.read("config.json").get(f"{side}_config") or {})
        if (activation := self.config["hidden_act"]) not in GATES:
            raise ModelError(f"{checkpoint.name} uses the activation {activation!r}, which is not supported")
        self._gate = GATES[activation]
        self._heads = self.config.get("num_attention_heads", 8 if (checkpoint.family, side) == ("clip", "text") else 12)
        self.depth: int = self.config.get("num_hidden_layers", 12)
        self.weights = Weights(checkpoint, f"{side}_model.")
        self._make_linear, self._linears = make_linear, dict[str, Linear]()

    def linear(self, x: np.ndarray, name: str, gate: Gate | None = None, biased: bool = True) -> np.ndarray:
        """`name` is that of its tensors, less `weight` and `bias`."""
        if name not in self._linears:
            weights = self.weights[f"{name}weight"]
            biases = self.weights[f"{name}bias"] if biased else np.zeros(len(weights), "f4")
            self._linears[name] = self._make_linear(weights.reshape(len(weights), -1), biases, gate)
        return self._linears[name](x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)

    def normalise(self, x: np.ndarray, name: str) -> np.ndarray:
        normal = standardised(x, self.config["layer_norm_eps"])
        normal *= self.weights[f"{name}weight"]
        normal += self.weights[f"{name}bias"]
        return normal

    def attend(
        self, queries: Tokens, keys: Tokens, values: Tokens, seen: Bool[np.ndarray, "queries keys"] | None = None
    ) -> Tokens:
        """With `seen`, a single query stands for as many as that has rows."""
        queries, keys, values = (
            each.reshape(*each.shape[:2], self._heads, -1).swapaxes(1, 2) for each in (queries, keys, values)
        )
        # A column for each query: NumPy reduces far faster across rows than along them.
        weights = keys @ (queries * queries.shape[-1] ** -0.5).swapaxes(2, 3)
        if seen is not None:
            weights = np.where(seen.T, weights, -np.inf)
        weights -= weights.max(axis=2, keepdims=True)
        np.exp(weights, out=weights)
        mixed = weights.swapaxes(2, 3) @ values
        mixed /= weights.sum(axis=2)[..., None]
        return mixed.swapaxes(1, 2).reshape(len(mixed), mixed.shape[2], -1)

    def with_mlp(self, x: np.ndarray, norm: str, mlp: str) -> np.ndarray:
        inner = self.linear(self.normalise(x, norm), f"{mlp}fc1.", self._gate)
        if self._gate is None:
            from scipy.special import ndtr

            inner *= ndtr(inner)
        return x + self.linear(inner, f"{mlp}fc2.")

    def layer(self, x: Tokens, index: int, seen: np.ndarray | None = None, only: np.ndarray | None = None) -> Tokens:
        """With `only`, just that one token of each sequence goes on."""
        name = f"encoder.layers.{index}."
        normal = self.normalise(x, f"{name}layer_norm1.")
        queries, keys, values = (self.linear(normal, f"{name}self_attn.{part}_proj.") for part in "qkv")
        mixed = self.attend(queries, keys, values, seen)
        if only is not None:
            x, mixed = (each[np.arange(len(x)), only, None] for each in (x, mixed))
        return self.with_mlp(x + self.linear(mixed, f"{name}self_attn.out_proj."), f"{name}layer_norm2.", f"{name}mlp.")


def standardised(x: np.ndarray, epsilon: float = 1e-5) -> np.ndarray:
    """Mean 0 and variance 1 along the last axis."""
    centred = x - x.mean(axis=-1, keepdims=True)
    centred *= (np.vecdot(centred, centred)[..., None] / x.shape[-1] + epsilon) ** -0.5
    return centred
