"""Our rasteriser beside splat-transform's, over the same cameras, with start-up left out."""

import json
import math
import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from retri3d import Camera, open_scene
from retri3d.camera import read_cameras

from measuring import HERE, psnr, timed

SCENES = {"fire-pit": 5, "suburb": 0}
"""And the level of detail that each has."""
TO_PEER = np.array([-1, -1, 1])
ROUNDS = 3


def keyframe(camera: Camera) -> dict:
    pose = {"position": camera.position, "target": camera.position + camera.forward, "up": -camera.rotation[:, 1]}
    fov = 2 * math.degrees(math.atan(camera.height / 2 / camera.fy))
    return {name: (vector * TO_PEER).tolist() for name, vector in pose.items()} | {"fov": fov}


def peer(program: str, scene: Path, cameras: list[Camera], folder: Path) -> float:
    """Seconds a frame by its own clock, without encoding: a run over every camera, less one of the first frame."""
    (track := folder / "track.json").write_text(
        json.dumps({"frameRate": 1, "frames": list(map(keyframe, cameras[:1] + cameras))})
    )
    command = [program, "-w", "-L", str(SCENES[scene.name]), scene / "lod-meta.json", folder / "frame.webp"]
    command += [
        "--camera-track",
        track,
        "--camera-near",
        "0.01",
        "--resolution",
        f"{cameras[0].width}x{cameras[0].height}",
    ]

    def rendering(last: int) -> float:
        run = subprocess.run([*command, "--frames", f"0-{last}"], check=True, capture_output=True, text=True)
        return float(re.findall(r"render ([\d.]+)s", run.stdout + run.stderr)[0])

    _, start, whole = map(rendering, (0, 0, len(cameras)))  # The first run fills the cache of shaders.
    return (whole - start) / len(cameras)


def compare(program: str, path: Path, width: int, height: int) -> tuple[float, float, float]:
    """Our seconds a frame, theirs, and the decibels at which the pictures agree."""
    scene, squares = open_scene(path), read_cameras(HERE / f"cameras/{path.name}.json")
    cameras = [
        replace(camera.resized(height), width=width, cx=width / 2) for camera in squares[: 8 if width < 1000 else 2]
    ]
    frames = list(map(scene.render, cameras))
    ours = np.median([timed(lambda: list(map(scene.render, cameras)))[1] for _ in range(ROUNDS)]) / len(cameras)
    with tempfile.TemporaryDirectory() as folder:
        theirs = peer(program, path, cameras, Path(folder))
        pictures = [
            np.asarray(Image.open(file).convert("RGB")) / 255
            for file in sorted(Path(folder).glob("*.webp"))[-len(cameras) :]
        ]
    agreement = np.median([psnr(frame.rgb, picture) for frame, picture in zip(frames, pictures, strict=True)])
    return float(ours), theirs, float(agreement)
