"""A real server on loopback, in a process of its own."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx


@contextmanager
def serving(library, *options):
    command = [sys.executable, "-m", "retri3d", "serve", "--library", str(library), "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://\S+", process.stderr.readline())[0]
            httpx.get(address, timeout=60, trust_env=False)
            yield address.removesuffix("/")
        finally:
            process.terminate()
