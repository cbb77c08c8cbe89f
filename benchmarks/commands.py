"""Seconds and peak memory of the commands, each as a fresh process. It needs a POSIX system."""

import os
import subprocess
import sys
import tempfile

from measuring import parser, timed


def run(title: str, *arguments: object) -> None:
    def wait() -> int:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{title} failed")
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    peak, seconds = timed(wait)
    print(f"{title}: {seconds:.2f} s; the largest process peaks at {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    suburb = parser(__doc__).parse_args().data / "scenes/suburb"
    with tempfile.TemporaryDirectory() as os.environ["RETRI3D_LIBRARY"]:
        run("import torch", "-c", "import torch")
        run("--help", "-m", "retri3d", "--help")
        run("add suburb", "-m", "retri3d", "add", suburb)
        run("add it again", "-m", "retri3d", "add", suburb)
        run("list", "-m", "retri3d", "list")
        run("search", "-m", "retri3d", "search", "church")
