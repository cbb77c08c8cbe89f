"""A checkpoint's tensors as NumPy arrays that lie in its files, so that only those in use are read."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from retri3d import worker
from retri3d.atomic import replacing
from retri3d.errors import ModelError
from retri3d.vision.checkpoint import Checkpoint
from retri3d.vision.models import cached_path

FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}


class Weights:
    def __init__(self, checkpoint: Checkpoint, prefix: str) -> None:
        """Names that start with `prefix` are known without it."""
        self._model = checkpoint.name
        try:
            tensors = (each for path in _readable_files(checkpoint) for each in _mapped(path))
            self._stored = {name.removeprefix(prefix): tensor for name, tensor in tensors}
        except SafetensorError as error:
            raise ModelError(f"the weights of {checkpoint.name} are damaged ({error}); download them again") from None
        self._floats: dict[str, np.ndarray] = {}

    def stored(self, name: str) -> np.ndarray:
        """In the file's own precision."""
        if name not in self._stored:
            raise ModelError(f"{self._model} lacks weights, such as {name}")
        return self._stored[name]

    def __getitem__(self, name: str) -> np.ndarray:
        """As float32."""
        if name not in self._floats:
            self._floats[name] = np.require(self.stored(name), np.float32, "A")
        return self._floats[name]


def _mapped(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """safetensors, which has checked the file, would copy them."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if entry.get("dtype") in FLOATS:
            yield name, data[start:][slice(*entry["data_offsets"])].view(FLOATS[entry["dtype"]]).reshape(entry["shape"])


def _readable_files(checkpoint: Checkpoint) -> list[Path]:
    """NumPy reads neither pickles nor bfloat16, so such checkpoints are converted, once."""
    files = checkpoint.weight_files
    if files[0].suffix == ".safetensors":
        first, *_ = (safe_open(file, "numpy") for file in files)
        if all(first.get_slice(name).get_dtype() != "BF16" for name in first.keys()):  # noqa: SIM118
            return files
    converted = cached_path(checkpoint, "float32.safetensors")
    if not converted.exists():
        worker.call(_convert, files, converted)
    return [converted]


def _convert(files: list[Path], target: Path) -> None:
    import torch
    from safetensors.torch import load_file, save_file

    weights: dict[str, torch.Tensor] = {}
    for file in files:
        try:
            tensors = load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
        except Exception as error:  # Each weight format has its own errors.
            raise ModelError(f"{file} cannot be loaded: {str(error).splitlines()[0]}") from None
        weights |= {name: tensor.float().contiguous() for name, tensor in tensors.items()}
    with replacing(target) as draft:
        save_file(weights, draft)
