"""A training in progress: how far it has come, its log, and the checkpoint from which it resumes."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from retri3d.atomic import replacing
from retri3d.errors import InputError
from retri3d.training.settings import Settings

LOG, CHECKPOINT = "log.jsonl", "checkpoint"
LOG_LINES = 100
CHECKPOINT_SECONDS = 30.0
FINISHING_SHARE = 0.04
"""Of the minutes, this is kept for writing the scene."""
State = dict[str, np.ndarray]


@dataclass(frozen=True)
class Report:
    """A line of the log."""

    step: int
    progress: float
    seconds: float
    metrics: dict[str, float]


class Run:
    """Schedules follow `progress`, so that a training that is given minutes ends as settled as one given steps."""

    def __init__(
        self, folder: Path, settings: Settings, identity: str, started: float, listen: Callable[[Report], None]
    ):
        """A checkpoint in `folder` is taken up if it has the same `identity`. `started` is on the monotonic clock."""
        self.settings, self.step = settings, 0
        self.progress = self._before = 0.0
        self.resumed: State = {}
        self._folder, self._identity, self._started, self._listen = folder, identity, started, listen
        self._steps: int | None = None
        self._mark: tuple[float, float] | None = None
        self._saved = time.monotonic()
        self._tracker = _tracker(settings)
        folder.mkdir(parents=True, exist_ok=True)
        self._resume()
        earlier = read_log(folder) if self.resumed else []
        (folder / LOG).write_text("".join(_line(report) for report in earlier if report.step <= self.step))

    def _resume(self) -> None:
        try:
            with safe_open(self._folder / CHECKPOINT, "np") as file:
                facts, names = json.loads(file.metadata()["run"]), file.keys()
                if facts["identity"] == self._identity:
                    self.resumed = {name: file.get_tensor(name) for name in names}
                    self.step, self.progress = facts["step"], facts["progress"]
                    self._started -= facts["seconds"]
        except (FileNotFoundError, SafetensorError):
            pass

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        minutes = self.settings.minutes
        return float("inf") if minutes is None else 60 * minutes * (1 - FINISHING_SHARE) - self.seconds

    def plan(self, usual_steps: int, most_steps: int | None = None) -> None:
        """`most_steps` are worth taking where there are minutes to spare."""
        self._steps = self.settings.steps or (most_steps if self.settings.minutes else usual_steps)

    def rng(self) -> np.random.Generator:
        """The same for a step whether or not the run was interrupted."""
        return np.random.default_rng([self.settings.seed, self.step])

    def advance(self) -> None:
        self.step, self._before = self.step + 1, self.progress
        shares = [self.progress, self.step / self._steps if self._steps else 0.0]
        if self.settings.minutes:
            # What is left of the schedule is spread over the time that is left after the first step.
            begun, left = self._mark = self._mark or (self.progress, max(self.seconds_left, 1e-9))
            shares.append(1 - (1 - begun) * self.seconds_left / left)
        self.progress = min(max(shares), 1.0)

    def passed(self, parts: int) -> bool:
        """Whether the last step finished one of so many equal parts of the training."""
        return int(self.progress * parts) > int(self._before * parts)

    def checkpoint(self, state: Callable[[], State]) -> None:
        """If it is time for one."""
        if time.monotonic() - self._saved > CHECKPOINT_SECONDS and self.progress < 1:
            facts = {"identity": self._identity, "step": self.step, "progress": self.progress, "seconds": self.seconds}
            with replacing(self._folder / CHECKPOINT) as draft:
                tensors = {name: np.require(value, requirements="C") for name, value in state().items()}
                save_file(tensors, draft, {"run": json.dumps(facts)})
            self._saved = time.monotonic()

    def log(self, metrics: Mapping[str, float]) -> None:
        report = Report(self.step, self.progress, self.seconds, {name: float(value) for name, value in metrics.items()})
        with (self._folder / LOG).open("a") as stream:
            stream.write(_line(report))
        if self._tracker:
            self._tracker.log(report.metrics, step=self.step)
        self._listen(report)

    def finish(self) -> None:
        (self._folder / CHECKPOINT).unlink(missing_ok=True)
        if self._tracker:
            self._tracker.finish()


def read_log(folder: Path) -> list[Report]:
    """A last line that was cut short is passed over."""
    lines = (folder / LOG).read_text().split("\n")[:-1] if (folder / LOG).is_file() else []
    return [Report(**json.loads(line)) for line in lines]


def _line(report: Report) -> str:
    return json.dumps(asdict(report)) + "\n"


def _tracker(settings: Settings) -> Any:
    if not settings.wandb:
        return None
    try:
        import wandb
    except ImportError:
        raise InputError("Weights & Biases is not installed; run: pip install 'retri3d[wandb]'") from None
    return wandb.init(project=settings.wandb, config=asdict(settings))
