"""What a training is asked to do."""

from dataclasses import dataclass
from typing import Literal, get_args

from retri3d.errors import InputError
from retri3d.limits import MAX_TRAINING_SIDE, MIN_PHOTO_SIDE

Method = Literal["splat", "nerf", "dino", "lora", "multiscale"]
Fusion = Literal["mean", "gated", "attention"]
Background = Literal["random", "black", "white"]


@dataclass(frozen=True)
class Settings:
    method: Method = "splat"
    frames: tuple[int, ...] | None = None
    """Which training photos to use, counted from 0 after the holdout."""
    holdout: int | None = None
    """Leave out every Nth photo, from the first."""
    size: int | None = None
    """The photos' longer side."""
    minutes: float | None = None
    """Fit the whole training into this time."""
    steps: int | None = None
    """With `minutes` too, whichever ends first."""
    background: Background = "random"
    """Behind photos that are partly transparent. A random one makes the scene right on any."""
    seed: int = 0
    fusion: Fusion = "attention"
    backbone_updates: int | None = None
    """How often, over the whole training, LoRA's gradient is passed through DINO."""
    stop_early: bool = True
    """Either way, a NeRF is written as it was when it validated best."""
    device: str = "auto"
    wandb: str | None = None
    """A Weights & Biases project to send the metrics to."""

    def __post_init__(self) -> None:
        for name, choices in (("method", Method), ("fusion", Fusion), ("background", Background)):
            if getattr(self, name) not in get_args(choices):
                raise InputError(f"{name} must be one of {', '.join(get_args(choices))}, not {getattr(self, name)!r}")
        if self.size is not None and not MIN_PHOTO_SIDE <= self.size <= MAX_TRAINING_SIDE:
            raise InputError(f"size must be {MIN_PHOTO_SIDE} to {MAX_TRAINING_SIDE} px, not {self.size}")
        for name, above in (("minutes", 0), ("steps", 0), ("holdout", 1), ("backbone_updates", 0), ("seed", -1)):
            if (value := getattr(self, name)) is not None and not above < value < float("inf"):
                raise InputError(f"{name} must be above {above}, not {value}")
