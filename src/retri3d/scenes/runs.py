"""The folders that PyTorch trainers write: where the newest checkpoint is, and which files go with it."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunLayout:
    subfolder: str
    """Of the checkpoints."""
    pattern: str
    """Of their names. Its group is the step."""
    configs: tuple[str, ...]
    needs_config: bool = False
    """Whether the checkpoints' names alone are too common to mark a run."""
    outputs: tuple[str, ...] = ()
    """Other entries of the folder that hold the same scene."""

    def checkpoints(self, folder: Path) -> list[Path]:
        """Those of the highest step: several, where several GPUs trained it."""
        inner = folder / self.subfolder
        if not inner.is_dir() or (self.needs_config and not self.config_files(folder)):
            return []
        steps = {
            path: int(found[1]) for path in sorted(inner.iterdir()) if (found := re.fullmatch(self.pattern, path.name))
        }
        highest = max(steps.values(), default=0)
        return [path for path, step in steps.items() if step == highest]

    def config_files(self, folder: Path) -> list[Path]:
        return [folder / name for name in self.configs if (folder / name).is_file()]

    def files(self, folder: Path) -> list[Path]:
        return self.checkpoints(folder) + self.config_files(folder)

    def owns(self, entry: Path) -> bool:
        return entry.name in (self.subfolder, *self.outputs) or bool(re.fullmatch(self.pattern, entry.name))

    def folder_of(self, checkpoint: Path) -> Path:
        return checkpoint.parents[1] if checkpoint.parent.name == self.subfolder else checkpoint.parent


NERFSTUDIO = RunLayout("nerfstudio_models", r"step-(\d+)\.ckpt", ("config.yml",))
GSPLAT = RunLayout("ckpts", r"ckpt_(\d+)(?:_rank\d+)?\.pt", ("cfg.yml",), outputs=("ply", "compression"))
YENCHENLIN = RunLayout("", r"(\d+)\.tar", ("args.txt", "config.txt"), needs_config=True)
KRRISH94 = RunLayout("", r"checkpoint(\d+)\.ckpt", ("config.yml",), needs_config=True)
LAYOUTS = (NERFSTUDIO, GSPLAT, YENCHENLIN, KRRISH94)
ENDINGS = (".ckpt", ".pt", ".pth", ".tar")


def lone_files(checkpoint: Path) -> list[Path]:
    """For a checkpoint that is named by itself."""
    configs = {config for layout in LAYOUTS for config in layout.config_files(layout.folder_of(checkpoint))}
    return [checkpoint, *sorted(configs)]
