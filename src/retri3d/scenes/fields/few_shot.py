"""The few-shot study's NeRF (its section III): one MLP, which may also be given DINO features from source views."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from retri3d.arrays import Float

WIDTH, DEPTH, SKIP = 256, 8, 4
POSITION_BANDS, DIRECTION_BANDS = 10, 4
SAMPLES = 32
DROPOUT = 0.1
HEADS, KEY_WIDTH = 8, 8
KEYS: dict[str, int] = {"mean": 0, "gated": 1, "attention": HEADS * KEY_WIDTH}
"""What each fusion needs in a feature map beside the WIDTH projected features."""


def gamma(vectors: Float[Tensor, "n 3"], bands: int) -> Float[Tensor, "n 6*bands"]:
    """The positional encoding. It repeats, so vectors must lie in -1..1."""
    angles = math.pi * 2 ** torch.arange(bands, device=vectors.device)[:, None] * vectors[:, None]
    return torch.cat([angles.sin(), angles.cos()], dim=2).flatten(1)


class SourceViews(nn.Module):
    """Looks points up in the feature maps of the source views. All maps lie in one table, a patch to a row."""

    projections: Float[Tensor, "views 3 4"]
    """From the field's frame to (x z, y z, z), with x and y in 0..1 across the picture."""
    grids: Tensor
    """[views, scales, 2]: each map's width and height."""

    def __init__(self, projections: Tensor, grids: Tensor) -> None:
        super().__init__()
        self.register_buffer("projections", projections)
        self.register_buffer("grids", grids)

    def forward(self, points: Tensor, table: Tensor) -> tuple[Float[Tensor, "n views width"], Tensor]:
        """Bilinear samples, summed over the scales; and which views see each point."""
        with torch.autocast(points.device.type, enabled=False):
            local = torch.einsum("vij,nj->nvi", self.projections, functional.pad(points, (0, 1), value=1))
        places = local[..., :2] / local[..., 2:].clamp(min=1e-6)
        seen = (local[..., 2] > 0) & ((places >= 0) & (places <= 1)).all(dim=2)
        patches = places.clamp(0, 1)[:, :, None] * self.grids - 0.5
        corners = patches.floor()[..., None, :] + patches.new_tensor([[0, 0], [1, 0], [0, 1], [1, 1]])
        weights = (1 - (patches[..., None, :] - corners).abs()).prod(dim=-1)
        x, y = torch.minimum(corners.long().clamp(min=0), self.grids[:, :, None] - 1).unbind(-1)
        sizes = self.grids.prod(dim=2)
        rows = (sizes.ravel().cumsum(0).view_as(sizes) - sizes)[..., None] + y * self.grids[..., :1] + x
        bags, shares = (each.flatten(2).flatten(0, 1) for each in (rows, weights))
        samples = functional.embedding_bag(bags, table, mode="sum", per_sample_weights=shares)
        return samples.unflatten(0, seen.shape), seen


class FeatureFusion(nn.Module):
    """Joins the views that see a point. The maps are projected beforehand, which commutes with sampling them."""

    def __init__(self, kind: str, sources: SourceViews) -> None:
        super().__init__()
        self.kind, self.sources = kind, sources
        self.query = nn.Linear(6 * POSITION_BANDS, KEYS[kind]) if kind == "attention" else None

    def forward(self, points: Tensor, encoded: Tensor, table: Tensor) -> Float[Tensor, "n width"]:
        samples, seen = self.sources(points, table)
        values, keys = samples.split([WIDTH, KEYS[self.kind]], dim=2)
        seen = seen[..., None]
        if self.query:
            logits = (keys * self.query(encoded)[:, None]).unflatten(2, (HEADS, -1)).sum(dim=3) / KEY_WIDTH**0.5
            weights = functional.dropout(logits.masked_fill(~seen, -1e4).softmax(dim=1) * seen, DROPOUT, self.training)
        else:
            gates = keys.sigmoid() if self.kind == "gated" else 1.0
            weights = gates * seen / seen.sum(dim=1, keepdim=True).clamp(min=1)
        return (weights[..., None] * values.unflatten(2, (weights.shape[2], -1))).sum(dim=1).flatten(1)


class FewShotNerf(nn.Module):
    def __init__(self, fusion: FeatureFusion | None) -> None:
        super().__init__()
        inputs = 6 * POSITION_BANDS + (WIDTH if fusion else 0)
        self.fusion = fusion
        widths = [inputs, *(WIDTH + inputs * (layer == SKIP) for layer in range(1, DEPTH))]
        self.trunk = nn.ModuleList(nn.Linear(width, WIDTH) for width in widths)
        self.sigma = nn.Linear(WIDTH, 1)
        self.head = nn.Sequential(
            nn.Linear(WIDTH + 6 * DIRECTION_BANDS, WIDTH // 2), nn.ReLU(inplace=True), nn.Linear(WIDTH // 2, 3)
        )
        for layer in self.modules():
            if isinstance(layer, nn.Linear):  # As the original's Keras layers start.
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    @torch.no_grad()
    def open_half(self, points: Tensor, table: Tensor | None) -> None:
        """Give half of the points some density: a ReLU that starts shut everywhere never learns."""
        self.sigma.bias.sub_(self.sigma(self.density(points, table)[1]).median())

    def density(self, points: Tensor, table: Tensor | None) -> tuple[Float[Tensor, "n"], Float[Tensor, "n width"]]:
        """And the features from which `color` goes on."""
        inputs = gamma(points, POSITION_BANDS)
        if self.fusion:
            inputs = torch.cat([inputs, self.fusion(points, inputs, table)], dim=1)
        hidden = inputs
        for number, layer in enumerate(self.trunk):
            hidden = layer(torch.cat([inputs, hidden], dim=1) if number == SKIP else hidden).relu_()
        hidden = functional.dropout(hidden, DROPOUT, self.training)
        return self.sigma(hidden)[:, 0].float().relu(), hidden

    def color(self, features: Tensor, directions: Tensor) -> Float[Tensor, "n 3"]:
        return self.head(torch.cat([features, gamma(directions, DIRECTION_BANDS)], dim=1)).float().sigmoid()
