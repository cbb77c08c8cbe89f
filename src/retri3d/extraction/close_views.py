"""Cameras that show one thing well, from many sides."""

import numpy as np

from retri3d.camera import Camera, Direction, Vector, directions_around, unit
from retri3d.scenes.splats.scene import SplatScene
from retri3d.views.survey.probes import SHARP, SIDE

TRIED = 96
RISES = (-0.15, 0.8)
DISTANCES = (1.4, 5.0)
FRAMES = (1.1, 2.6)
"""In radii of the thing: how far a camera stands, and half of what its picture spans there."""
ALIKE = 6.0
"""How sharply the worth of a view returns as it turns away from one that is taken."""


def close_views(
    scene: SplatScene,
    targets: np.ndarray,
    centre: Vector,
    radius: float,
    up: Direction,
    known: Camera,
    count: int,
    room: float,
    rng: np.random.Generator,
) -> list[Camera]:
    """`targets` are points on the thing, and `known` is a camera that sees it. `room` widens the views."""
    sides = directions_around(up, rng.random(TRIED), rng.uniform(*RISES, TRIED))
    sides[: TRIED // 6] = unit(unit(known.position - centre) + rng.normal(0, 0.25, (TRIED // 6, 3)))
    distances = DISTANCES[0] * (room**0.5 * DISTANCES[1] / DISTANCES[0]) ** rng.random(TRIED)
    frames = room * rng.uniform(*FRAMES, TRIED)
    aims, fovs = centre + rng.normal(0, 0.1 * radius, (TRIED, 3)), 2 * np.degrees(np.arctan(frames / distances))
    cameras = [
        Camera.looking(aim + radius * distance * side, -side, up, size=SIDE, fov=fov)
        for aim, distance, side, fov in zip(aims, distances, sides, fovs, strict=True)
    ]
    worth = np.zeros(TRIED)
    for number, (camera, frame) in enumerate(zip(cameras, scene.probe(cameras), strict=True)):
        assert frame.depth is not None and frame.alpha is not None and frame.blur is not None
        pixels, depths, seen = camera.sees(targets)
        x, y = pixels[seen].astype(int).T
        unhidden = np.sum(frame.depth[y, x] > depths[seen] - 0.25 * radius) / len(targets)
        blocked = np.mean((frame.depth > 0) & (frame.depth < radius * (distances[number] - 1.2)))
        sharpness = np.sum(frame.alpha / (1 + (frame.blur / SHARP) ** 2)) / (frame.alpha.sum() + 1)
        worth[number] = (unhidden + 0.01) * (1 - blocked) * sharpness**2 / frames[number] ** 0.5
    chosen: list[Camera] = []
    for _ in range(count):
        chosen.append(cameras[best := int(worth.argmax())])
        worth *= 1 - 0.8 * np.exp(ALIKE * (sides @ sides[best] - 1))
        worth[best] = -1
    return chosen
