"""The image side of SigLIP and CLIP."""

import math
import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from retri3d import fixed_point
from retri3d.arrays import Bool, Float32
from retri3d.camera import unit
from retri3d.devices import accelerator
from retri3d.errors import InputError
from retri3d.threads import available, blas_threads, spread
from retri3d.vision.checkpoint import Checkpoint
from retri3d.vision.encoder import Encoding, Glance, Pictures
from retri3d.vision.regions import CONTEXT, window_masks
from retri3d.vision.transformer import Tokens, Transformer, float_linear, standardised

if TYPE_CHECKING:
    from retri3d.vision.accelerated import AcceleratedLayers

TOKENS_A_BATCH, TOKENS_A_GPU_BATCH = 400, 6_400
KINSHIP, KINSHIP_PATCHES = 8.0, 3.0
CUBIC = -0.75
"""The slope that PyTorch's bicubic kernel has at 1."""

Result = TypeVar("Result")


class _Tower:
    """A vision transformer that can stop at any layer."""

    noise_layer: int

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._in_floats = not fixed_point.is_wanted()
        linear = float_linear if self._in_floats else fixed_point.fixed_point_linear
        self._network = network = Transformer(checkpoint, "vision", linear)
        self.size: int = network.config["image_size"]
        self.depth = network.depth
        self._patch = network.weights["embeddings.patch_embedding.weight"].shape[-1]
        self._positions = network.weights["embeddings.position_embedding.weight"]
        preprocessing = checkpoint.read("preprocessor_config.json")
        self._mean, self._deviation = (np.float32(preprocessing[f"image_{name}"]) * 255 for name in ("mean", "std"))

    @cached_property
    def _accelerated(self) -> "AcceleratedLayers | None":
        if not (device := accelerator()):
            return None
        from retri3d.vision.accelerated import AcceleratedLayers

        return AcceleratedLayers(
            self._checkpoint, device, "float32" if os.environ.get("RETRI3D_FLOAT32") else "float16"
        )

    def _enter(self, patches: Tokens) -> Tokens:
        return patches + _resampled(self._positions, math.isqrt(patches.shape[1]))

    def _pool(self, tokens: Tokens) -> Float32[np.ndarray, "n d"]:
        raise NotImplementedError

    def _embedded(self, pictures: Pictures) -> Tokens:
        patch, side = self._patch, pictures.shape[1] // self._patch
        pixels = (pictures[:, : side * patch, : side * patch] - self._mean) / self._deviation
        patches = pixels.reshape(-1, side, patch, side, patch, 3).transpose(0, 1, 3, 5, 2, 4)
        rows = patches.reshape(len(pictures), side**2, -1)
        biased = self._checkpoint.family != "clip"
        return self._enter(self._network.linear(rows, "embeddings.patch_embedding.", biased=biased))

    def _run(self, pictures: Pictures, last: int, finish: Callable[[list[Tokens]], list[Result]]) -> list[Result]:
        """`finish` gets, for each batch, the tokens after each layer up to `last`."""
        gpu = self._accelerated if len(pictures) > 1 else None  # One picture is encoded sooner than PyTorch loads.

        def encode(batch: Pictures) -> list[Result]:
            tokens = self._embedded(batch)
            return finish(
                gpu(tokens, last) if gpu else [tokens := self._network.layer(tokens, index) for index in range(last)]
            )

        a_batch = max((TOKENS_A_GPU_BATCH if gpu else TOKENS_A_BATCH) // (pictures.shape[1] // self._patch) ** 2, 1)
        # Each core takes batches of its own. A single picture that is left over is shared out layer by layer.
        cores = 1 if gpu else available()
        shared = len(pictures) % cores == 1
        own, rest = np.split(pictures, [len(pictures) - shared])
        batches = np.array_split(own, min(-(-len(own) // (a_batch * cores)) * cores, len(own))) if len(own) else []
        with blas_threads(1):
            results = list(map(encode, batches)) if gpu else spread(encode, batches)
        with blas_threads(cores if self._in_floats else 1):
            return [each for batch in results for each in batch] + (encode(rest) if shared else [])

    def _checked(self, layer: int) -> int:
        if not 1 <= layer <= self.depth:
            raise InputError(f"the model has layers 1 to {self.depth}, not {layer}")
        return layer

    def activations(self, pictures: Pictures, layer: int) -> Float32[np.ndarray, "n h w c"]:
        return np.array(self._run(pictures, self._checked(layer), lambda layers: list(_grid(layers[-1]))))

    def glance(self, pictures: Pictures, layer: int) -> list[Glance]:
        index = self._checked(layer) - 1

        def glances(layers: list[Tokens]) -> list[Glance]:
            vectors = unit(self._pool(layers[-1]))
            means = [standardised(tokens).mean(axis=1) for tokens in layers[self.depth // 4 :: 2]]
            return list(map(Glance, _grid(layers[index]), vectors, np.hstack([*means, vectors])))

        return self._run(pictures, self.depth, glances)


def _grid(tokens: Tokens) -> Float32[np.ndarray, "n h w c"]:
    """Without a class token."""
    side = math.isqrt(tokens.shape[1])
    return tokens[:, -(side**2) :].reshape(len(tokens), side, side, -1)


def _resampled(positions: Float32[np.ndarray, "patches c"], side: int) -> Float32[np.ndarray, "side*side c"]:
    """For another size of picture, as transformers does it: bicubic, without antialiasing."""
    if (stored := math.isqrt(len(positions))) == side:
        return positions
    taps = np.arange(-2, stored + 2)
    gaps = np.abs((np.arange(side)[:, None] + 0.5) * stored / side - 0.5 - taps).clip(max=2)
    weights = np.where(gaps < 1, ((CUBIC + 2) * gaps - CUBIC - 3) * gaps**2 + 1, CUBIC * (gaps - 1) * (gaps - 2) ** 2)
    matrix = (weights @ np.eye(stored)[taps.clip(0, stored - 1)]).astype(np.float32)
    return (matrix @ (matrix @ positions.reshape(stored, -1)).reshape(side, stored, -1)).reshape(side**2, -1)


class ClipTower(_Tower):
    """One vector a picture (the paper's B.2)."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self._first = self._network.weights["embeddings.class_embedding"] + self._positions[0]
        self._positions = self._positions[1:]
        self.noise_layer = max(1, self.depth - 1)  # The last layer's patches are never trained (A.2).

    def _enter(self, patches: Tokens) -> Tokens:
        return self._network.normalise(np.insert(super()._enter(patches), 0, self._first, axis=1), "pre_layrnorm.")

    def _pool(self, tokens: Tokens) -> Float32[np.ndarray, "n d"]:
        first = self._network.normalise(tokens[:, 0], "post_layernorm.")
        return self._network.linear(first, "visual_projection.", biased=False)

    def encode(self, pictures: Pictures) -> list[Encoding]:
        return [Encoding(glance.vector[None], np.ones((1, 1, 1), bool)) for glance in self.glance(pictures, self.depth)]


class SiglipTower(_Tower):
    """A vector for the whole picture and one for each region, from one pass: X-Decoder's part in the paper.

    The model's own pooling head attends to a region's patches alone. With every patch it gives the stock vector,
    so regions and whole pictures share one scale.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.noise_layer = max(1, self.depth // 3)

    def _pool(self, tokens: Tokens) -> Float32[np.ndarray, "n d"]:
        return self._regions(tokens, np.ones((1, tokens.shape[1]), bool))[:, 0]

    def _regions(self, tokens: Tokens, masks: Bool[np.ndarray, "regions ..."]) -> Float32[np.ndarray, "n regions d"]:
        network = self._network
        inputs = np.insert(network.normalise(tokens, "post_layernorm."), 0, network.weights["head.probe"][0], axis=1)
        queries, keys, values = np.split(network.linear(inputs, "head.attention.in_proj_"), 3, axis=2)
        mixed = network.attend(queries[:, :1], keys[:, 1:], values[:, 1:], masks.reshape(len(masks), -1))
        return unit(network.with_mlp(network.linear(mixed, "head.attention.out_proj."), "head.layernorm.", "head.mlp."))

    def patches(self, pictures: Pictures) -> Float32[np.ndarray, "n h w d"]:
        """Each patch as a region by itself, averaged with near patches that look like it to an early layer."""
        places = np.indices((pictures.shape[1] // self._patch,) * 2, np.float32).reshape(2, -1)
        nearness = -0.5 * ((places[:, None] - places[..., None]) ** 2).sum(axis=0) / KINSHIP_PATCHES**2
        own = np.eye(len(nearness), dtype=bool)

        def averaged(layers: list[Tokens]) -> list[np.ndarray]:
            looks = standardised(layers[self.noise_layer - 1])
            looks = unit(looks - looks.mean(axis=1, keepdims=True))
            alike = np.where(own, -1, looks @ looks.swapaxes(1, 2))
            kinship = np.exp(KINSHIP * np.where(own, alike.max(axis=2, keepdims=True), alike) + nearness.clip(-40))
            return list(_grid(kinship / kinship.sum(axis=2, keepdims=True) @ self._regions(layers[-1], own)))

        return np.array(self._run(pictures, self.depth, averaged))

    def encode(self, pictures: Pictures) -> list[Encoding]:
        masks = window_masks(pictures.shape[1] // self._patch)
        pooled = self._run(pictures, self.depth, lambda layers: list(self._regions(layers[-1], masks)))
        return [Encoding(unit(each + CONTEXT * each[0]), masks) for each in pooled]
