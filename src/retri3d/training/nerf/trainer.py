"""Train one of the study's NeRFs (III-E and IV-B)."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from retri3d.captures.capture import Capture
from retri3d.captures.extent import extent_of
from retri3d.captures.metrics import decibels
from retri3d.captures.photo import Photo
from retri3d.devices import device_named
from retri3d.errors import CaptureError
from retri3d.scenes.fields.few_shot import FeatureFusion, FewShotNerf
from retri3d.scenes.fields.few_shot_file import write_field
from retri3d.scenes.scene import BLACK, WHITE, Details
from retri3d.threads import spread
from retri3d.training.nerf.features import SCALES, FeatureMaps, load_backbone
from retri3d.training.nerf.precision import bfloat16_is_faster
from retri3d.training.nerf.rays import EmptySpace, Rays, render_rays, space_for
from retri3d.training.nerf.schedule import BATCH, RATE, USUAL_STEPS, Patience, resolution_share
from retri3d.training.run import LOG_LINES, Run, State

USUAL_SIDE = 128
MAX_NORM = 1.0
MAX_SOURCE_VIEWS = 8
PROJECTION_STEPS = 8
"""The feature maps are projected afresh this often."""
USUAL_BACKBONE_UPDATES = {"dino": 0, "lora": 16, "multiscale": 2}
VALIDATION_STEPS, VALIDATION_RAYS = 160, 2048
SPARE_FOR_VALIDATION = 16
"""A capture with no validation views gives up one training photo in this many, if it has as many."""


def train_nerf(capture: Capture, run: Run, output: Path) -> None:
    run.plan(USUAL_STEPS)
    trainer = Trainer(capture, run)
    while run.progress < 1 and not (run.settings.stop_early and trainer.patience.exhausted):
        trainer.step()
        run.advance()
        trainer.keep_schedule()
        run.checkpoint(trainer.state)
    trainer.write(output)


class Trainer:
    def __init__(self, capture: Capture, run: Run) -> None:
        self._run, settings = run, run.settings
        self._device = device_named(settings.device)
        self._mixed = bfloat16_is_faster(self._device)
        self._background = WHITE if settings.background == "white" else BLACK
        photos, checked = _split(capture)
        self._shots = spread(lambda photo: photo.load(settings.size, at_most=USUAL_SIDE), photos)
        cameras = [shot.camera for shot in self._shots]
        self._space = space_for(extent_of(capture, cameras), cameras)
        self._rays: dict[float, Rays] = {}
        self._checked = self._validation_rays(checked)

        torch.manual_seed(settings.seed)
        self.maps = None if settings.method == "nerf" else self._feature_maps(photos).to(self._device)
        fusion = FeatureFusion(settings.fusion, self.maps.source_views(self._space)) if self.maps else None
        self.network, self._empty = FewShotNerf(fusion).to(self._device), EmptySpace().to(self._device)
        self._groups = {"network": dict(self.network.named_parameters())}
        if self.maps:
            learned = {name: value for name, value in self.maps.named_parameters() if value.requires_grad}
            self._groups["adapters"] = {name: learned.pop(name) for name in list(learned) if "lora_" in name}
            self._groups["projection"] = learned
        self._optimisers = {
            name: torch.optim.Adam(group.values(), RATE, fused=True) for name, group in self._groups.items() if group
        }
        self.patience = Patience()
        self._errors: list[float] = []
        self._updates, self._encoding_seconds = 0, 0.0
        self._best: dict[str, Tensor] = {}
        self._start(run.resumed)

    def _feature_maps(self, photos: Sequence[Photo]) -> FeatureMaps:
        settings = self._run.settings
        chosen = np.linspace(0, len(photos), min(len(photos), MAX_SOURCE_VIEWS), endpoint=False).astype(int)
        scales = SCALES[settings.method]
        shots = [photos[number].load(at_most=max(scales)) for number in chosen]
        return FeatureMaps(load_backbone(settings.method != "dino"), shots, scales, settings.fusion, self._background)

    def _validation_rays(self, photos: Sequence[Photo]) -> Rays | None:
        if not photos:
            return None
        side = max(self._shots[0].rgb.shape[:2])
        rays = Rays.of([photo.load(side) for photo in photos[:: len(photos) // 16 + 1]], self._space, self._device)
        return rays[np.random.default_rng(0).permutation(len(rays))[:VALIDATION_RAYS]]

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._mixed)

    @property
    def _table(self) -> Tensor | None:
        return self.maps.table if self.maps else None

    def step(self) -> None:
        run, share = self._run, resolution_share(self._run.progress)
        if share not in self._rays:
            shots = [shot.resized(max(round(share * max(shot.rgb.shape[:2])), 1)) for shot in self._shots]
            self._rays = {share: Rays.of(shots, self._space, self._device)}
        rng = run.rng()
        torch.manual_seed(int(rng.integers(1 << 62)))
        rays = self._rays[share][rng.integers(len(self._rays[share]), size=BATCH)]
        behind = rays.colors.new_tensor(
            rng.random((BATCH, 3)) if run.settings.background == "random" else self._background
        )
        with self._precision():
            colors, light, dense = render_rays(self.network, self._table, rays, self._empty)
        error = rays.error(colors, light, behind)
        error.backward()
        self._errors.append(error.item())
        if not math.isfinite(self._errors[-1]):
            raise CaptureError("the training diverged; check the poses, or try another --seed")
        self._empty.note(dense, run.step)
        self._update("network", RATE)
        if self.maps and (run.step + 1) % PROJECTION_STEPS == 0:
            self._update_projection(self.maps)

    def _update_projection(self, maps: FeatureMaps) -> None:
        """Gradient that was gathered over several steps is a larger batch, and Adam's rate goes with its root."""
        maps.back_to_projection()
        self._update("projection", RATE * PROJECTION_STEPS**0.5)
        maps.project()

    def _update(self, group: str, rate: float) -> None:
        optimiser = self._optimisers[group]
        nn.utils.clip_grad_norm_(self._groups[group].values(), MAX_NORM)
        optimiser.param_groups[0]["lr"] = rate * self.patience.rate_share(self._run.progress)
        optimiser.step()
        optimiser.zero_grad()

    def keep_schedule(self) -> None:
        """Validate, update the backbone and log, each when its turn has come."""
        run, metrics = self._run, {}
        planned = run.settings.backbone_updates or USUAL_BACKBONE_UPDATES.get(run.settings.method, 0)
        due = self._updates < min(int(run.progress * (planned + 1)), planned) and run.progress < 1
        if self.maps and self.maps.adapters and due and run.seconds_left > 5 * self._encoding_seconds:
            metrics["feature_change"] = self._update_backbone(self.maps)
        if self._checked and (run.step % VALIDATION_STEPS == 0 or run.progress == 1):
            metrics["validation_psnr"] = self._validate(self._checked)
        if metrics or run.passed(LOG_LINES):
            metrics |= {"psnr": decibels(fmean(self._errors)), "backbone_updates": self._updates}
            self._errors = []
            run.log(metrics)

    def _update_backbone(self, maps: FeatureMaps) -> float:
        """Tells how much the features changed, as a share of their length."""
        before = maps.raw.detach()
        self._update_projection(maps)
        with self._precision():
            maps.back_to_adapters()
        self._update("adapters", RATE)
        with self._precision():
            maps.encode()
        self._updates += 1
        return float((maps.raw.detach() - before).norm() / before.norm())

    @torch.no_grad()
    def _validate(self, rays: Rays) -> float:
        self.network.eval()
        parts = [render_rays(self.network, self._table, rays[at : at + 64], None)[:2] for at in range(0, len(rays), 64)]
        self.network.train()
        colors, light = map(torch.cat, zip(*parts, strict=True))
        error = rays.error(colors, light, light.new_tensor(self._background))
        quality = decibels(float(error))
        epoch = self._run.step * BATCH / sum(shot.rgb.size // 3 for shot in self._shots)
        if resolution_share(self._run.progress) == 1 and self.patience.improved(quality, epoch):
            self._best = {name: value.clone() for name, value in self._current().items()}
        return quality

    def _current(self) -> dict[str, Tensor]:
        """All that a scene file is made from."""
        table = {} if self._table is None else {"table": self._table.detach()}
        return {**self.network.state_dict(), **table, "recent": self._empty.recent(self._run.step)}

    def write(self, output: Path) -> None:
        """The state that validated best."""
        state = dict(self._best or self._current())
        table, recent = state.pop("table", None), state.pop("recent")
        self.network.load_state_dict(state)
        details = Details(cameras=tuple(shot.camera for shot in self._shots), background=self._background)
        cells = self._empty.everywhere(self.network.eval(), table, recent)
        write_field(output, self.network, table, cells, self._space, details)

    def state(self) -> State:
        tensors = {f"empty/{name}": value for name, value in self._empty.state_dict().items()}
        tensors |= {f"best/{name}": value for name, value in self._best.items()}
        for group, parameters in self._groups.items():
            for name, value in parameters.items():
                tensors[f"{group}/{name}"] = value
                tensors |= {f"adam/{name}/{part}": held for part, held in self._optimisers[group].state[value].items()}
        if self.maps:
            gathered = {"raw_gradient": self.maps.raw.grad, "table_gradient": self.maps.table.grad}
            tensors |= {"raw": self.maps.raw, **{name: value for name, value in gathered.items() if value is not None}}
        counts = {"counts": np.array([self._updates, self._encoding_seconds]), "patience": self.patience.state}
        return {name: value.detach().cpu().numpy() for name, value in tensors.items()} | counts

    def _start(self, state: State) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            found = (name for name in state if name.startswith(prefix))
            return {name.removeprefix(prefix): torch.from_numpy(state[name]).to(self._device) for name in found}

        if state:
            self._empty.load_state_dict(under("empty/"))
            self._best, self.patience = under("best/"), Patience(*state["patience"].tolist())
            self._updates, self._encoding_seconds = int(state["counts"][0]), float(state["counts"][1])
            for group, parameters in self._groups.items():
                for name, value in under(f"{group}/").items():
                    parameters[name].data.copy_(value)
                    self._optimisers[group].state[parameters[name]] = under(f"adam/{name}/")
        if self.maps:
            kept, start = under("raw"), self._run.seconds
            with self._precision():
                self.maps.encode(kept.get(""))
            self._encoding_seconds = self._encoding_seconds or self._run.seconds - start
            self.maps.raw.grad, self.maps.table.grad = kept.get("_gradient"), under("table_gradient").get("")
        if not state:
            self.network.open_half(torch.rand(1024, 3, device=self._device) - 0.5, self._table)


def _split(capture: Capture) -> tuple[Sequence[Photo], Sequence[Photo]]:
    """Training and validation photos. Test views are never looked at."""
    if capture.validation or len(capture.train) < SPARE_FOR_VALIDATION:
        return capture.train, capture.validation
    spared = capture.train[SPARE_FOR_VALIDATION // 2 :: SPARE_FOR_VALIDATION]
    return [photo for photo in capture.train if photo not in spared], spared
