"""What the server needs a scene open for. It runs in a worker, which keeps the last one."""

import io
from functools import lru_cache
from typing import Any

import numpy as np

from retri3d.camera import Camera
from retri3d.errors import InputError
from retri3d.scenes.formats import open_scene
from retri3d.scenes.scene import Scene, details_of
from retri3d.scenes.splats.gaussians import Gaussians
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.srgb import to_srgb

BROWSER_GAUSSIANS = 2_000_000
UPPER = np.triu_indices(3)
HALF_MOST = 6e4


@lru_cache(maxsize=1)
def _opened(path: str, digest: str) -> Scene:
    return open_scene(path)


def frame(path: str, digest: str, camera: Camera) -> bytes:
    scene, stream = _opened(path, digest), io.BytesIO()
    scene.render(camera, details_of(scene).background).picture().save(stream, "WEBP", quality=85, method=0)
    return stream.getvalue()


def recording(path: str, digest: str, to_viewer: np.ndarray) -> bytes:
    """viser's server is the only public way to its messages, and it opens a socket, so they are made here."""
    from viser import _messages as messages
    from viser.infra import WebsockMessageHandler

    class Unconnected(WebsockMessageHandler):
        def get_message_buffer(self) -> Any:
            return self

        def push(self, message: object) -> None:
            pass

    if not isinstance(scene := _opened(path, digest), SplatScene):
        raise InputError("only splat scenes are drawn in the browser")
    handler = Unconnected()
    serializer = handler.get_message_serializer(lambda message: True)
    properties = messages.GaussianSplatsProps(_viser_rows(scene, to_viewer), 1.0)
    handler.queue_message(messages.GaussianSplatsMessage("/scene", properties))
    handler.queue_message(messages.SetSceneNodeVisibilityMessage("/scene", True))
    return serializer.serialize()


def _viser_rows(scene: SplatScene, to_viewer: np.ndarray) -> np.ndarray:
    """32 bytes each: the centre, a spare word, the covariance's upper half as float16, and RGBA."""
    from scipy.spatial.transform import Rotation

    from retri3d.scenes.splats.packing import thinned

    drawn: Gaussians = scene.drawn
    drawn, growth = thinned(drawn, BROWSER_GAUSSIANS) if len(drawn) > BROWSER_GAUSSIANS else (drawn, np.ones(1))
    axes = to_viewer[:, :3] @ Rotation.from_quat(drawn.quats, scalar_first=True).as_matrix()
    axes *= (drawn.scales * growth[:, None])[:, None]
    covariances = np.einsum("nik,nik->ni", axes[:, UPPER[0]], axes[:, UPPER[1]])
    covariances *= HALF_MOST / np.maximum(covariances.max(axis=1, keepdims=True), HALF_MOST)
    colors = to_srgb(drawn.colors.clip(0)) if scene.linear_light else drawn.colors
    rows = np.zeros(len(drawn), [("centre", "<f4", 3), ("spare", "<u4"), ("covariance", "<f2", 6), ("rgba", "u1", 4)])
    rows["centre"], rows["covariance"] = drawn.means @ to_viewer[:, :3].T + to_viewer[:, 3], covariances
    rows["rgba"] = np.column_stack([colors, drawn.opacities]).clip(0, 1) * 255 + 0.5
    return rows.view("<u4").reshape(-1, 8)
