"""Plain multilayer perceptrons. They run on a GPU where torch has one, and in NumPy otherwise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from retri3d import fixed_point
from retri3d.arrays import Float32
from retri3d.devices import accelerator
from retri3d.errors import SceneError

Tensors = Mapping[str, np.ndarray]
Rows = Float32[np.ndarray, "n width"]
Step = Callable[[Any], Any]

CACHED_VALUES = 1 << 18
"""Rows go through the layers so few at a time that they stay in the processor's cache."""
LARGE_LAYER = 6000
"""Weights. A smaller layer gains nothing from whole numbers."""
ALIGNMENT = 16
"""tiny-cuda-nn rounds the widths of inputs and outputs up to this."""


@dataclass(frozen=True)
class Layer:
    weight: Any
    """[inputs, outputs]"""
    bias: Any
    relu: bool = True
    skip: bool = False
    """Whether it takes the network's input again, ahead of the last layer's output."""


def linear(tensors: Tensors, name: str, *, relu: bool = True) -> Layer:
    """A `torch.nn.Linear`."""
    weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
    if weight.ndim != 2 or bias.shape != weight.shape[:1]:
        raise SceneError(f"the weights {weight.shape} and the biases {bias.shape} of {name} do not fit each other")
    return Layer(np.ascontiguousarray(weight.T), bias, relu)


def numbered(tensors: Tensors, name: str) -> list[Layer]:
    """The layers `name.0`, `name.1` and so on."""
    layers = [linear(tensors, f"{name}.0")]
    while f"{name}.{len(layers)}.weight" in tensors:
        layers.append(linear(tensors, f"{name}.{len(layers)}"))
    return layers


def without_last_relu(layers: Sequence[Layer]) -> list[Layer]:
    return [*layers[:-1], replace(layers[-1], relu=False)]


def _aligned(widths: Sequence[int]) -> list[int]:
    return [
        -(-width // ALIGNMENT) * ALIGNMENT if end in (0, len(widths) - 1) else width for end, width in enumerate(widths)
    ]


def fused_size(widths: Sequence[int]) -> int:
    """How many parameters tiny-cuda-nn keeps for a network of these widths, from input to output."""
    return sum(inputs * outputs for inputs, outputs in pairwise(_aligned(widths)))


def require_size(what: str, stored: np.ndarray, expected: int) -> None:
    if stored.size != expected:
        raise SceneError(f"{what} has {stored.size:,} parameters, but its settings call for {expected:,}")


def fused(parameters: np.ndarray, widths: Sequence[int], *, padding: float) -> list[Layer]:
    """tiny-cuda-nn's layout. It has no biases, but the `padding` that fills up its input acts as one."""
    require_size("a network", parameters, fused_size(widths))
    shapes = list(pairwise(_aligned(widths)))
    parts = np.split(parameters, np.cumsum([inputs * outputs for inputs, outputs in shapes])[:-1])
    layers = []
    for part, (stored_inputs, _), (inputs, outputs) in zip(parts, shapes, pairwise(widths), strict=True):
        matrix = part.reshape(-1, stored_inputs)[:outputs].T
        layers.append(Layer(np.ascontiguousarray(matrix[:inputs]), padding * matrix[inputs:].sum(axis=0)))
    return without_last_relu(layers)


class Network:
    def __init__(self, layers: Sequence[Layer], inputs: int | None = None) -> None:
        """A layer that is wider than the one before it by the network's input takes that input again."""
        self.inputs = self.outputs = len(layers[0].weight) if inputs is None else inputs
        self._layers: list[Layer] = []
        for layer in layers:
            skip = bool(self._layers) and len(layer.weight) == self.outputs + self.inputs
            if len(layer.weight) != self.outputs and not skip:
                raise SceneError(
                    f"its sizes do not fit: a layer takes {len(layer.weight)} values and is given {self.outputs}"
                )
            self._layers.append(replace(layer, skip=skip))
            self.outputs = len(layer.bias)
        self._rows = max(CACHED_VALUES // max(len(layer.bias) for layer in layers), 1)

    def __call__(self, rows: Rows) -> Rows:
        if device := accelerator():
            import torch

            return self._forward(self._on_device, torch.from_numpy(rows).to(device), torch.hstack).cpu().numpy()
        results = np.empty((len(rows), self.outputs), np.float32)
        for first in range(0, len(rows), self._rows):
            part = slice(first, first + self._rows)
            results[part] = self._forward(self._on_processor, rows[part], np.hstack)
        return results

    def _forward(self, steps: Sequence[Step], inputs: Any, join: Callable[[list[Any]], Any]) -> Any:
        values = inputs
        for layer, step in zip(self._layers, steps, strict=True):
            values = step(join([inputs, values]) if layer.skip else values)
        return values

    @cached_property
    def _on_processor(self) -> list[Step]:
        return [
            fixed_point.fixed_point_linear(layer.weight.T, layer.bias, floor=0.0 if layer.relu else -np.inf)
            if fixed_point.is_wanted() and layer.weight.size >= LARGE_LAYER
            else partial(_in_floats, layer, lambda values: np.maximum(values, 0, out=values))
            for layer in self._layers
        ]

    @cached_property
    def _on_device(self) -> list[Step]:
        import torch

        def moved(array: np.ndarray) -> Any:
            return torch.tensor(array, device=accelerator())

        layers = (replace(layer, weight=moved(layer.weight), bias=moved(layer.bias)) for layer in self._layers)
        return [partial(_in_floats, layer, torch.relu_) for layer in layers]


def _in_floats(layer: Layer, relu: Step, inputs: Any) -> Any:
    values = inputs @ layer.weight
    values += layer.bias
    return relu(values) if layer.relu else values
