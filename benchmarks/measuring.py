"""What the benchmarks share."""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import httpx
import numpy as np

from retri3d.vision.models import find_model

Result = TypeVar("Result")
HERE = Path(__file__).parent


def parser(description: str) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder that docs/benchmarks.md describes")
    return arguments


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def best(work: Callable[[], object], times: int = 3) -> float:
    return min(timed(work)[1] for _ in range(times))


def row(what: str, seconds: float, beside: str, theirs: float) -> None:
    print(f"| {what} | {seconds:.3g} | {beside} | {theirs:.3g} | {seconds / theirs:.2f} |", flush=True)


def picture_seconds() -> tuple[float, float]:
    """Of our image tower, with its regions, and of transformers' in float32 at its best batch size. By turns."""
    import torch
    import transformers

    model, pictures = find_model(), np.random.default_rng(0).integers(0, 256, (8, 224, 224, 3), np.uint8)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    ours, plain = model.encoder(), transformers.SiglipVisionModel.from_pretrained(model.folder)
    pixels = torch.tensor(pictures).permute(0, 3, 1, 2) / 127.5 - 1
    with torch.inference_mode():
        ways = [lambda: ours.encode(pictures), *(lambda n=n: list(map(plain, pixels.split(n))) for n in (1, 4, 8))]
        own, *theirs = np.min([[timed(way)[1] for way in ways] for _ in range(4)], axis=0) / len(pictures)
    return own, min(theirs)


def psnr(one: np.ndarray, other: np.ndarray) -> float:
    return float(-10 * np.log10(np.mean((one - other) ** 2)))


def query_texts(data: Path) -> list[str]:
    return [line.partition("\t")[0] for line in (data / "queries.tsv").read_text("utf-8").splitlines()[1:]]


@contextmanager
def served(library: Path) -> Iterator[httpx.Client]:
    command = [sys.executable, "-m", "retri3d", "serve", "--library", library, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            with httpx.Client(base_url=re.search(r"http://\S+", process.stderr.readline())[0], timeout=300) as client:
                client.get("/api/search?q=warm").raise_for_status()
                yield client
        finally:
            process.terminate()
