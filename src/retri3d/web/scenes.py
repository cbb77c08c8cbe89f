"""Routes for what the library knows of its scenes."""

import hashlib
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from retri3d.library.entry import Filter
from retri3d.limits import MAX_UPLOAD_BYTES
from retri3d.web.context import Filters, TheLibrary, TheScene, binary, view_of
from retri3d.web.shapes import Answer, Overview, Page, Scene, Words

router = APIRouter(tags=["scenes"])


@router.get("/api/library", response_model=Overview)
def overview(library: TheLibrary) -> Response:
    """What there is to filter by."""
    with library.store.reading() as tables:
        return Answer({**tables.choices(), "max_upload_bytes": MAX_UPLOAD_BYTES})


@router.get("/api/scenes", response_model=Page)
def list_scenes(
    library: TheLibrary,
    filters: Filters,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=500)] = 60,
) -> Response:
    """In the order of their paths."""
    with library.store.reading() as tables:
        ids = tables.matching(Filter(**filters))
        entries = tables.entries(ids[offset : offset + limit])
    return Answer({"total": len(ids), "scenes": [entry.to_dict() for entry in entries]})


@router.get("/api/scenes/{digest}", response_model=Scene)
def scene(entry: TheScene) -> Response:
    return Answer(entry.to_dict())


@router.patch("/api/scenes/{digest}", response_model=Scene)
def annotate(entry: TheScene, words: Words, library: TheLibrary) -> Response:
    """Replace its tags, its note, or both."""
    dropped = () if words.tags is None else entry.tags
    return Answer(library.annotate(entry.path, tag=words.tags or (), untag=dropped, note=words.note).to_dict())


@router.delete("/api/scenes/{digest}", status_code=204)
def remove(entry: TheScene, library: TheLibrary) -> None:
    """Take it out of the library. Its file stays."""
    with library.store.writing() as tables:
        for path in entry.paths:
            tables.unlink(path)


@router.get("/api/scenes/{digest}/views/{view}", response_class=Response, responses={200: binary("image/webp")})
def picture(entry: TheScene, view: int, library: TheLibrary, request: Request) -> Response:
    """View 0 is the cover."""
    with library.store.reading() as tables:
        webp = view_of(tables, entry, view).picture
    mark = {"ETag": f'"{hashlib.sha256(webp).hexdigest()[:16]}"'}
    unchanged = request.headers.get("if-none-match") == mark["ETag"]
    return Response(None, 304, mark) if unchanged else Response(webp, headers=mark, media_type="image/webp")
