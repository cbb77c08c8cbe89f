"""Every feature through the command line, the Python API and HTTP, beside its peer or its floor. It needs POSIX.

Inputs are made for the run. `toy-robot` is the small scene and `garden` the large one, each turned and scaled at
random. The small library holds these two, and the large one 1,000 scenes that are derived from them.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import httpx
import numpy as np

import retri3d
from retri3d.analysis.options import STRATEGIES
from retri3d.library.queries import text_terms
from retri3d.scenes.splats.gaussians import Gaussians
from retri3d.scenes.splats.transform import random_placement
from retri3d.scenes.splats.writing import write_splats
from retri3d.vision.models import DEFAULT_MODEL
from retri3d.worker import Worker

import rendering
from derived import Derived
from measuring import best, parser, picture_seconds, row, served, timed

MINIMAL = f"""
import torch, transformers
model = transformers.AutoModel.from_pretrained("{DEFAULT_MODEL}", local_files_only=True)
tokenizer = transformers.AutoTokenizer.from_pretrained("{DEFAULT_MODEL}", local_files_only=True)
with torch.inference_mode():
    model.get_text_features(**tokenizer(["a robot"], padding="max_length", max_length=64, return_tensors="pt"))
"""
LARGE_LIBRARY = 1000
EXTRACTION_VIEWS = 21
HUGE = 15_000_000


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


def add_over_http(client: httpx.Client, path: Path) -> None:
    client.post("/api/jobs", json={"path": str(path)}).raise_for_status()
    while (state := client.get("/api/jobs").json()[-1]["state"]) != "done":
        assert state != "failed"
        time.sleep(0.1)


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
        for size, name in (("small", "toy-robot.compressed.ply"), ("large", "garden")):
            scene = retri3d.open_scene(self.data / "scenes" / name).placed(
                random_placement(np.random.default_rng(7))[0]
            )
            centred = replace(scene.gaussians, means=scene.gaussians.means - scene.bounds.mean(axis=0))
            write_splats(self.folder / f"scenes/{size}.ply", centred)
        return {size: self.folder / f"scenes/{size}.ply" for size in ("small", "large")}

    @cached_property
    def _pictures(self) -> tuple[float, float]:
        return Worker().call(picture_seconds)

    def encodings(self, count: int) -> tuple[str, float]:
        return f"{count} of our encodings", count * self._pictures[0]

    @cached_property
    def libraries(self) -> dict[str, retri3d.Library]:
        self.library.add(self.scenes.values())
        large = retri3d.Library(shutil.copytree(self.library.directory, self.folder / "large-library"))
        Derived(self.library).grow(large, LARGE_LIBRARY)
        large.add(())
        return {"small": self.library, "large": large}

    def encoder(self) -> None:
        row("encode a picture", self._pictures[0], "float32 PyTorch", self._pictures[1])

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
        import reading

        reading.compare(self.peer, self.data, self.scenes, self.folder)
        field = self.data / "nerfs/lego"
        floor = best(lambda: [file.read_bytes() for file in field.iterdir()])
        row("read `nerfs/lego`", best(lambda: retri3d.open_scene(field)), "its bytes", floor)
        for size, path in self.scenes.items():
            peers = best(lambda: subprocess.run([self.peer, "-q", path, "--filter-nan", "null"], check=True))
            row(f"`info` {size}, command", command("info", path, times=3), "splat-transform, whole", peers)

    def rendering(self) -> None:
        for name in rendering.SCENES:
            for size in ((64, 64), (448, 448), (1920, 1080)):
                ours, theirs, agreement = rendering.compare(self.peer, self.data / "scenes" / name, *size)
                row(f"render `{name}`, {size[0]} x {size[1]}", ours, f"splat-transform ({agreement:.0f} dB)", theirs)

        with served(self.libraries["small"].directory) as client:
            for size, path in self.scenes.items():
                (hit,) = self.library.search("a thing", 1, within=path)
                camera, scene = retri3d.Camera.from_dict(hit.camera), retri3d.open_scene(path)
                (file := self.folder / "camera.json").write_text(json.dumps(hit.camera))
                floor = "the API", best(lambda: scene.render(camera))
                target, fov = camera.position + camera.forward, np.degrees(2 * np.arctan(camera.cx / camera.fx))
                look = {"position": camera.position.tolist(), "target": target.tolist(), "fov": fov, "size": 448}
                asked = partial(client.post, f"/api/scenes/{hit.digest}/frame", json=look)
                row(f"render {size}, HTTP", best(lambda: asked().raise_for_status()), *floor)
                arguments = path, "--camera", file, "-o", self.folder / "frame.png", "--force"
                row(f"render {size}, command", command("render", *arguments, times=2), *floor)

    def adding(self) -> None:
        library = retri3d.Library(self.folder / "adding")
        library.add(self.scenes["small"], views=2)
        (cameras := self.folder / "cameras").mkdir()
        for size, path in self.scenes.items():
            library.add(path, redo=True)
            with library.store.reading() as tables:
                (cameras / f"{size}.json").write_text(f"[{','.join(tables.cameras(tables.entry_at(str(path)).id))}]")
            for strategy in reversed(STRATEGIES):
                options = {
                    "views": None if strategy == "survey" else 8,
                    "cameras": cameras if strategy == "training" else None,
                }
                seconds = best(lambda: library.add(path, strategy=strategy, redo=True, **options), 1)
                floor = self.encodings(library.scenes(under=path)[0].views)
                row(f"`add` {size}, `{strategy}`, API", seconds, *floor)
            row(f"`add` {size}, command", command("add", path, "--redo", "--library", library.directory), *floor)
            with served(self.folder / f"adding-{size}") as client:
                row(f"`add` {size}, HTTP", best(lambda: add_over_http(client, path), 1), *floor)

    def searching(self) -> None:
        small = self.scenes["small"]
        self.libraries["small"].pictures(small)[0].save(photo := self.folder / "photo.png")
        model, digest = self.library.model(), self.library.scenes(under=small)[0].digest
        text = best(lambda: text_terms(model, ["a robot"]))
        for size, library in self.libraries.items():
            search = library.search
            kinds = {
                "text": (["search", "robot"], partial(search, "robot"), {"q": "robot"}),
                "two texts": (
                    ["search", "robot", "--and", "arm"],
                    partial(search, ["robot", "arm"]),
                    {"q": ["robot", "arm"]},
                ),
                "within": (
                    ["search", "arm", "--within", small],
                    partial(search, "arm", within=small),
                    {"q": "arm", "within": digest},
                ),
                "similar": (["similar", small], partial(library.similar, small), {"like": digest}),
                "photo": (["search", "--photo", photo], partial(search, photo=photo), None),
            }
            with served(library.directory) as client:
                for kind, (arguments, call, query) in kinds.items():
                    floor = ("encoding its texts", text * (1 + (kind == "two texts"))) if query else self.encodings(1)
                    asked = (
                        partial(client.get, params=query) if query else partial(client.post, content=photo.read_bytes())
                    )
                    what = f"search the {size} library by {kind}"
                    row(f"{what}, API", best(call), *floor)
                    row(f"{what}, HTTP", best(lambda: asked("/api/search").raise_for_status()), *floor)
                    row(f"{what}, command", command(*arguments, "--library", library.directory, times=2), *floor)

    def extracting(self) -> None:
        library, output, floor = self.libraries["small"], self.folder / "thing.ply", self.encodings(EXTRACTION_VIEWS)
        with served(library.directory) as client:
            for (size, path), text in zip(self.scenes.items(), ("robot", "tree"), strict=True):
                asked = partial(client.post, f"/api/scenes/{library.scenes(under=path)[0].digest}/extract")
                row(f"extract {size}, API", best(lambda: library.extract(path, text, output, force=True), 2), *floor)
                row(f"extract {size}, HTTP", best(lambda: asked(json={"text": text}).raise_for_status(), 2), *floor)
                row(f"extract {size}, command", command("extract", path, text, "-o", output, "--force"), *floor)

    def upkeep(self) -> None:
        for size, library in self.libraries.items():

            def copy_to_disk() -> None:
                with Path(shutil.copy(library.store.path, self.folder / "copy")).open("r+b") as file:
                    os.fsync(file.fileno())

            floor, idle = (
                ("copying it", best(copy_to_disk)),
                ("`import numpy`", best(lambda: process("-c", "import numpy"))),
            )
            one, other = (retri3d.Library(self.folder / f"{size}-{way}") for way in ("api", "command"))
            row(f"merge the {size} library, API", best(lambda: one.merge(library.directory), 1), *floor)
            row(
                f"merge the {size} library, command",
                command("merge", library.directory, "--library", other.directory),
                *floor,
            )
            first, second = one.scenes()[:2]
            with served(one.directory) as client:
                for what, seconds in {
                    "list, API": best(one.scenes),
                    "list a page, HTTP": best(lambda: client.get("/api/scenes").raise_for_status()),
                    "list, command": command("list", "--library", one.directory, times=2),
                    "remove a scene, API": best(lambda: one.remove(first.path), 1),
                    "remove a scene, HTTP": best(
                        lambda: client.delete(f"/api/scenes/{second.digest}").raise_for_status(), 1
                    ),
                    "remove a scene, command": command("remove", first.path, "--library", other.directory),
                }.items():
                    row(f"{size} library: {what}", seconds, *idle if what.endswith("command") else floor)

    def training(self) -> None:
        for name, size in (("lego", 128), ("fern", 504)):
            reports, output = [], self.folder / f"{name}.ply"
            options = {"frames": range(8), "size": size, "steps": 200, "progress": reports.append}
            whole = best(lambda: retri3d.train(self.data / "captures" / name, output, force=True, **options), 2)
            arguments = "-o", output, "--force", "--frames", "0-7", "--size", size, "--steps", options["steps"]
            row(
                f"train `{name}`, command",
                command("train", self.data / "captures" / name, *arguments),
                "the API",
                whole,
            )
            scene = retri3d.open_scene(output)
            frame = best(lambda: scene.render(scene.details.cameras[0]))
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
            timed(lambda: process("-m", "retri3d", "add", each)) for each in (self.data / "scenes/suburb", path)
        )
        row(f"`add` 15 million Gaussians, in {peak:.2f} GB", seconds, f"`suburb`, in {small:.2f} GB", before)
        self.library.remove(entry.path for entry in self.library.scenes())


if __name__ == "__main__":
    parts = "huge starting encoder files rendering adding searching extracting upkeep training".split()  # noqa: SIM905
    arguments = parser(__doc__)
    arguments.add_argument("--peer", default="splat-transform", help="the program")
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    given = arguments.parse_args()
    print("| What | Seconds | Beside | Seconds | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.data, Path(scratch).resolve(), given.peer)
        for part in given.only:
            getattr(bench, part)()
