"""The server."""

import contextlib
import secrets
import socket
import threading
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from retri3d.errors import InputError, Retri3dError, SceneError
from retri3d.library.library import Library
from retri3d.web import adding, scenes, searching, viewing
from retri3d.web.guard import LOOPBACK, Guard
from retri3d.web.jobs import Jobs
from retri3d.web.shapes import Answer, Problem

STATIC = Path(__file__).with_name("static")
LEAST_TOKEN = 16
STATUSES = {
    InputError: 400,
    ClientDisconnect: 400,
    SceneError: 409,
    RequestValidationError: 422,
    Retri3dError: 503,
    OSError: 503,
}


def create_app(library: Library, token: str | None = None) -> FastAPI:
    """Without a `token`, it answers only under this machine's own names."""
    app = FastAPI(
        title="retri3d",
        version=version("retri3d"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # These pages come from a CDN.
        redoc_url=None,
        responses={status: {"model": Problem} for status in ("4XX", 422, 503)},
        exception_handlers=dict.fromkeys((*STATUSES, HTTPException), _problem),
    )
    app.state.library, app.state.jobs = library, Jobs(library)
    for routes in (searching, scenes, adding, viewing):
        app.include_router(routes.router)
    for page in ("/", "/scenes/{digest}"):
        app.get(page, include_in_schema=False)(lambda: FileResponse(STATIC / "index.html"))
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_middleware(Guard, token=token)
    return app


async def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return Answer({"detail": error.detail}, error.status_code, error.headers)
    detail = str(error)
    if isinstance(error, RequestValidationError):
        detail = "; ".join(
            f"{'.'.join(map(str, each['loc'][1:] or each['loc']))}: {each['msg']}" for each in error.errors()
        )
    return Answer({"detail": detail}, next(status for kind, status in STATUSES.items() if isinstance(error, kind)))


def serve(library: Library, host: str, port: int, token: str | None, announce: Callable[[str], None]) -> None:
    """Until it is interrupted. Any address but loopback gets a token, if it is given none."""
    import uvicorn

    if token is not None and (
        len(token) < LEAST_TOKEN or not (token.isascii() and token.replace("-", "").replace("_", "").isalnum())
    ):
        raise InputError(f"a token is at least {LEAST_TOKEN} letters, digits, hyphens and underscores")
    token = token or (None if host in LOOPBACK else secrets.token_urlsafe(24))
    library.scenes(name="\0")  # A library that cannot be opened is refused now.
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}; try another --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = socket.gethostname() if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
    announce(f"http://{name}:{listener.getsockname()[1]}/{f'?token={token}' if token else ''}")
    threading.Thread(target=_warm_up, args=[library], daemon=True).start()
    # An access log would hold queries and the token.
    config = uvicorn.Config(
        create_app(library, token), log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=1
    )
    uvicorn.Server(config).run([listener])


def _warm_up(library: Library) -> None:
    with contextlib.suppress(Retri3dError):  # The first real search will say what is wrong.
        library.search("a thing", 1)
