"""SigLIP and CLIP checkpoints in transformers' layout, on the Hugging Face hub or in a folder."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from retri3d.errors import ModelError
from retri3d.hub import from_hub
from retri3d.vision.encoder import Encoder, TextEncoder
from retri3d.vision.tokenizing import VOCABULARIES

FAMILIES = ("siglip", "clip")
SMALL_FILES = ("config.json", "preprocessor_config.json")
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
"""In order of preference."""
FINGERPRINT_SAMPLES = 256


@dataclass(frozen=True)
class Checkpoint:
    name: str = field(compare=False)
    folder: Path
    fingerprint: str

    @classmethod
    def find(cls, name: str) -> Self:
        """The network is used only for a model that is not on this machine."""
        folder = Path(name).expanduser()
        if folder.is_dir():
            folder = folder.resolve()
            name = str(folder)
        elif folder.is_absolute() or name.startswith("."):
            raise ModelError(f"the model folder {folder} does not exist; name its new place with --model")
        else:
            repository, _, revision = name.partition("@")
            folder = _from_hub(repository, revision or None)
            name = f"{repository}@{folder.name}"
        if missing := _missing(folder):
            raise ModelError(f"{folder} is not a complete model: it lacks {', '.join(missing)}")
        checkpoint = cls(name, folder, _fingerprint(_weight_files(folder)))
        if checkpoint.family not in FAMILIES:
            raise ModelError(f"{name} is a {checkpoint.family!r} model; fixed-resolution SigLIP and CLIP are supported")
        return checkpoint

    def read(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self.folder / name).read_bytes())
        except ValueError as error:
            raise ModelError(f"{self.folder / name} is damaged: {error}") from None

    @property
    def family(self) -> str:
        return self.read("config.json").get("model_type", "unknown")

    @property
    def weight_files(self) -> list[Path]:
        return _weight_files(self.folder)

    def encoder(self) -> Encoder:
        from retri3d.vision.image_tower import ClipTower, SiglipTower

        return SiglipTower(self) if self.family == "siglip" else ClipTower(self)

    def text_encoder(self) -> TextEncoder:
        from retri3d.vision.text_tower import TextTower

        return TextTower(self)


def _weight_files(folder: Path) -> list[Path]:
    for pattern in WEIGHTS:
        files = sorted(folder.glob(pattern))
        shards = files[0].stem.partition("-of-")[2] if files else ""
        if files and len(files) >= int(shards or 1):
            return files
    return []


def _missing(folder: Path) -> list[str]:
    missing = [name for name in SMALL_FILES if not (folder / name).is_file()]
    if not any((folder / name).is_file() for name in VOCABULARIES):
        missing.append("a tokenizer")
    return missing if _weight_files(folder) else [*missing, "model.safetensors"]


def _fingerprint(files: list[Path]) -> str:
    """Samples of the weights tell models apart as surely as all of them would, in a millisecond."""
    digest = hashlib.sha256()
    for file in files:
        size = file.stat().st_size
        with file.open("rb", buffering=0) as stream:
            for sample in range(FINGERPRINT_SAMPLES):
                stream.seek(size * sample // FINGERPRINT_SAMPLES)
                digest.update(stream.read(4096))
    return digest.hexdigest()[:16]


def _from_hub(repository: str, revision: str | None) -> Path:
    choices = [
        [*SMALL_FILES, *VOCABULARIES, "tokenizer_config.json", weights, f"{weights}.index.json"] for weights in WEIGHTS
    ]
    advice = "pass --model FOLDER, or set RETRI3D_MODEL to it"
    return from_hub(repository, revision, choices, lambda folder: not _missing(folder), advice)
