"""Routes that add scenes, or analyse one again."""

import hashlib
import re
import tempfile
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from retri3d.camera import as_direction
from retri3d.errors import InputError
from retri3d.library.library import Library
from retri3d.scenes.names import base_name, is_gone
from retri3d.web.context import TheLibrary, TheScene, binary
from retri3d.web.shapes import Answer, Folder, Job, Up

router = APIRouter(tags=["adding"])
UPLOADS = "uploads"
UPLOADABLE = (".ply", ".splat", ".ksplat", ".spz", ".sog", ".glb", ".ingp", ".safetensors")
"""Formats that are one file and name no other."""
NAME_BYTES = 160


def _started(job: Job) -> Response:
    return Answer(job.model_dump(), 202)


@router.get("/api/jobs", response_model=list[Job])
async def jobs(request: Request) -> Response:
    """The latest, with their progress."""
    return Answer([job.model_dump() for job in list(request.app.state.jobs.recent)])


@router.post("/api/jobs", status_code=202, response_model=Job)
def add_folder(folder: Folder, request: Request) -> Response:
    """Add the scenes in a folder of the server's machine."""
    path = Path(folder.path.strip().strip("\"'"))
    with suppress(RuntimeError, ValueError):
        path = path.expanduser()
    if not path.is_absolute() or is_gone(str(path)):
        raise InputError(f"{path}: no such folder; give its whole path on the machine that runs retri3d")
    return _started(request.app.state.jobs.add(f"Add {path}", str(path)))


@router.put("/api/scenes/{digest}/up", status_code=202, response_model=Job)
def set_up(entry: TheScene, given: Up, request: Request) -> Response:
    """Analyse it again, with this direction as up."""
    up = "auto" if given.up == "auto" else as_direction(given.up)
    return _started(request.app.state.jobs.add(f"Set {base_name(entry.path)} upright", entry.path, up=up))


@router.post(
    "/api/uploads",
    status_code=202,
    response_model=Job,
    openapi_extra={"requestBody": binary("application/octet-stream")},
)
async def upload(name: Annotated[str, Query(max_length=1024)], request: Request, library: TheLibrary) -> Response:
    """Keep the scene in the body in the library's folder, and add it."""
    name, folder, digest = _safe_name(name), library.directory / UPLOADS, hashlib.sha256()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        with (draft := Path(scratch, name)).open("wb") as stream:
            async for chunk in request.stream():
                digest.update(chunk)
                await run_in_threadpool(stream.write, chunk)
        (path := folder.resolve() / digest.hexdigest()[:16] / name).parent.mkdir(exist_ok=True)
        is_new = not path.exists()
        if is_new:
            draft.replace(path)
    return _started(
        request.app.state.jobs.add(
            f"Upload {name}", str(path), lambda: _drop_if_failed(library, path) if is_new else None
        )
    )


def _safe_name(given: str) -> str:
    """The last part alone, and valid on every system."""
    name = PureWindowsPath(re.sub(r'[\x00-\x1f<>:"|?*]', "_", given)).name.strip(". ")
    stem, dot, ending = name.rpartition(".")
    if f"{dot}{ending}".lower() not in UPLOADABLE:
        raise InputError(
            f"{name}: only {', '.join(UPLOADABLE)} files can be uploaded; add other scenes by their folder"
        )
    stem = stem.encode(errors="replace")[:NAME_BYTES].decode(errors="ignore")
    return f"{'_' * PureWindowsPath(name).is_reserved()}{stem}.{ending}"


def _drop_if_failed(library: Library, path: Path) -> None:
    """The sender has the original."""
    with library.store.writing() as tables:
        if str(path) in tables.failures():
            tables.set_failure(str(path), None)
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()
