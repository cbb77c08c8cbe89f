"""How exactly `extract` cuts known parts out of the demo's scenes, and its time beside that of `add`.

python benchmarks/extraction.py OUT [SCENE TEXT]...
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import retri3d
from retri3d.demo.scenes import SCENES
from retri3d.demo.shapes import Builder
from retri3d.scenes.splats.writing import write_ply

PARTS = {
    ("winter", "snowman"): lambda middles: middles[:, 0] < 0,
    ("winter", "Christmas tree"): lambda middles: middles[:, 0] > 0,
    ("cottage", "house"): lambda middles: (middles[:, 1] > -0.6) & (middles[:, 0] < 0.6),
    ("cottage", "fir tree"): lambda middles: (middles[:, 1] > -0.6) & (middles[:, 0] > 0.6),
    ("coast", "lighthouse"): lambda middles: (middles[:, 0] < 0.1) & (middles[:, 2] > 0.3),
    ("coast", "sailing boat"): lambda middles: middles[:, 0] > 0.3,
}
"""Which of a scene's built pieces make up each thing, by where their middles are. The first piece is the ground."""


def timed(library: retri3d.Library, scene: Path, text: str, output: Path) -> str:
    start = time.perf_counter()
    library.add(scene, redo=True)
    middle = time.perf_counter()
    thing = library.extract(scene, text, output, force=True)
    return f"{thing.gaussians:,} | {time.perf_counter() - middle:.1f} | {middle - start:.1f}"


def main(folder: Path, real: list[str]) -> None:
    library = retri3d.Library(folder / "library")
    folder.mkdir(parents=True, exist_ok=True)
    print("| scene | text | IoU | Gaussians | extract, s | add, s |\n|---|---|---|---|---|---|")
    for number, ((name, text), belongs) in enumerate(PARTS.items()):
        SCENES[name](build := Builder())
        pieces = belongs(np.array([part.means.mean(axis=0) for part in build.parts[1:]]))
        build.floaters(90, 3.0, 0.12)
        truth = np.repeat([False, *pieces, False], [len(part) for part in build.parts])
        write_ply(scene := folder / f"{name}.ply", gaussians := build.gaussians())
        if not number:
            library.add(scene)  # Loads the model.
        times = timed(library, scene, text, output := folder / f"{text}.ply")
        taken = KDTree(retri3d.open_scene(output).gaussians.means).query(gaussians.means)[0] < 1e-6
        print(f"| {name} | {text} | {(truth & taken).sum() / (truth | taken).sum():.2f} | {times} |", flush=True)
    for path, text in zip(real[::2], real[1::2], strict=True):
        print(
            f"| {Path(path).name} | {text} | | {timed(library, Path(path), text, folder / f'{text}.ply')} |", flush=True
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
