"""Judge cameras by tiny renderings, with no model call.

Where the training cameras looked, a scene's detail is about a pixel wide and the picture is opaque. Floaters and
unseen parts are far larger, and a scene seen from outside is fringed with soft, half-transparent blobs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter, uniform_filter

from retri3d.arrays import Float32
from retri3d.camera import Camera
from retri3d.scenes.scene import Geometric
from retri3d.views.survey.landmarks import Landmarks

SIDE = 64
WIDE, CLOSE = range(2)
POWERS = np.array([[0.35], [1.25]], np.float32)
"""Of the magnification, for each. Near 0, a view is worth what it takes in. Above 1, a closer look at part of a
surface can be worth more than a first look at another part from afar."""
SHARP = 0.02
"""The blur, in radians, at which a pixel counts half."""
CRISP = 0.008
"""An edge with less blur than this is a true outline, not haze."""
HAZE = 0.014
"""The share of haze at which a view counts a quarter."""
CONTRAST = 0.015
"""The difference between neighbouring pixels at which a pixel counts half."""
DEPTH_TOLERANCE = 1.025
EDGE_DISCOUNT = 0.6
"""A thing at the picture's edge is cut off."""
MARGIN, LEAST_SHARE = 1.15, 0.25
"""Framing leaves this much room around a thing, and zooms in to no less than this share of the picture."""


@dataclass(frozen=True)
class Probe:
    camera: Camera
    seen: Float32[np.ndarray, "landmarks"]
    """How clearly it shows each landmark, from 0 (hidden) to 1."""
    showings: Float32[np.ndarray, "2 landmarks"]
    """`seen`, by how large it shows each: as a WIDE view, and as a CLOSE one."""
    clean: float
    """From 0 to 1: how free the picture is of blur and haze."""
    filled: float
    """The share of the picture in which anything is drawn."""
    cut: float
    """The share of its border that is drawn on."""
    box: Float32[np.ndarray, "2 2"]
    """The low and the high corner (x, y) of what is drawn, as shares of the picture's side."""

    def framed(self, up: ArrayLike) -> Camera:
        """The camera, turned and zoomed so that what is drawn fills the picture, as a photographer would have it."""
        corners = self.box * self.camera.width
        half_width = MARGIN * max((corners[1] - corners[0]).max(), LEAST_SHARE * self.camera.width) / 2
        fov = 2 * math.degrees(math.atan(min(half_width, self.camera.width / 2) / self.camera.fx))
        return Camera.looking(self.camera.position, self.camera.rays(corners.mean(axis=0)), up, fov=fov)


def run_probes(scene: Geometric, landmarks: Landmarks, cameras: Sequence[Camera]) -> list[Probe]:
    if not cameras:
        return []
    small = [camera.resized(SIDE) for camera in cameras]
    frames = scene.probe(small)
    alpha, depth = np.array([frame.alpha for frame in frames]), np.array([frame.depth for frame in frames])
    blur = np.array([np.zeros_like(frame.depth) if frame.blur is None else frame.blur for frame in frames])
    grey = np.array([frame.rgb for frame in frames]) @ np.full(3, 1 / 3, np.float32)
    edges = np.abs(np.diff(grey, axis=1, append=grey[:, -1:])) + np.abs(np.diff(grey, axis=2, append=grey[:, :, -1:]))
    edges = uniform_filter(edges, (1, 5, 5)) / 2
    sharp = alpha / (1 + (blur / SHARP) ** 2)
    clarity = sharp * edges / (edges + CONTRAST)
    drawn = np.maximum(alpha.sum(axis=(1, 2)), 1e-6)
    haze = (alpha * (1 - alpha) * blur**2 / (blur**2 + CRISP**2)).sum(axis=(1, 2)) / drawn
    clean = (sharp.sum(axis=(1, 2)) / drawn) ** 1.5 / (1 + haze / HAZE) ** 2
    furthest = maximum_filter(depth, (1, 3, 3)) * DEPTH_TOLERANCE
    cut = np.concatenate([alpha[:, 0], alpha[:, -1], alpha[:, :, 0], alpha[:, :, -1]], axis=1).mean(axis=1)
    summaries = zip(clean.tolist(), alpha.mean(axis=(1, 2)).tolist(), cut.tolist(), _boxes(alpha), strict=True)
    return [
        Probe(
            cameras[index],
            *_sightings(small[index], landmarks, furthest[index], clarity[index]),
            *summary,
        )
        for index, summary in enumerate(summaries)
    ]


def _boxes(alpha: Float32[np.ndarray, "n side side"]) -> Float32[np.ndarray, "n 2 2"]:
    """Stray specks lie outside."""
    solid = alpha**2 + 1e-9
    shares = np.stack([solid.sum(axis=1), solid.sum(axis=2)], axis=1).cumsum(axis=2)
    shares /= shares[..., -1:]
    return np.stack([(shares < 0.003).sum(axis=2), (shares < 0.997).sum(axis=2) + 1], axis=1).astype(np.float32) / SIDE


def _sightings(
    camera: Camera, landmarks: Landmarks, furthest: np.ndarray, clarity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    pixels, distances = camera.project(landmarks.points)
    off_centre = np.maximum(*np.abs(pixels.T / (SIDE / 2) - 1))
    inside = np.flatnonzero((distances > 0) & (off_centre < 1))
    columns, rows = pixels.T.take(inside, axis=1).astype(int)
    unhidden = distances[inside] < furthest[rows, columns] + 0.03 * landmarks.closest[inside]
    seen, out = np.zeros(len(distances), np.float32), off_centre[inside]
    seen[inside] = unhidden * clarity[rows, columns] * (1 - EDGE_DISCOUNT * out * out * out)
    # 1 from a radius away. It stops rising where the scene holds no finer detail.
    magnification = (landmarks.radius / np.maximum(distances, landmarks.closest)).astype(np.float32)
    return seen, seen * np.exp(POWERS * np.log(magnification))
