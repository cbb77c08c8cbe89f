"""The few-shot study: every method at one budget, giving the paper's Table I, its picture grid and its curves."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from retri3d.atomic import replacing
from retri3d.camera import Camera
from retri3d.captures.layouts import open_capture
from retri3d.captures.photo import Photo
from retri3d.captures.scoring import score_views
from retri3d.errors import InputError
from retri3d.scenes.formats import open_scene
from retri3d.scenes.scene import BLACK, Bounds, Color, Frame, Scene
from retri3d.training.curves import CURVES, draw_curves
from retri3d.training.nerf.schedule import BATCH, USUAL_STEPS
from retri3d.training.run import Report, read_log
from retri3d.training.settings import Settings
from retri3d.training.train import train

METHODS = ("nerf", "dino", "lora", "multiscale")
PAPER_TABLE = {"nerf": 14.71, "dino": 12.99, "lora": 12.97, "multiscale": 12.94}
STUDY = Settings(frames=(0, 1, 2, 3, 4), size=64, steps=USUAL_STEPS, background="black", stop_early=False)
PAPER_STEPS = 200 * 5 * 128**2 // BATCH
PAPER = replace(STUDY, size=128, steps=PAPER_STEPS, backbone_updates=PAPER_STEPS, stop_early=True)
"""200 epochs, with the backbone updated at every step."""
GRID_VIEWS = 5
FLOOR = "all black"


@dataclass(frozen=True)
class Study:
    """Whatever is finished in `folder` is kept, so a study can be stopped, resumed and added to."""

    capture: Path
    folder: Path
    settings: Settings
    every: int | None = None

    def run(
        self, methods: Sequence[str], seeds: Sequence[int], report: Callable[[str, float], None]
    ) -> list[dict[str, Any]]:
        """`report` is told what is being done, and which share of it is done."""
        self._claim_folder()
        photos = open_capture(self.capture).scored(self.every or self.settings.holdout)
        if not self._result(FLOOR).exists():
            self._score(FLOOR, _Nothing(), photos, {"method": FLOOR}, report)
        for seed in seeds:
            for method in methods:
                if not self._result(name := f"{method}-{seed}").exists():
                    self._train_and_score(name, replace(self.settings, method=method, seed=seed), photos, report)  # type: ignore[arg-type]
        rows = {
            path.name.removesuffix(".result.json"): json.loads(path.read_bytes())
            for path in self.folder.glob("*.result.json")
        }
        order = (FLOOR, *METHODS, "splat")
        names = sorted(rows, key=lambda name: (order.index(rows[name]["method"]), name))
        (self.folder / "table.md").write_text(table([rows[name] for name in names]))
        draw_curves({name: self._log(name) for name in names[1:]}, self.folder / CURVES)
        self._draw_grid(names[1:], photos)
        return [rows[name] for name in names]

    def _claim_folder(self) -> None:
        file = self.folder / "study.json"
        text = json.dumps([self.capture.resolve().name, self.every, asdict(self.settings)])
        if file.exists() and file.read_text() != text:
            raise InputError(f"{self.folder} holds a study with other settings; name another folder")
        if not file.exists() and self.folder.exists() and any(self.folder.iterdir()):
            raise InputError(f"{self.folder} is not empty; name a new folder")
        with replacing(file) as draft:
            draft.write_text(text)

    def _result(self, name: str) -> Path:
        return self.folder / f"{name}.result.json"

    def _log(self, name: str) -> list[Report]:
        return read_log(self.folder / f"{name}.training")

    def _train_and_score(
        self, name: str, settings: Settings, photos: Sequence[Photo], report: Callable[[str, float], None]
    ) -> None:
        if not (self.folder / name).exists():
            train(
                self.capture,
                self.folder / name,
                progress=lambda line: report(f"training {name}", line.progress),
                **asdict(settings),
            )
        log = self._log(name)
        validated = [line for line in log if "validation_psnr" in line.metrics]
        facts = {
            "method": settings.method,
            "seed": settings.seed,
            "steps": log[-1].step,
            "backbone_updates": int(log[-1].metrics.get("backbone_updates", 0)),
            "minutes": log[-1].seconds / 60,
            "training_psnr": log[-1].metrics["psnr"],
            "validation_psnr": max((line.metrics["validation_psnr"] for line in validated), default=None),
        }
        self._score(name, open_scene(self.folder / name), photos, facts, report)

    def _score(
        self,
        name: str,
        scene: Scene,
        photos: Sequence[Photo],
        facts: dict[str, Any],
        report: Callable[[str, float], None],
    ) -> None:
        scores = score_views(
            scene, photos, self.settings.size, BLACK, lambda done, total: report(f"scoring {name}", done / total)
        )
        with replacing(self._result(name)) as draft:
            draft.write_text(json.dumps(facts | asdict(scores)))

    def _draw_grid(self, names: Sequence[str], photos: Sequence[Photo]) -> None:
        """The photos, then a row for each run, in the table's order."""
        shots = [photos[number * len(photos) // GRID_VIEWS].load(self.settings.size) for number in range(GRID_VIEWS)]
        rows = [np.hstack([shot.rgb for shot in shots])]
        for scene in (open_scene(self.folder / name) for name in names):
            rows.append(np.hstack([scene.render(shot.camera).rgb for shot in shots]))
        grid = Frame(np.vstack(rows)).picture()
        zoom = max(192 // len(shots[0].rgb), 1)
        grid.resize((grid.width * zoom, grid.height * zoom), Image.Resampling.NEAREST).save(self.folder / "grid.png")


class _Nothing:
    bounds: Bounds = np.zeros((2, 3))

    def render(self, camera: Camera, background: Color = BLACK) -> Frame:
        return Frame(np.full((camera.height, camera.width, 3), background, np.float32))


def table(rows: Sequence[dict[str, Any]]) -> str:
    columns = {
        "method": "",
        "seed": "",
        "psnr": ".2f",
        "ssim": ".3f",
        "lpips": ".3f",
        "paper_psnr": ".2f",
        "training_psnr": ".1f",
        "steps": "",
        "backbone_updates": "",
        "minutes": ".1f",
    }
    rows = [row | {"paper_psnr": PAPER_TABLE.get(row["method"])} for row in rows]
    cells = [
        ["" if row.get(name) is None else format(row[name], spec) for name, spec in columns.items()] for row in rows
    ]
    lines = [[name.replace("_", " ") for name in columns], ["---"] * len(columns), *cells]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
