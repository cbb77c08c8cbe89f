"""Captures of a scene that is known, in each layout."""

import json

import numpy as np
from PIL import Image

from retri3d import Camera
from retri3d.scenes.splats.scene import SplatScene

from made import UP, balls

SCENE = SplatScene(balls(("red", -0.5, 0), ("blue", 0.5, 0.2), ("yellow", 0, -0.6)))


def ring(count, size=48, turn=0.0):
    angles = turn + 2 * np.pi * np.arange(count) / count
    places = np.column_stack([np.cos(angles), np.sin(angles), 0.5 + 0.3 * np.sin(3 * angles)])
    places *= 4.03 / np.linalg.norm(places, axis=1, keepdims=True)
    return [Camera.looking(place, -place, UP, size=size, fov=42) for place in places]


def photograph(camera, transparent=False):
    frame = SCENE.render(camera, (0, 0, 0) if transparent else (0.2, 0.3, 0.2))
    if not transparent:
        return frame.picture()
    straight = np.dstack([frame.rgb / np.maximum(frame.alpha, 1e-3)[..., None], frame.alpha])
    return Image.fromarray((straight.clip(0, 1) * 255 + 0.5).astype(np.uint8))


def matrix_of(camera):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([camera.rotation * (1, -1, -1), camera.position])
    return matrix.tolist()


def write_blender(folder, count=8, size=48):
    for split, cameras in (("train", ring(count, size)), ("val", ring(2, size, 0.3)), ("test", ring(4, size, 0.5))):
        (folder / split).mkdir(parents=True)
        for number, camera in enumerate(cameras):
            photograph(camera, transparent=True).save(folder / split / f"r_{number}.png")
        frames = [{"file_path": f"./{split}/r_{n}", "transform_matrix": matrix_of(c)} for n, c in enumerate(cameras)]
        (folder / f"transforms_{split}.json").write_text(
            json.dumps({"camera_angle_x": np.radians(42), "frames": frames})
        )
    return folder


def write_photos(folder, cameras):
    folder.mkdir(parents=True)
    for number, camera in enumerate(cameras):
        photograph(camera).save(folder / f"{number:03}.png")


def write_transforms(folder, cameras, **extra):
    write_photos(folder / "images", cameras)
    frames = [{"file_path": f"images/{n:03}.png", "transform_matrix": matrix_of(c)} for n, c in enumerate(cameras)]
    lens = {"w": cameras[0].width, "h": cameras[0].height, "fl_x": cameras[0].fx, "fl_y": cameras[0].fy}
    (folder / "transforms.json").write_text(json.dumps({**lens, "frames": frames, **extra}))
    return folder


def write_llff(folder, cameras):
    write_photos(folder / "images_4", cameras)
    rows = []
    for camera in cameras:
        right, down, forward = camera.rotation.T
        lens = 4 * np.array([camera.height, camera.width, camera.fx])
        rows.append([*np.column_stack([down, right, -forward, camera.position, lens]).ravel(), 2.5, 6])
    np.save(folder / "poses_bounds.npy", rows)
    return folder


def write_colmap(folder, cameras):
    from scipy.spatial.transform import Rotation

    write_photos(folder / "images", cameras)
    (model := folder / "sparse" / "0").mkdir(parents=True)
    first, lines = cameras[0], []
    (model / "cameras.txt").write_text(
        f"1 PINHOLE {first.width} {first.height} {first.fx} {first.fy} {first.cx} {first.cy}\n"
    )
    for number, camera in enumerate(cameras):
        pose = [
            *Rotation.from_matrix(camera.rotation.T).as_quat(scalar_first=True),
            *(-camera.position @ camera.rotation),
        ]
        lines.append(f"{number + 1} {' '.join(map(str, pose))} 1 {number:03}.png\n\n")
    (model / "images.txt").write_text("".join(lines))
    (model / "points3D.txt").write_text("")
    return folder
