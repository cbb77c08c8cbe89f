"""Every feature through the command line, the Python API and HTTP, beside its peer or its floor. It needs POSIX.

Inputs are made for the run: `toy-robot` is the small scene, and `flowers`, turned and scaled at random, the large one.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

import retri3d
from retri3d.library.queries import text_terms
from retri3d.scenes.splats.gaussians import Gaussians
from retri3d.scenes.splats.transform import random_placement
from retri3d.scenes.splats.writing import write_splats
from retri3d.vision.models import DEFAULT_MODEL, find_model, load_encoder
from retri3d.worker import Worker

import rendering
from measuring import parser, served, timed

MINIMAL = f"""
import torch, transformers
model = transformers.AutoModel.from_pretrained("{DEFAULT_MODEL}", local_files_only=True)
tokenizer = transformers.AutoTokenizer.from_pretrained("{DEFAULT_MODEL}", local_files_only=True)
with torch.inference_mode():
    model.get_text_features(**tokenizer(["a robot"], padding="max_length", max_length=64, return_tensors="pt"))
"""
FORMATS = ("ply", "compressed.ply", "spz", "splat", "sog", "glb")
HUGE = 15_000_000


def best(work: Callable[[], object], times: int = 3) -> float:
    return min(timed(work)[1] for _ in range(times))


def process(*arguments: object) -> float:
    """Run Python, and give the peak gigabytes of the largest process."""
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def command(*arguments: object, times: int = 1) -> float:
    return best(lambda: process("-m", "retri3d", *arguments), times)


def row(what: str, seconds: float, beside: str, theirs: float) -> None:
    print(f"| {what} | {seconds:.3g} | {beside} | {theirs:.3g} | {seconds / theirs:.2f} |", flush=True)


def write_tiled(data: Path, path: Path) -> None:
    suburb = retri3d.open_scene(data / "scenes/suburb")
    axes, sides = np.argsort(-np.ptp(suburb.bounds, axis=0))[:2], 1.3 * np.ptp(suburb.bounds, axis=0)
    count = -(-HUGE // len(suburb.gaussians))
    shifts = [np.array(divmod(tile, 4)) @ np.diag(sides)[axes] for tile in range(count)]
    tiles = [replace(suburb.gaussians, means=(suburb.gaussians.means + shift).astype(np.float32)) for shift in shifts]
    write_splats(path, Gaussians.concatenate(tiles)[:HUGE])


class Bench:
    def __init__(self, data: Path, folder: Path, peer: str) -> None:
        self.data, self.folder, self.peer = data, folder, peer
        os.environ["RETRI3D_LIBRARY"] = str(folder / "library")
        self.library = retri3d.Library()

    @cached_property
    def scenes(self) -> dict[str, Path]:
        (self.folder / "scenes").mkdir()
        for size, name in (("small", "toy-robot.compressed.ply"), ("large", "flowers")):
            scene = retri3d.open_scene(self.data / "scenes" / name).placed(
                random_placement(np.random.default_rng(7))[0]
            )
            centred = replace(scene.gaussians, means=scene.gaussians.means - scene.bounds.mean(axis=0))
            write_splats(self.folder / f"scenes/{size}.ply", centred)
        return {size: self.folder / f"scenes/{size}.ply" for size in ("small", "large")}

    @cached_property
    def picture(self) -> float:
        """The encoder's seconds for one."""
        encoder, pictures = load_encoder(find_model()), np.zeros((4, 224, 224, 3), np.uint8)
        return best(lambda: encoder.encode(pictures), 2) / len(pictures)

    def starting(self) -> None:
        self.library.add(self.scenes.values())
        torch = best(lambda: process("-c", "import torch"))
        for arguments in (["--help"], ["list"], ["add", self.folder / "scenes"]):
            row(f"`{arguments[0]}`, nothing to do", command(*arguments, times=5), "`import torch`", torch)
        row(
            "`search`",
            command("search", "a robot", times=3),
            "a transformers script",
            best(lambda: process("-c", MINIMAL), 2),
        )

    def files(self) -> None:
        import gsply

        def peers_reading(path: Path) -> float:
            return best(lambda: subprocess.run([self.peer, "-q", path, "--filter-nan", "null"], check=True), 2)

        gaussians = retri3d.open_scene(self.scenes["small"]).gaussians
        write_splats(tiny := self.folder / "tiny.ply", gaussians[:16])
        start_up = peers_reading(tiny)
        for size, source in self.scenes.items():
            for ending in FORMATS:
                path = self.folder / f"{size}.{ending}"
                subprocess.run([self.peer, "-q", "-g", "cpu", source, path], check=True)
                ours = best(lambda path=path: retri3d.open_scene(path))
                row(f"read {size} `.{ending}`", ours, "splat-transform", max(peers_reading(path) - start_up, 1e-3))
                if ending.endswith("ply"):
                    row(
                        f"read {size} `.{ending}`",
                        ours,
                        "gsply",
                        best(lambda path=path: gsply.plyread(path).denormalize()),
                    )
            gaussians, theirs = retri3d.open_scene(source).gaussians, gsply.plyread(source)
            floor = best(lambda theirs=theirs: gsply.plywrite(self.folder / "out.ply", theirs))
            for ending in ("ply", "spz"):
                ours = best(
                    lambda ending=ending, gaussians=gaussians: write_splats(self.folder / f"out.{ending}", gaussians)
                )
                row(f"write {size} `.{ending}`", ours, "gsply, as PLY", floor)

    def rendering(self) -> None:
        for name in rendering.SCENES:
            for size in ((64, 64), (448, 448), (1920, 1080)):
                ours, theirs, agreement = rendering.compare(self.peer, self.data / "scenes" / name, *size)
                row(f"render `{name}`, {size[0]} x {size[1]}", ours, f"splat-transform ({agreement:.0f} dB)", theirs)

    def adding(self) -> None:
        self.library.add(self.scenes["small"], views=1)
        for strategy, views in (("random", 8), ("scmm", 8), ("scmm-3d", 8), ("survey", None)):
            for size, path in self.scenes.items():
                _, seconds = timed(lambda: self.library.add(path, strategy=strategy, views=views, redo=True))
                (entry,) = self.library.scenes(under=path)
                row(f"`add` {size}, `{strategy}`, API", seconds, f"{entry.views} encodings", entry.views * self.picture)

    def searching(self) -> None:
        library, small = self.library, self.scenes["small"]
        library.add(self.scenes.values())
        model, digest = library.model(), library.scenes(under=small)[0].digest
        library.pictures(small)[0].save(photo := self.folder / "photo.png")
        text = best(lambda: text_terms(model, ["a robot"]))
        kinds = {
            "text": (["search", "robot"], lambda: library.search("robot"), {"q": "robot"}, 1),
            "two texts": (
                ["search", "robot", "--and", "arm"],
                lambda: library.search(["robot", "arm"]),
                {"q": ["robot", "arm"]},
                2,
            ),
            "within": (
                ["search", "arm", "--within", small],
                lambda: library.search("arm", within=small),
                {"q": "arm", "within": digest},
                1,
            ),
            "similar": (["similar", small], lambda: library.similar(small), {"like": digest}, 1),
            "photo": (["search", "--photo", photo], lambda: library.search(photo=photo), None, 0),
        }
        with served(library.directory) as client:
            for kind, (arguments, call, query, texts) in kinds.items():
                floor = (f"{texts} text encodings", texts * text) if texts else ("1 encoding", self.picture)
                request = (
                    {"method": "GET", "params": query} if query else {"method": "POST", "content": photo.read_bytes()}
                )
                row(f"search by {kind}, API", best(call), *floor)
                row(
                    f"search by {kind}, HTTP",
                    best(lambda: client.request(url="/api/search", **request).raise_for_status()),
                    *floor,
                )
                row(f"search by {kind}, command", command(*arguments), *floor)
            read = best(library.store.path.read_bytes)
            row("list, API", best(library.scenes), "reading the library", read)
            row("list, HTTP", best(lambda: client.get("/api/scenes")), "reading the library", read)
            wanted = {"text": "flowers"}
            large = f"/api/scenes/{library.scenes(name='large')[0].digest}"
            row(
                "extract large, HTTP",
                best(lambda: client.post(f"{large}/extract", json=wanted).raise_for_status(), 1),
                "20 encodings",
                20 * self.picture,
            )
        row(
            "extract small, API",
            best(lambda: library.extract(small, "robot", self.folder / "a.ply"), 1),
            "20 encodings",
            20 * self.picture,
        )
        copying = best(lambda: shutil.copy(library.store.path, self.folder / "copy"))
        other = retri3d.Library(self.folder / "other")
        row("merge, API", best(lambda: other.merge(library.directory), 1), "copying the library", copying)
        row("remove, API", best(lambda: other.remove(small), 1), "copying the library", copying)

    def training(self) -> None:
        for name, size in (("lego", 128), ("fern", 504)):
            reports, output = [], self.folder / f"{name}.ply"
            options = {"frames": range(8), "size": size, "steps": 200, "progress": reports.append}
            retri3d.train(self.data / "captures" / name, output, **options)
            scene = retri3d.open_scene(output)
            frame = best(lambda scene=scene: scene.render(scene.details.cameras[0]))
            row(
                f"a training step, `{name}` at {size} px",
                (reports[-1].seconds - reports[-11].seconds) / 20,
                "a frame",
                frame,
            )

    def huge(self) -> None:
        """A child's peak starts from its parent's, so this comes first, and another process writes the file."""
        Worker().call(write_tiled, self.data, path := self.folder / "huge.ply")
        (small, before), (peak, seconds) = (
            timed(lambda each=each: process("-m", "retri3d", "add", each))
            for each in (self.data / "scenes/suburb", path)
        )
        row(f"`add` 15 million Gaussians, in {peak:.2f} GB", seconds, f"`suburb`, in {small:.2f} GB", before)
        self.library.remove(entry.path for entry in self.library.scenes())


if __name__ == "__main__":
    parts = ("huge", "starting", "files", "rendering", "adding", "searching", "training")
    arguments = parser(__doc__)
    arguments.add_argument("--peer", default="splat-transform", help="the program")
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    given = arguments.parse_args()
    print("| What | Seconds | Beside | Seconds | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.data, Path(scratch).resolve(), given.peer)
        for part in given.only:
            getattr(bench, part)()
