"""The image side of SigLIP and CLIP, through transformers."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.functional import layer_norm, normalize

from retri3d.arrays import Float32
from retri3d.devices import accelerator
from retri3d.errors import InputError, ModelError
from retri3d.vision.checkpoint import Checkpoint
from retri3d.vision.encoder import Encoding, Glance, Pictures
from retri3d.vision.regions import CONTEXT, window_masks

TOKENS_A_BATCH, TOKENS_A_GPU_BATCH = 800, 12_800
KINSHIP, KINSHIP_PATCHES = 8.0, 3.0


def precision() -> torch.dtype:
    """Half on a GPU. A processor that computes in bfloat16 is three times as fast in it, and others far slower."""
    if os.environ.get("RETRI3D_FLOAT32"):
        return torch.float32
    native = torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()
    return torch.float16 if accelerator() else torch.bfloat16 if native else torch.float32


def _load(kind: Any, checkpoint: Checkpoint, **settings: Any) -> Any:
    transformers.logging.set_verbosity_error()  # It would list every weight of the text side as unexpected.
    transformers.logging.disable_progress_bar()
    try:
        network, report = kind.from_pretrained(
            checkpoint.folder, dtype=precision(), output_loading_info=True, **settings
        )
    except Exception as error:  # Each weight format has its own errors.
        raise ModelError(f"{checkpoint.name} cannot be loaded: {str(error).splitlines()[0]}") from error
    if report["missing_keys"]:
        raise ModelError(f"{checkpoint.name} lacks weights, such as {min(report['missing_keys'])}")
    return network.eval().to(accelerator() or "cpu")


class _Tower:
    """A vision transformer that can stop at any layer."""

    noise_layer: int

    def __init__(self, checkpoint: Checkpoint, network: Any) -> None:
        self._vision = getattr(network, "vision_model", network)
        self.size: int = network.config.image_size
        self.depth: int = network.config.num_hidden_layers
        self._patch: int = network.config.patch_size
        self._device, self._batch = network.device, TOKENS_A_GPU_BATCH if accelerator() else TOKENS_A_BATCH
        preprocessing = checkpoint.read("preprocessor_config.json")
        self._mean, self._deviation = (torch.tensor(preprocessing[f"image_{name}"]) * 255 for name in ("mean", "std"))

    def _enter(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens

    def _pool(self, tokens: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def _run(self, pictures: Pictures, last: int) -> Iterator[list[torch.Tensor]]:
        """For each batch, the tokens after each layer up to `last`."""
        for batch in torch.tensor(pictures).split(max(1, self._batch * self._patch**2 // pictures.shape[1] ** 2)):
            pixels = ((batch - self._mean) / self._deviation).permute(0, 3, 1, 2).to(self._device)
            tokens = self._enter(self._vision.embeddings(pixels, interpolate_pos_encoding=True))
            yield [tokens := block(tokens, None) for block in self._vision.encoder.layers[:last]]

    def _grid(self, layers: list[torch.Tensor], layer: int, pictures: Pictures) -> np.ndarray:
        if not 1 <= layer <= self.depth:
            raise InputError(f"the model has layers 1 to {self.depth}, not {layer}")
        side = pictures.shape[1] // self._patch
        return layers[layer - 1][:, -(side**2) :].unflatten(1, (side, side)).float().cpu().numpy()

    @torch.inference_mode()
    def activations(self, pictures: Pictures, layer: int) -> Float32[np.ndarray, "n h w c"]:
        return np.concatenate([self._grid(layers, layer, pictures) for layers in self._run(pictures, layer)])

    @torch.inference_mode()
    def glance(self, pictures: Pictures, layer: int) -> list[Glance]:
        glances: list[Glance] = []
        for layers in self._run(pictures, self.depth):
            vectors = normalize(self._pool(layers[-1]).float(), dim=-1)
            means = [
                layer_norm(tokens.float(), tokens.shape[-1:]).mean(dim=1) for tokens in layers[self.depth // 4 :: 2]
            ]
            gists = torch.cat([*means, vectors], dim=1)
            glances += map(Glance, self._grid(layers, layer, pictures), vectors.cpu().numpy(), gists.cpu().numpy())
        return glances


class ClipTower(_Tower):
    """One vector a picture (the paper's B.2)."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        # The projection's true size is stated for the whole model only.
        config = transformers.CLIPConfig.from_pretrained(checkpoint.folder)
        config.vision_config.projection_dim = config.projection_dim
        network = _load(transformers.CLIPVisionModelWithProjection, checkpoint, config=config.vision_config)
        super().__init__(checkpoint, network)
        self._projection = network.visual_projection
        self.noise_layer = max(1, self.depth - 1)  # The last layer's patches are never trained (A.2).

    def _enter(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._vision.pre_layrnorm(tokens)

    def _pool(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._projection(self._vision.post_layernorm(tokens[:, 0]))

    def encode(self, pictures: Pictures) -> list[Encoding]:
        return [Encoding(glance.vector[None], np.ones((1, 1, 1), bool)) for glance in self.glance(pictures, self.depth)]


class SiglipTower(_Tower):
    """A vector for the whole picture and one for each region, from one pass: X-Decoder's part in the paper.

    The model's own pooling head attends to a region's patches alone. With every patch it gives the stock vector,
    so regions and whole pictures share one scale.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint, _load(transformers.SiglipVisionModel, checkpoint))
        self.noise_layer = max(1, self.depth // 3)

    def _pool(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._vision.head(self._vision.post_layernorm(tokens))

    def _pool_regions(self, tokens: torch.Tensor, masks: np.ndarray) -> torch.Tensor:
        head, patches = self._vision.head, self._vision.post_layernorm(tokens)[None]
        hidden = torch.from_numpy(~masks.reshape(len(masks), -1)).to(tokens.device)
        probes = head.probe.expand(1, len(masks), -1)
        pooled = head.attention(probes, patches, patches, attn_mask=hidden, need_weights=False)[0][0]
        return normalize((pooled + head.mlp(head.layernorm(pooled))).float(), dim=-1)

    @torch.inference_mode()
    def patches(self, pictures: Pictures) -> Float32[np.ndarray, "n h w d"]:
        """Each patch as a region by itself, averaged with near patches that look like it to an early layer."""
        side = pictures.shape[1] // self._patch
        batches, masks = self._run(pictures, self.depth), np.eye(side**2, dtype=bool)
        places = torch.cartesian_prod(*[torch.arange(float(side), device=self._device)] * 2)
        nearness, vectors = -0.5 * (torch.cdist(places, places) / KINSHIP_PATCHES) ** 2, []
        for layers in batches:
            for early, tokens in zip(layers[self.noise_layer - 1].float(), layers[-1], strict=True):
                looks = layer_norm(early, early.shape[-1:])
                looks = normalize(looks - looks.mean(dim=0), dim=-1)
                alike = (looks @ looks.T).fill_diagonal_(-1)
                alike.diagonal().copy_(alike.amax(dim=1))
                vectors.append((KINSHIP * alike + nearness).softmax(dim=1) @ self._pool_regions(tokens, masks))
        return torch.stack(vectors).unflatten(1, (side, side)).cpu().numpy()

    @torch.inference_mode()
    def encode(self, pictures: Pictures) -> list[Encoding]:
        masks = window_masks(pictures.shape[1] // self._patch)
        batches = self._run(pictures, self.depth)
        pooled = (self._pool_regions(tokens, masks) for layers in batches for tokens in layers[-1])
        return [Encoding(normalize(each + CONTEXT * each[0], dim=-1).cpu().numpy(), masks) for each in pooled]
