"""Where PyTorch runs. Only a process that is to load it may ask."""

from functools import cache
from importlib.metadata import version
from typing import Any

from retri3d.errors import DeviceError

_chosen = "auto"


def use_device(name: str) -> None:
    """For all that this process loads from now on."""
    global _chosen
    _chosen = name
    if name not in ("auto", "cpu"):
        device_named(name)


def chosen_device() -> str:
    return _chosen


def accelerator() -> Any:
    """The GPU in use, or None."""
    if _chosen == "cpu" or (_chosen == "auto" and _has_no_gpu_support()):
        return None
    device = device_named(_chosen)
    return None if device.type == "cpu" else device


@cache
def _has_no_gpu_support() -> bool:
    """Told without the seconds that importing it takes."""
    return version("torch").endswith("+cpu")


@cache
def device_named(name: str) -> Any:
    import torch

    try:
        device = torch.device(
            (torch.accelerator.current_accelerator(check_available=True) or "cpu") if name == "auto" else name
        )
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise DeviceError(f"the device {name!r} cannot be used: {str(error).splitlines()[0][:200]}") from None
    return device
