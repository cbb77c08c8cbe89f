"""What routes are given."""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request

from retri3d.analysis.result import View
from retri3d.library.entry import Entry
from retri3d.library.library import Library
from retri3d.library.tables import Transaction
from retri3d.limits import MAX_TAGS


async def _library(request: Request) -> Library:
    return request.app.state.library


TheLibrary = Annotated[Library, Depends(_library)]


def entry_of(digest: str, library: TheLibrary) -> Entry:
    """Scenes are named by digest, never by path, so that nothing outside the library can be asked for."""
    with library.store.reading() as tables:
        if entry := tables.entry_of(digest):
            return entry
    raise HTTPException(404, "the library has no such scene; it may have been removed or changed")


def view_of(tables: Transaction, entry: Entry, view: int) -> View:
    """The scene may have been removed since its entry was read."""
    if not (0 <= view < entry.views and tables.digests([entry.id])):
        raise HTTPException(404, f"its views are 0 to {entry.views - 1}")
    return tables.view(entry.id, view)


async def _filters(
    name: Annotated[str, Query(description="A part of the file's name.")] = "",
    tag: Annotated[list[str], Query(max_length=MAX_TAGS, description="It has all of these.")] = [],  # noqa: B006
    under: Annotated[str, Query(max_length=4096, pattern=r"^[^\x00]*$", description="A folder.")] = "",
    format: str = "",
    since: Annotated[str, Query(description="YYYY-MM-DD")] = "",
    until: Annotated[str, Query(description="YYYY-MM-DD")] = "",
) -> dict[str, Any]:
    given = {
        "name": name,
        "tag": list(filter(None, tag)),
        "under": under,
        "format": format,
        "since": since,
        "until": until,
    }
    return {key: value for key, value in given.items() if value}


TheScene = Annotated[Entry, Depends(entry_of)]
Filters = Annotated[dict[str, Any], Depends(_filters)]


def binary(*kinds: str) -> dict[str, Any]:
    """How OpenAPI describes a body that is not JSON."""
    return {"content": {kind: {"schema": {"type": "string", "format": "binary"}} for kind in kinds}}
