"""Neural graphics noise analysis (the paper's 3.3): artifacts' activations follow one Gaussian."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import expit

from retri3d.arrays import Float32
from retri3d.atomic import replacing
from retri3d.errors import InputError

REGULARISER = 1e-3
"""Eq. 1's epsilon, as a share of the mean variance."""
CUTOFF_QUANTILE = 0.75
"""Random views are mostly noise: a pixel is as likely clean as not when it lies further out than this share of them."""


@dataclass(frozen=True)
class NoiseModel:
    """The Gaussian that the activations of artifact pixels follow."""

    mean: Float32[np.ndarray, "c"]
    whitening: Float32[np.ndarray, "c c"]
    """Maps a centred activation to unit covariance: its length is then the Mahalanobis distance."""
    cutoff: float
    """Eq. 3's c."""
    slope: float
    """Eq. 3's alpha."""
    layer: int
    fingerprint: str
    """Of the model whose activations these are."""

    @classmethod
    def fit(cls, batches: Iterable[Float32[np.ndarray, "n c"]], layer: int, fingerprint: str) -> Self:
        """Eq. 1. The paper gives no values for Eq. 3, so they are read off the same activations."""
        activations = np.concatenate(list(batches))
        covariance = np.cov(activations, rowvar=False)
        covariance += (REGULARISER * covariance.diagonal().mean() + 1e-12) * np.eye(len(covariance))
        mean = activations.mean(axis=0)
        whitening = np.triu(np.linalg.inv(np.linalg.cholesky(covariance)).T).astype(np.float32)
        distances = np.linalg.norm((activations - mean) @ whitening, axis=-1)
        slope = 2 / max(float(distances.std()), 1e-6)
        return cls(mean, whitening, float(np.quantile(distances, CUTOFF_QUANTILE)), slope, layer, fingerprint)

    def distance(self, activations: Float32[np.ndarray, "... c"]) -> Float32[np.ndarray, "..."]:
        """Eq. 2."""
        whitened = (activations - self.mean).reshape(-1, len(self.mean)) @ self.whitening
        return np.linalg.norm(whitened, axis=-1).reshape(activations.shape[:-1])

    def clean_score(self, activations: Float32[np.ndarray, "... c"]) -> Float32[np.ndarray, "..."]:
        """Eq. 3: near 0 for noise, near 1 for content."""
        return expit(self.slope * (self.distance(activations) - self.cutoff))

    def save(self, path: Path) -> None:
        with replacing(path) as draft, draft.open("wb") as stream:
            np.savez_compressed(stream, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as file:
                return cls(**{name: values if values.ndim else values.item() for name, values in file.items()})
        except Exception as error:  # NumPy passes on the errors of zip, zlib and the file system.
            raise InputError(f"{path}: not a noise model: {error}") from None
