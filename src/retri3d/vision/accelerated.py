"""The image tower's layers on a GPU, through transformers."""

from typing import Any

import numpy as np
import torch
import transformers

from retri3d.errors import ModelError
from retri3d.vision.checkpoint import Checkpoint


class AcceleratedLayers:
    def __init__(self, checkpoint: Checkpoint, device: Any, precision: str) -> None:
        transformers.logging.set_verbosity_error()  # It would list every weight of the text side as unexpected.
        transformers.logging.disable_progress_bar()
        kind = transformers.SiglipVisionModel if checkpoint.family == "siglip" else transformers.CLIPVisionModel
        try:
            network = kind.from_pretrained(checkpoint.folder, dtype=getattr(torch, precision))
        except Exception as error:  # Each weight format has its own errors.
            raise ModelError(f"{checkpoint.name} cannot be loaded: {str(error).splitlines()[0]}") from error
        self._layers = getattr(network, "vision_model", network).encoder.layers.eval().to(device)
        self._device, self._precision = device, network.dtype

    @torch.inference_mode()
    def __call__(self, tokens: np.ndarray, last: int) -> list[np.ndarray]:
        hidden = torch.tensor(tokens).to(self._device, self._precision)
        return list(torch.stack([hidden := layer(hidden, None) for layer in self._layers[:last]]).float().cpu().numpy())
