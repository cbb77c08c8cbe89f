"""krrish94's NeRF in plain PyTorch, with the sample counts of its config: the baseline for benchmarks/fields.py."""

from pathlib import Path

import numpy as np
import torch
import yaml
from torch.nn.functional import linear, normalize, pad, relu

from retri3d import Camera

RAYS_A_BATCH = 128
"""The quickest on a CPU."""


def encoded(values: torch.Tensor, octaves: int) -> torch.Tensor:
    return torch.cat(
        [values, *(wave(values * 2**octave) for octave in range(octaves) for wave in (torch.sin, torch.cos))], -1
    )


def blend(
    state: dict, origin: torch.Tensor, rays: torch.Tensor, depths: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The colour of each ray on white, and the weight of each sample."""

    def layer(name: str, values: torch.Tensor) -> torch.Tensor:
        return linear(values, state[f"{name}.weight"], state[f"{name}.bias"])

    hidden = layer("layer1", encoded(origin + depths[..., None] * rays[:, None], 10))
    for number in range(sum(name.startswith("layers_xyz") for name in state) // 2):
        hidden = relu(layer(f"layers_xyz.{number}", hidden))
    directions = encoded(normalize(rays, dim=-1), 4)[:, None].expand(-1, depths.shape[1], -1)
    colors = layer(
        "fc_rgb", relu(layer("layers_dir.0", torch.cat([relu(layer("fc_feat", hidden)), directions], -1)))
    ).sigmoid()
    lengths = pad(depths.diff(), (0, 1), value=1e10) * rays.norm(dim=-1, keepdim=True)
    passing = torch.exp(-relu(layer("fc_alpha", hidden))[..., 0] * lengths)
    weights = (1 - passing) * pad(passing.cumprod(1)[:, :-1], (1, 0), value=1)
    return (weights[..., None] * colors).sum(1) + 1 - weights.sum(1, keepdim=True), weights


def importance(depths: torch.Tensor, weights: torch.Tensor, count: int) -> torch.Tensor:
    edges = (depths[:, 1:] + depths[:, :-1]) / 2
    totals = pad(normalize(weights[:, 1:-1] + 1e-5, p=1).cumsum(1), (1, 0))
    wanted = torch.linspace(0, 1, count).repeat(len(depths), 1)
    above = torch.searchsorted(totals, wanted, right=True).clamp(1, totals.shape[1] - 1)
    low, high = totals.gather(1, above - 1), totals.gather(1, above)
    return edges.gather(1, above - 1).lerp(
        edges.gather(1, above), ((wanted - low) / (high - low).clamp(min=1e-5)).clamp(0, 1)
    )


class PlainNerf:
    def __init__(self, folder: Path) -> None:
        self._config = yaml.safe_load((folder / "config.yml").read_text())
        self._checkpoint = torch.load(max(folder.glob("*.ckpt")), "cpu", weights_only=True)

    @torch.inference_mode()
    def render(self, camera: Camera) -> np.ndarray:
        counts, dataset = self._config["nerf"]["validation"], self._config["dataset"]
        origin, colors = torch.tensor(camera.position).float(), []
        for rays in torch.tensor(camera.rays()).float().reshape(-1, 3).split(RAYS_A_BATCH):
            depths = torch.linspace(dataset["near"], dataset["far"], counts["num_coarse"]).repeat(len(rays), 1)
            _, weights = blend(self._checkpoint["model_coarse_state_dict"], origin, rays, depths)
            depths = torch.cat([depths, importance(depths, weights, counts["num_fine"])], 1).sort().values
            colors.append(blend(self._checkpoint["model_fine_state_dict"], origin, rays, depths)[0])
        return torch.cat(colors).reshape(camera.height, camera.width, 3).numpy()
