"""Choose the precision of training."""

import time

import torch

WORTHWHILE = 1.5


def bfloat16_is_faster(device: torch.device) -> bool:
    """By trial, since a processor without it emulates it slowly. Unlike float16, it needs no loss scaling."""
    try:
        return _seconds(device, torch.float32) > WORTHWHILE * _seconds(device, torch.bfloat16)
    except (RuntimeError, TypeError):
        return False


def _seconds(device: torch.device, dtype: torch.dtype) -> float:
    rows = torch.ones(256 if device.type == "cpu" else 65_536, 256, device=device, dtype=dtype)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        (rows @ rows[:256].T)[0, 0].item()
        times.append(time.perf_counter() - start)
    return min(times)
