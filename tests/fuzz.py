"""Coverage-guided fuzzing of every reader, under a memory cap. It needs atheris, on Linux.

python tests/fuzz.py -max_total_time=600
"""

import resource
import struct
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["retri3d"], exclude=["retri3d.lanes"]):
    from retri3d.scenes import formats  # Kernels are imported later, and so stay as Numba needs them.

from samples import try_damaged, write_samples

MEMORY = 3 << 30


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        samples = list(write_samples(Path(folder)).values())
        for scene, file in samples:
            try_damaged(scene, file, [(0, file.read_bytes()[0] & 0xFC)])
            formats.open_scene(scene)
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))

        def attempt(data: bytes) -> None:
            if changes := list(struct.iter_unpack("<HB", data[1 : 1 + (len(data) - 1) // 3 * 3])):
                try_damaged(*samples[data[0] % len(samples)], changes)

        limits = [
            "-max_len=25",
            "-timeout=20",
            f"-rss_limit_mb={MEMORY >> 20}",
            f"-artifact_prefix={tempfile.gettempdir()}/",
        ]
        atheris.Setup([*sys.argv, *limits], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
