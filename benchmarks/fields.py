"""The volume renderer's quality and speed, beside plain PyTorch and nerfstudio; and what adding a scene costs."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from retri3d import Camera, Library, open_scene

from measuring import HERE, parser, psnr, timed
from plain_nerf import PlainNerf

WHITE = (1.0, 1.0, 1.0)


def test_views(capture: Path, size: int, every: int, *, shifted: bool) -> list[tuple[Camera, np.ndarray]]:
    """Each camera, and its photo on white."""
    listing, views = json.loads((capture / "transforms_test.json").read_text()), []
    focal = size / 2 / np.tan(listing["camera_angle_x"] / 2)
    for frame in listing["frames"][::every]:
        photo = Image.open(next(capture.glob(f"{Path(frame['file_path'])}.*")))
        pose = np.array(frame["transform_matrix"])
        on_white = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo).convert("RGB")
        # nerf-pytorch casts rays through the corners of its 400 px pixels, so its fields are shifted by half of one.
        centre = size / 2 + shifted * size / 400 / 2
        camera = Camera(size, size, focal, focal, centre, centre, pose[:3, 3], pose[:3, :3] * [1, -1, -1])
        views.append((camera, np.asarray(on_white.resize((size, size), Image.Resampling.BOX)) / 255))
    return views


def score(render, views: list[tuple[Camera, np.ndarray]]) -> tuple[float, float]:
    """Mean PSNR, and seconds a frame."""
    render(views[0][0].resized(16))
    frames, seconds = timed(lambda: [render(camera) for camera, _ in views])
    return float(np.mean([psnr(frame, photo) for frame, (_, photo) in zip(frames, views, strict=True)])), seconds / len(
        views
    )


def classic(data: Path, every: int) -> None:
    scene, capture = open_scene(data / "nerfs/lego"), data / "captures/lego"

    def ours(camera: Camera) -> np.ndarray:
        return scene.render(camera, WHITE).rgb

    for shifted, rays in ((False, "centres"), (True, "corners")):
        quality, _ = score(ours, test_views(capture, 400, every, shifted=shifted))
        print(f"lego, 400 px, every {every}th test view, through the pixels' {rays}: {quality:.2f} dB")
    views = test_views(capture, 224, 67, shifted=True)
    quality, seconds = score(ours, views)
    plain_quality, plain_seconds = score(PlainNerf(data / "nerfs/lego").render, views)
    print(
        f"lego, 224 px: {seconds:.2f} s at {quality:.2f} dB against "
        f"{plain_seconds:.1f} s at {plain_quality:.2f} dB, {plain_seconds / seconds:.1f} times"
    )


def nerfacto(python: str, run: Path, capture: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [python, HERE / "nerfstudio_side.py", "render", capture, run, Path(folder) / "frame.npz"], check=True
        )
        with np.load(Path(folder) / "frame.npz") as file:
            theirs = dict(file)
    scene, camera = open_scene(run), Camera.from_dict(json.loads(theirs["camera"].item()))
    scene.render(camera.resized(16))
    frame, seconds = timed(lambda: scene.render(camera))
    print(
        f"nerfacto, {camera.width} x {camera.height} px: "
        f"{seconds:.2f} s against {theirs['seconds']:.1f} s, {theirs['seconds'] / seconds:.1f} times"
    )
    print(
        f"they agree at {psnr(frame.rgb, theirs['rgb']):.1f} dB; against the photo, "
        f"{psnr(frame.rgb, theirs['photo']):.2f} and {psnr(theirs['rgb'], theirs['photo']):.2f} dB"
    )


def adding(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        library = Library(folder)
        library.add(data / "scenes/banana.ply")  # Loads the model.
        base = timed(lambda: library.add(data / "scenes/fire-pit"))[1]
        print(f"adding fire-pit: {base:.1f} s")
        for path in sorted((data / "nerfs").iterdir()):
            seconds = timed(lambda path=path: library.add(path))[1]
            print(f"adding {path.name}: {seconds:.1f} s, {seconds / base:.1f} times as long")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--every", type=int, default=8, help="of the 200 test views")
    arguments.add_argument(
        "--nerfstudio", nargs=2, metavar=("PYTHON", "RUN"), help="its interpreter, and a run on captures/lego"
    )
    options = arguments.parse_args()
    classic(options.data, options.every)
    if options.nerfstudio:
        nerfacto(options.nerfstudio[0], Path(options.nerfstudio[1]), options.data / "captures/lego")
    adding(options.data)
