"""Routes that need the scene itself: to show it in 3D, and to cut a thing out.

viser draws a recording that this server sends. It runs no server of its own, so it has no socket and no share tunnel.
"""

import math
import re
import shutil
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from retri3d.camera import Camera, Vector
from retri3d.errors import InputError
from retri3d.library.entry import Entry
from retri3d.library.library import Library
from retri3d.scenes.names import OBJECT_PREFIX, base_name
from retri3d.web.context import TheLibrary, TheScene, binary, view_of
from retri3d.web.shapes import Answer, Look, Number, Viewpoint, Wanted
from retri3d.worker import Worker

router = APIRouter(tags=["3D"])
in_painter = Worker().call
"""Its own, so that a view does not wait for a scene that is being added."""
COVER_DISTANCE = 10.0
"""In viser's frame. It keeps covariances in half precision, so scenes are scaled to this."""
VIEWER_POLICY = (
    "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'self'"
)


def _view(library: Library, entry: Entry, view: int) -> tuple[Camera, Vector]:
    """A stored camera, and a point ahead of it on the scene."""
    with library.store.reading() as tables:
        camera, regions = view_of(tables, entry, view).camera, tables.regions(entry.id)
    depths = regions.offsets[regions.views == view] @ camera.forward
    depths = depths[depths > 0]
    return camera, camera.position + camera.forward * (float(np.median(depths)) if len(depths) else 1.0)


def _to_viewer(library: Library, entry: Entry) -> np.ndarray:
    """The similarity that takes the scene to viser's frame, in which +Z is up."""
    camera, target = _view(library, entry, 0)
    turn = Camera.looking(target, entry.up, camera.forward).rotation.T
    linear = turn * COVER_DISTANCE / np.linalg.norm(target - camera.position)
    return np.column_stack([linear, -linear @ target])


def _file_of(entry: Entry) -> str:
    if entry.path.startswith(OBJECT_PREFIX):
        raise InputError("this scene was added as a Python object, and has no file to open")
    return entry.path


@router.get("/api/scenes/{digest}/viewpoint", response_model=Viewpoint)
def viewpoint(
    entry: TheScene, library: TheLibrary, view: int = 0, at: Annotated[list[Number] | None, Query(max_length=3)] = None
) -> Response:
    """Where to stand to see a hit: at its `view`, turned toward its position `at`."""
    camera, target = _view(library, entry, view)
    target, address = np.array(at) if at and len(at) == 3 else target, None
    if entry.gaussians:
        matrix = _to_viewer(library, entry)
        position, aim = (",".join(map(str, (matrix @ [*point, 1]).round(5))) for point in (camera.position, target))
        pose = {"Position": position, "LookAt": aim, "Up": "0,0,1", "Near": 0.02, "Far": 1e5}
        pose["Fov"] = 2 * math.atan(camera.height / 2 / camera.fy)
        recording = f"/api/scenes/{entry.digest}/recording?v={entry.id}"
        address = "/viewer?" + urlencode(
            {
                "playbackPath": recording,
                "darkMode": "",
                **{f"initialCamera{name}": value for name, value in pose.items()},
            }
        )
    return Answer({"camera": camera.to_dict(), "target": target.tolist(), "up": entry.up, "viewer": address})


@router.get(
    "/api/scenes/{digest}/recording", response_class=Response, responses={200: binary("application/octet-stream")}
)
def recording(entry: TheScene, library: TheLibrary, request: Request) -> Response:
    """Its splats, upright, in viser's format."""
    mark = {"ETag": f'"{entry.id}-{distribution("viser").version}"'}
    if request.headers.get("if-none-match") == mark["ETag"]:
        return Response(None, 304, mark)
    data = in_painter("retri3d.web.painter:recording", _file_of(entry), entry.digest, _to_viewer(library, entry))
    return Response(data, headers=mark, media_type="application/octet-stream")


@router.get("/viewer", include_in_schema=False)
def viewer(request: Request) -> Response:
    """A recording can hold scripts, and without one the client would look for a socket. So it gets only ours."""
    paths = request.query_params.getlist("playbackPath")
    if len(paths) != 1 or not re.fullmatch(r"/api/scenes/[0-9a-f]+/recording\?v=\d+", paths[0]):
        raise InputError("open a scene from its own page")
    client = distribution("viser").locate_file("viser/client/build/index.html")
    return FileResponse(str(client), headers={"Content-Security-Policy": VIEWER_POLICY})


@router.post("/api/scenes/{digest}/frame", response_class=Response, responses={200: binary("image/webp")})
def frame(entry: TheScene, look: Look) -> Response:
    """Draw it, upright, from anywhere."""
    if not np.linalg.norm(forward := np.subtract(look.target, look.position)) > 1e-20:
        raise InputError("the camera's position and its target must differ")
    camera = Camera.looking(look.position, forward, entry.up, size=look.size, fov=look.fov)
    return Response(
        in_painter("retri3d.web.painter:frame", _file_of(entry), entry.digest, camera), media_type="image/webp"
    )


@router.post(
    "/api/scenes/{digest}/extract", response_class=Response, responses={200: binary("application/octet-stream")}
)
def extract(entry: TheScene, wanted: Wanted, library: TheLibrary) -> Response:
    """Only the Gaussians of the thing that the text names, as a file."""
    output = Path(tempfile.mkdtemp(prefix="retri3d-"), f"thing.{wanted.format}")
    try:
        library.extract(_file_of(entry), wanted.text, output, near=wanted.near, upright=wanted.upright)
    except BaseException:
        shutil.rmtree(output.parent)
        raise
    name = re.sub(r"\W+", "-", f"{base_name(entry.path).partition('.')[0][:40]} {wanted.text[:40]}").strip("-")
    tidy = BackgroundTask(shutil.rmtree, output.parent)
    return FileResponse(
        output, filename=f"{name or 'thing'}.{wanted.format}", media_type="application/octet-stream", background=tidy
    )
