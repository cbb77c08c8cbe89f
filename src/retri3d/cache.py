"""Where this machine keeps what retri3d can derive again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("RETRI3D_CACHE") or user_cache_path("retri3d"))
