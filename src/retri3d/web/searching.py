"""Routes that find scenes."""

import io
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from retri3d.library.hit import Hits
from retri3d.library.photos import Photo
from retri3d.web.context import Filters, TheLibrary, binary, entry_of
from retri3d.web.shapes import Answer, Hit

router = APIRouter(tags=["search"], responses={200: {"content": {"text/csv": {}}}})
MAX_HITS = 200


async def _asked(
    library: TheLibrary,
    filters: Filters,
    q: Annotated[list[str], Query(description="What to find. With several, the scene holds them all.")] = [],  # noqa: B006
    avoid: Annotated[list[str], Query(alias="not", description="What it does not hold.")] = [],  # noqa: B006
    like: Annotated[str, Query(description="A scene's digest: find others like it, in place of a text.")] = "",
    within: Annotated[str, Query(description="A scene's digest: find every place in it.")] = "",
    k: Annotated[int, Query(ge=1, le=MAX_HITS)] = 5,
    csv: Annotated[bool, Query(description="Answer with a spreadsheet.")] = False,
) -> Callable[[Photo | None], Response]:
    def found(photo: Photo | None) -> Hits:
        if like:
            return library.similar(entry_of(like, library).path, k, **filters)
        scene = entry_of(within, library).path if within else None
        return library.search(q, k, photo=photo, avoid=avoid, within=scene, **filters)

    def answer(photo: Photo | None) -> Response:
        if not csv:
            return Answer([hit.to_dict() for hit in found(photo)])
        saved = {"Content-Disposition": 'attachment; filename="hits.csv"'}
        return Response(found(photo).to_csv().encode("utf-8-sig", "replace"), headers=saved, media_type="text/csv")

    return answer


Asked = Annotated[Callable[[Photo | None], Response], Depends(_asked)]


@router.get("/api/search", response_model=list[Hit])
def search(answer: Asked) -> Response:
    """The best scenes, best first, weak ones too: what `retri3d search --json` gives."""
    return answer(None)


@router.post("/api/search", response_model=list[Hit], openapi_extra={"requestBody": binary("application/octet-stream")})
async def search_by_photo(answer: Asked, request: Request) -> Response:
    """The same, for what the photo in the body shows."""
    return await run_in_threadpool(answer, io.BytesIO(await request.body()))
