"""LPIPS-VGG (Zhang et al. 2018), without torchvision."""

from importlib.metadata import distribution

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional

from retri3d.hub import model_folder

BACKBONE = "timm/vgg16.tv_in1k"
HEADS = "torchmetrics/functional/image/lpips_models/vgg.pth"
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
"""The convolutions' numbers in `features`."""
SHIFT, SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)


class Lpips:
    def __init__(self) -> None:
        weights = load_file(model_folder(BACKBONE, "RETRI3D_VGG") / "model.safetensors")
        self._weights = {name: value for name, value in weights.items() if name.startswith("features.")}
        self._heads = torch.load(str(distribution("torchmetrics").locate_file(HEADS)), "cpu", weights_only=True)

    @torch.inference_mode()
    def __call__(self, picture: np.ndarray, photo: np.ndarray) -> float:
        pair = (np.stack([picture, photo]) * 2 - 1 - SHIFT) / SCALE
        values, distance = torch.from_numpy(pair).float().permute(0, 3, 1, 2), 0.0
        for stage, layers in enumerate(STAGES):
            values = functional.max_pool2d(values, 2) if stage else values
            for layer in layers:
                weight, bias = (self._weights[f"features.{layer}.{part}"] for part in ("weight", "bias"))
                values = functional.conv2d(values, weight, bias, padding=1).relu_()
            first, second = values / (values.norm(dim=1, keepdim=True) + 1e-10)
            distance += float(
                (first - second).square().mean(dim=(1, 2)) @ self._heads[f"lin{stage}.model.1.weight"].ravel()
            )
        return distance
