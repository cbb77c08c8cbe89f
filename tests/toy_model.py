"""An encoder plug-in that knows colours and nothing else, so that answers are known by construction."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np

from retri3d.camera import unit
from retri3d.vision.encoder import Encoding, Glance
from retri3d.vision.regions import window_masks

COLORS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0), "purple": (1, 0, 1)}
WIDTH, PATCH = 16, 8


def install_toy_model(folder):
    (info := folder / "toy_model-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toy-model\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[retri3d.encoders]\ntoy = toy_model:ToyModel\n")


def patches_of(pictures):
    side = pictures.shape[1] // PATCH
    return pictures.reshape(len(pictures), side, PATCH, side, PATCH, -1)


def shares_of(pictures):
    """For each patch, how much of it has each colour; the last dimension is everything else."""
    matches = (unit(pictures + 0.0) @ unit(list(COLORS.values())).T > 0.95) & (pictures.max(axis=3, keepdims=True) > 60)
    shares = np.pad(patches_of(matches).mean(axis=(2, 4)), ((0, 0), (0, 0), (0, 0), (0, WIDTH - len(COLORS))))
    shares[..., -1] = 1.2 - shares.sum(axis=-1)
    return shares.astype(np.float32)


@dataclass(frozen=True)
class ToyModel:
    variant: str = ""
    size = 112
    noise_layer = 1

    @property
    def name(self):
        return f"toy:{self.variant}"

    @property
    def fingerprint(self):
        return f"toy{self.variant}"

    def encoder(self):
        return self

    def text_encoder(self):
        return self

    def embed(self, texts):
        vectors = np.zeros((len(texts), WIDTH), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            if text in COLORS:
                vector[list(COLORS).index(text)] = 1
            else:
                vector[len(COLORS) : -1] = np.random.default_rng(crc32(text.encode())).normal(
                    size=WIDTH - len(COLORS) - 1
                )
        return unit(vectors)

    def activations(self, pictures, layer):
        """Sharp edges, which noise lacks."""
        edges = np.abs(np.diff(pictures.astype(np.float32), axis=2, append=pictures[:, :, -1:]))
        return patches_of(edges).mean(axis=(2, 4))

    def glance(self, pictures, layer):
        vectors = unit(shares_of(pictures).mean(axis=(1, 2)))
        halves = [half.mean(axis=(1, 2)) / 255 for half in np.split(pictures.astype(np.float32), 2, axis=1)]
        return list(map(Glance, self.activations(pictures, layer), vectors, np.concatenate(halves, axis=1)))

    def encode(self, pictures):
        masks = window_masks(self.size // PATCH)
        return [Encoding(unit(np.tensordot(masks, shares, 2)), masks) for shares in shares_of(pictures)]
