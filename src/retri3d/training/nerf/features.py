"""DINO features of the source views (III-B to III-D), cached, with their gradient passed back now and then."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from retri3d.captures.photo import Shot
from retri3d.hub import model_folder
from retri3d.scenes.fields.few_shot import KEYS, WIDTH, SourceViews
from retri3d.scenes.fields.few_shot_file import Space
from retri3d.scenes.scene import Color
from retri3d.training.settings import Fusion

BACKBONE = "facebook/dinov2-base"
SCALES = {"dino": (224,), "lora": (224,), "multiscale": (224, 448, 896)}
LORA_RANK = 16
ATTENTION_LAYERS = r".*\.attention\.(.*\.)?([qkvo]_proj|query|key|value|dense)"
"""As different versions of transformers name them."""
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def load_backbone(adapted: bool) -> nn.Module:
    """Frozen; if `adapted`, but for LoRA's matrices."""
    from transformers import Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    backbone = Dinov2Model.from_pretrained(model_folder(BACKBONE, "RETRI3D_DINO")).requires_grad_(False)
    if adapted:
        from peft import LoraConfig, inject_adapter_in_model

        inject_adapter_in_model(
            LoraConfig(r=LORA_RANK, lora_alpha=LORA_RANK, target_modules=ATTENTION_LAYERS), backbone
        )
    return backbone.eval()


class FeatureMaps(nn.Module):
    """photos -(backbone)-> `raw` -(projection, scale weights)-> `table`, which the field samples.

    Both are kept between steps and gather gradient, since either stage costs more than a step does.
    """

    def __init__(self, backbone: Any, shots: Sequence[Shot], scales: Sequence[int], fusion: Fusion, on: Color):
        super().__init__()
        self.backbone = backbone
        patch, channels = backbone.config.patch_size, backbone.config.hidden_size
        self._cameras = [shot.camera for shot in shots]
        self._pictures = [_prepared(shot.on(on), scale, patch) for shot in shots for scale in scales]
        grids = torch.tensor([picture.shape[:1:-1] for picture in self._pictures]) // patch
        self._grids, self._sizes = grids.view(len(shots), len(scales), 2), grids.prod(dim=1).tolist()
        self._scales = torch.arange(len(scales)).repeat(len(shots)).repeat_interleave(grids.prod(dim=1))
        self.projection = nn.Linear(int(channels), WIDTH + KEYS[fusion])
        self.scale_logits = nn.Parameter(torch.zeros(len(scales)))
        self.adapters = [parameter for parameter in backbone.parameters() if parameter.requires_grad]
        self.raw = self.table = self._projected = torch.empty(0)

    def source_views(self, space: Space) -> SourceViews:
        matrices = []
        for camera in self._cameras:
            to_camera = camera.rotation.T @ np.column_stack([np.eye(3), -space.inside(camera.position)])
            matrices.append(camera.intrinsics / [[camera.width], [camera.height], [1]] @ to_camera)
        return SourceViews(torch.tensor(np.array(matrices), dtype=torch.float32), self._grids)

    def _encoded(self) -> Iterator[Tensor]:
        for picture in self._pictures:
            yield self.backbone(picture.to(self.scale_logits.device)).last_hidden_state[0, 1:].float()

    def encode(self, cached: Tensor | None = None) -> None:
        with torch.no_grad():
            self.raw = torch.cat(list(self._encoded())) if cached is None else cached
        self.raw.requires_grad_(bool(self.adapters))
        self.project()

    def project(self) -> None:
        shares = self.scale_logits.softmax(dim=0)[self._scales.to(self.raw.device), None]
        self._projected = self.projection(self.raw).float() * shares
        self.table = self._projected.detach().requires_grad_()

    def back_to_projection(self) -> None:
        if self.table.grad is not None:
            self._projected.backward(self.table.grad)

    def back_to_adapters(self) -> None:
        """A picture at a time, so that memory holds the activations of one."""
        if self.raw.grad is not None:
            for features, gradient in zip(self._encoded(), self.raw.grad.split(self._sizes), strict=True):
                features.backward(gradient)


def _prepared(rgb: np.ndarray, side: int, patch: int) -> Tensor:
    """The whole picture, uncropped, in whole patches."""
    size = [max(round(length * side / max(rgb.shape[:2]) / patch), 1) * patch for length in rgb.shape[:2]]
    picture = torch.from_numpy((rgb - MEAN) / DEVIATION).float().permute(2, 0, 1)[None]
    return functional.interpolate(picture, size, mode="bicubic", antialias=True)
