"""A NeRF that `train` wrote: one safetensors file with its weights, its feature maps and its cameras."""

import json
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from retri3d.arrays import Bool
from retri3d.camera import Camera
from retri3d.devices import accelerator
from retri3d.errors import SceneError
from retri3d.scenes.fields.checkpoints import arrays
from retri3d.scenes.fields.few_shot import KEYS, SAMPLES, WIDTH, FeatureFusion, FewShotNerf, SourceViews
from retri3d.scenes.fields.network import Rows
from retri3d.scenes.fields.occupancy import Occupancy, Stride
from retri3d.scenes.fields.scene import FieldScene, Stage
from retri3d.scenes.fields.volume import Values, Walk
from retri3d.scenes.outputs import FIELD_KEY, checked_version, stamped
from retri3d.scenes.scene import Color, Details

ROWS_AT_ONCE = 2048
DENSITY_UNIT = 4.0
"""The network's densities are for a space in which near and far are this far apart, as in NeRF's synthetic scenes."""


@dataclass(frozen=True)
class Space:
    """The field fills a cube, and is sampled over a stretch of each ray about the cube's centre."""

    centre: tuple[float, float, float]
    radius: float
    """Half of the cube's side."""
    before: float
    """How much nearer than the centre a ray's samples begin."""
    length: float

    def inside(self, points: np.ndarray) -> np.ndarray:
        """In the network's frame, where the cube is -1..1."""
        return ((points - self.centre) / self.radius).astype(np.float32)

    def starts(self, origins: np.ndarray) -> np.ndarray:
        return np.maximum(np.linalg.norm(origins - self.centre, axis=-1) - self.before, self.length / SAMPLES)


class TrainedField:
    """The network as the volume renderer's field, and its grid as the sampler."""

    def __init__(self, network: FewShotNerf, table: torch.Tensor | None, space: Space, cells: np.ndarray) -> None:
        self._device = accelerator() or "cpu"
        self._network, self._space = network.eval().to(self._device), space
        self._table = None if table is None else table.float().to(self._device)
        stride, box = Stride(space.length / SAMPLES, 0.0), np.zeros((2, 3))
        self._occupancy = Occupancy(cells[None], 0.0, 2 * space.radius, stride, box, np.eye(3))
        self._lock = threading.Lock()  # One call keeps every core busy.

    def walk(self, origins: Rows, directions: Rows) -> Walk:
        starts = self._space.starts(origins)
        return self._occupancy.walk_between(
            origins - self._space.centre, directions, starts, starts + self._space.length
        )

    def density(self, points: Rows) -> tuple[Values, Rows]:
        inside = self._space.inside(points)
        with self._lock, torch.inference_mode():
            parts = torch.from_numpy(inside).to(self._device).split(ROWS_AT_ONCE)
            results = zip(*(self._network.density(part, self._table) for part in parts), strict=True)
            densities, features = (torch.cat(each).cpu().numpy() for each in results)
        return densities * (np.abs(inside).max(axis=1) <= 1) * np.float32(DENSITY_UNIT / self._space.length), features

    def color(self, features: Rows, directions: Rows) -> Rows:
        with self._lock, torch.inference_mode():
            inputs = (torch.from_numpy(each).to(self._device) for each in (features, directions))
            return self._network.color(*inputs).cpu().numpy()


def write_field(
    path: Path,
    network: FewShotNerf,
    table: torch.Tensor | None,
    cells: Bool[np.ndarray, "side side side"],
    space: Space,
    details: Details,
) -> None:
    tensors = {name: value.detach().cpu().contiguous() for name, value in network.state_dict().items()}
    tensors |= {"cells": torch.from_numpy(cells), **({} if table is None else {"table": table.detach().cpu().half()})}
    facts = {"fusion": network.fusion and network.fusion.kind, "space": asdict(space)}
    save_file(tensors, path, {FIELD_KEY: json.dumps(facts | stamped(details))})


def read_field(path: Path) -> FieldScene:
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(FIELD_KEY)
            if text is None:
                raise SceneError("a safetensors file, but not a NeRF that retri3d trained")
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except SafetensorError as error:
        raise SceneError(f"damaged or truncated: {error}") from None
    facts = checked_version(json.loads(text))
    arrays(tensors)
    space, cells, table = Space(**facts["space"]), tensors.pop("cells").bool().numpy(), tensors.pop("table", None)
    numbers = np.array([*space.centre, space.before, space.radius, space.length], np.float64).reshape(6)
    if not (np.isfinite(numbers).all() and numbers[4:].min() > 0 and cells.size and cells.shape == (len(cells),) * 3):
        raise SceneError("damaged: its space or its grid is malformed")
    network = FewShotNerf(_fusion(facts["fusion"], tensors, table))
    network.load_state_dict(tensors)
    field, background = TrainedField(network, table, space, cells), facts["background"]
    shade: Color = (float(background[0]), float(background[1]), float(background[2]))
    details = Details("few-shot-nerf", cameras=tuple(map(Camera.from_dict, facts["cameras"])), background=shade)
    stage = Stage(np.array(space.centre), 0.375 * space.length, from_outside=True)
    return FieldScene(field, lambda: field, stage, details)


def _fusion(kind: str | None, tensors: dict[str, torch.Tensor], table: torch.Tensor | None) -> FeatureFusion | None:
    if kind is None:
        return None
    projections, grids = (tensors[f"fusion.sources.{name}"] for name in ("projections", "grids"))
    shapes = projections.shape[1:], grids.shape[::2], None if table is None else table.shape
    if shapes != ((3, 4), (len(projections), 2), (int(grids.prod(dim=2).sum()), WIDTH + KEYS[kind])) or grids.min() < 1:
        raise SceneError("damaged: its feature maps do not fit its source views")
    return FeatureFusion(kind, SourceViews(projections.float(), grids.long()))
