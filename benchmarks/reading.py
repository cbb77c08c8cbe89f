"""Our readers and writers beside splat-transform's and gsply's. The peers' own writers make the files."""

import subprocess
from dataclasses import replace
from pathlib import Path

import gsply
import numpy as np

from retri3d import open_scene
from retri3d.scenes.splats.writing import write_splats

from measuring import best, row

FORMATS = ("ply", "compressed.ply", "spz", "splat", "sog", "glb")
GSPLY = {"ply": gsply.plyread, "compressed.ply": gsply.plyread, "spz": gsply.read_spz, "sog2": gsply.sogread}
"""It does not read the third version of SOG, which splat-transform writes."""
TIMES = 7


def compare(peer: str, data: Path, scenes: dict[str, Path], folder: Path) -> None:
    def peers_seconds(*arguments: object) -> float:
        return best(lambda: subprocess.run([peer, "-q", *map(str, arguments), "--filter-nan", "null"], check=True), 5)

    def read(what: str, path: Path, ending: str, *arguments: object) -> None:
        ours = best(lambda: open_scene(path), TIMES)
        row(f"read {what}", ours, "splat-transform", max(peers_seconds(*arguments or [path]) - start_up, 1e-3))
        if ending in GSPLY:  # Until its scales and opacities can be used, as ours can.
            row(f"read {what}", ours, "gsply", best(lambda: GSPLY[ending](path).denormalize(), TIMES))

    large = open_scene(scenes["large"]).gaussians
    write_splats(tiny := folder / "tiny.ply", large[:16])
    start_up = peers_seconds(tiny)
    harmonics = np.random.default_rng(0).laplace(0, 0.03, (len(large), 15, 3)).astype(np.float32)
    write_splats(rich := folder / "rich.ply", replace(large, harmonics=harmonics))
    for size, source in (scenes | {"degree 3": rich}).items():
        # `.splat` holds no harmonics, and for SOG the peer would first have to cluster them.
        for ending in (each for each in FORMATS if source != rich or each not in ("splat", "sog")):
            subprocess.run([peer, "-q", "-g", "cpu", source, path := folder / f"{size}.{ending}"], check=True)
            read(f"{size} `.{ending}`", path, ending)
        ours, theirs = open_scene(source).gaussians, gsply.plyread(source).denormalize()
        for ending, write in (("ply", gsply.plywrite), ("spz", gsply.write_spz)):
            path = folder / f"out.{ending}"
            seconds = best(lambda: write_splats(path, ours)), best(lambda: write(path, theirs.normalize(inplace=False)))
            row(f"write {size} `.{ending}`", seconds[0], "gsply", seconds[1])
    for name in ("skull", "traffic-cone"):
        read(f"`{name}.sog`", data / f"scenes/{name}.sog", "sog2")
    read("`framed-print.ksplat`", data / "scenes/framed-print.ksplat", "ksplat")
    read("`suburb`, streamed SOG", data / "scenes/suburb", "", "-L", 0, data / "scenes/suburb/lod-meta.json")
