"""Read PyTorch checkpoints and their configs as plain data. Nothing in them is ever run."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.fields.network import Tensors

MAX_CONFIG_BYTES = 4 << 20


def load_checkpoint(path: Path) -> dict[str, Any]:
    """Besides tensors and plain values, only the NumPy scalars that nerfstudio's schedulers hold are let in."""
    import torch

    scalar = np.float64().__reduce__()[0]
    allowed: list[Any] = [scalar, (scalar, "numpy.core.multiarray.scalar"), np.dtype]
    try:
        with torch.serialization.safe_globals(
            [*allowed, np.dtypes.Float64DType, np.dtypes.Float32DType, np.dtypes.Int64DType]
        ):
            checkpoint = torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, AssertionError) as error:
        if found := re.search(r"GLOBAL (\S+)", str(error)):
            raise SceneError(
                f"it holds a Python object ({found[1]}) that could run code, so it is not loaded"
            ) from None
        raise SceneError("damaged, or not a PyTorch checkpoint") from None
    if not isinstance(checkpoint, dict):
        raise SceneError("a PyTorch file, but not the checkpoint of a scene")
    return checkpoint


def arrays(state: Mapping[str, Any], *, finite: bool = True) -> Tensors:
    """The tensors of a state dict, in float32. A network with weights that are not finite would draw noise."""
    found = {}
    for name, value in state.items():
        if hasattr(value, "detach"):
            # A few bytes can declare a vast tensor that repeats them.
            if value.numel() * value.element_size() > value.untyped_storage().nbytes():
                raise SceneError(f"its tensor {name} is larger than its data")
            found[name] = np.array(value.detach().float().numpy(), copy=None, order="C")
            if finite and not np.isfinite(found[name]).all():
                raise SceneError(f"its tensor {name} is not finite: the training diverged")
    return found


def read_config(path: Path, purpose: str) -> dict[str, Any]:
    """YAML, with Python's objects read as the dicts, lists and strings that they were dumped as."""
    import yaml

    class PlainLoader(yaml.SafeLoader):
        def plain(self, _: str, node: Any) -> Any:
            if isinstance(node, yaml.MappingNode):
                return self.construct_mapping(node)
            return self.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else node.value

    PlainLoader.add_multi_constructor("tag:yaml.org,2002:python/", PlainLoader.plain)
    try:
        config = PlainLoader(read_small(path, purpose)).get_single_data()
    except yaml.YAMLError as error:
        raise SceneError(f"{path.name} is damaged: {' '.join(str(error).split())}") from None
    if not isinstance(config, dict):
        raise SceneError(f"{path.name} holds no settings")
    return config


def read_small(path: Path, purpose: str) -> bytes:
    if not path.is_file():
        raise SceneError(f"the run's {path.name} is missing from {path.parent}; it alone tells {purpose}")
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise SceneError(f"{path.name} is larger than the limit of {MAX_CONFIG_BYTES >> 20} MB")
    return path.read_bytes()
