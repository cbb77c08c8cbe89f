"""The paper's schedules. An epoch is as many rays as the training photos have pixels."""

import math
from dataclasses import astuple, dataclass

import numpy as np

RATE = 2e-4
BATCH = 256
USUAL_STEPS = 4000
PLATEAU_EPOCHS, PLATEAU_FACTOR = 10, 0.5
PATIENCE_EPOCHS = 20
RESOLUTIONS = ((0.05, 0.25), (0.15, 0.5))
"""Until this progress, photos have this share of their size."""


def resolution_share(progress: float) -> float:
    return next((share for until, share in RESOLUTIONS if progress < until), 1.0)


@dataclass
class Patience:
    """Cosine annealing, halving on a plateau, and early stopping."""

    best: float = -math.inf
    best_epoch: float = 0
    halved_epoch: float = 0
    epoch: float = 0
    """Of the last validation."""
    factor: float = 1.0

    def improved(self, quality: float, epoch: float) -> bool:
        self.epoch = epoch
        if quality > self.best:
            self.best, self.best_epoch = quality, epoch
            return True
        if epoch >= max(self.best_epoch, self.halved_epoch) + PLATEAU_EPOCHS:
            self.factor, self.halved_epoch = self.factor * PLATEAU_FACTOR, epoch
        return False

    @property
    def exhausted(self) -> bool:
        return self.epoch >= self.best_epoch + PATIENCE_EPOCHS

    def rate_share(self, progress: float) -> float:
        return self.factor * (1 + math.cos(math.pi * progress)) / 2

    @property
    def state(self) -> np.ndarray:
        return np.array(astuple(self))
