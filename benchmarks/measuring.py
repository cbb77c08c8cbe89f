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

Result = TypeVar("Result")
HERE = Path(__file__).parent


def parser(description: str) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder that docs/benchmarks.md describes")
    return arguments


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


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
