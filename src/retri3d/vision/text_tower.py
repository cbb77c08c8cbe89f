"""The text side of SigLIP and CLIP."""

from collections.abc import Sequence

import numpy as np

from retri3d.arrays import Float32, Integer
from retri3d.camera import unit
from retri3d.vision.checkpoint import Checkpoint
from retri3d.vision.tokenizing import load_tokenizer
from retri3d.vision.transformer import Transformer

BATCH = 16


class TextTower:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._causal, self._network = checkpoint.family == "clip", Transformer(checkpoint, "text")
        # Most of the model, and a query needs a few of its rows.
        self._token_table = self._network.weights.stored("embeddings.token_embedding.weight")
        self._positions = self._network.weights["embeddings.position_embedding.weight"]
        self._tokenize = load_tokenizer(checkpoint.folder, checkpoint.family, len(self._positions))

    def embed(self, texts: Sequence[str]) -> Float32[np.ndarray, "n d"]:
        tokens = [self._tokenize(text) for text in texts]
        # A text's vector is read at its last token. Only CLIP's texts differ in length, and it never looks ahead.
        ends = np.array([len(text) - 1 for text in tokens])
        ids = np.array([text + [0] * (ends.max() + 1 - len(text)) for text in tokens])
        batches = (slice(first, first + BATCH) for first in range(0, len(ids), BATCH))
        return unit(np.concatenate([self._forward(ids[batch], ends[batch]) for batch in batches]))

    def _forward(self, ids: Integer[np.ndarray, "n tokens"], ends: Integer[np.ndarray, "n"]) -> np.ndarray:
        network, seen = self._network, np.tri(ids.shape[1], dtype=bool) if self._causal else None
        hidden = self._token_table[ids] + self._positions[: ids.shape[1]]
        for index in range(network.depth):
            hidden = network.layer(hidden, index, seen, only=ends if index == network.depth - 1 else None)
        last = network.normalise(hidden[:, 0], "final_layer_norm.")
        return network.linear(last, "text_projection.", biased=False) if self._causal else network.linear(last, "head.")
