"""Pretrained models, from the Hugging Face hub. The network is used only for one that is not on this machine."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from retri3d.errors import ModelError

PLAIN_FILES = ("config.json", "model.safetensors")


def model_folder(name: str, variable: str) -> Path:
    """Of a model that is a config and one file of weights. The environment's `variable` may name another."""
    name = os.environ.get(variable) or name
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    return from_hub(name, None, [PLAIN_FILES], lambda held: (held / PLAIN_FILES[1]).is_file(), f"set {variable} to it")


def from_hub(
    repository: str, revision: str | None, choices: Sequence[Sequence[str]], whole: Callable[[Path], bool], advice: str
) -> Path:
    """Download each of the `choices` of files in turn, until the model is `whole`."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's layout is documented, and a search need not wait for the client to be imported.
    snapshots = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    if revision and whole(snapshots / revision):
        return snapshots / revision
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision)
        if isinstance(config, str) and whole(Path(config).parent):
            return Path(config).parent
        for patterns in choices:
            if whole(folder := Path(snapshot_download(repository, revision=revision, allow_patterns=list(patterns)))):
                break
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise ModelError(
            f"the model {repository} is not on this machine and could not be downloaded ({type(error).__name__}). "
            f"Where there is a network, run 'hf download {repository} --local-dir FOLDER'; "
            f"then copy the folder here and {advice}"
        ) from error
    return folder
