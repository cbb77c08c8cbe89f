"""Who may ask. Without a token: programs on this machine, and pages that this server sent. With one: whoever has it."""

import secrets
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retri3d.limits import MAX_PHOTO_BYTES, MAX_UPLOAD_BYTES

LOOPBACK = ("127.0.0.1", "localhost", "::1")
BODY_LIMITS = {"/api/uploads": MAX_UPLOAD_BYTES, "/api/search": MAX_PHOTO_BYTES}
MAX_JSON_BYTES = 1 << 20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, room = Request(scope), BODY_LIMITS.get(scope["path"], MAX_JSON_BYTES)
        too_large = f"it is larger than the limit of {room >> 20:,} MB"
        length = request.headers.get("content-length", "")

        async def receive_within_limit() -> Message:
            nonlocal room
            message = await receive()
            if (room := room - len(message.get("body", b""))) < 0:
                raise HTTPException(413, too_large)
            return message

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        answer = self._foreign(request) or self._stranger(request)
        answer = answer or (_refusal(413, too_large) if length.isdecimal() and int(length) > room else None)
        return await (answer or self._app)(scope, receive_within_limit, send_guarded)

    def _foreign(self, request: Request) -> Response | None:
        """Another site may link to a page, and do no more. Checking the host's name stops DNS rebinding."""
        headers, host = request.headers, request.headers.get("host", "").lower()
        name = host.rpartition(":")[0] if host.rpartition(":")[2].isdecimal() else host
        if not self._token and name.strip("[]") not in LOOPBACK:
            return _refusal(403, "this server answers only as localhost")
        linked = headers.get("sec-fetch-dest") == "document" and request.method == "GET"
        elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if (elsewhere and (not linked or request.scope["path"].startswith("/api/"))) or (
            "origin" in headers and headers["origin"].lower().partition("://")[2] != host
        ):
            return _refusal(403, "other sites' pages may not use this server")
        return None

    def _stranger(self, request: Request) -> Response | None:
        """A token in the address moves into a cookie, so that links can be shared without it."""
        if not self._token:
            return None
        cookie = f"retri3d-{request.scope['server'][1]}"
        if self._is_token(request.query_params.get("token", "")) and request.method == "GET":
            query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
            page = "/" + urlsplit(request.scope["path"].lstrip("/\\")).path
            response = RedirectResponse(f"{page}?{query}".rstrip("?"), 303)
            response.set_cookie(cookie, self._token, httponly=True, samesite="lax")
            return response
        offered = request.cookies.get(cookie, ""), request.headers.get("authorization", "").removeprefix("Bearer ")
        if any(map(self._is_token, offered)):
            return None
        return _refusal(
            401, "open the address with ?token=... that 'retri3d serve' printed, or send the token as a bearer"
        )

    def _is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), str(self._token).encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
