"""The JSON that the API takes and gives."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat
from starlette.responses import JSONResponse

from retri3d.limits import MAX_NOTE_CHARACTERS, MAX_QUERY_CHARACTERS, MAX_TAGS

MAX_FRAME_SIDE = 1024
Number = Annotated[FiniteFloat, Field(ge=-1e15, le=1e15)]
Point = Annotated[list[Number], Field(min_length=3, max_length=3)]


class Answer(JSONResponse):
    """In ASCII, since a file's name need not be valid text."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


class Problem(BaseModel):
    detail: str


class Camera(BaseModel):
    """Camera to world; x right, y down, z forward."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    position: list[float]
    rotation: list[list[float]]


class Hit(BaseModel):
    path: str
    score: float
    confident: bool
    position: list[float] | None = Field(description="In the file's own frame.")
    camera: Camera
    view: int = Field(description="Its picture is at /api/scenes/{digest}/views/{view}.")
    paths: list[str]
    digest: str
    tags: list[str]
    note: str
    mask: list[str] = Field(description="Rows of 0 and 1 that span the picture.")


class Scene(BaseModel):
    path: str
    paths: list[str]
    digest: str
    format: str
    gaussians: int | None
    bytes: int
    modified: float = Field(description="Seconds since 1970.")
    views: int
    up: list[float]
    up_source: str
    strategy: str
    warnings: list[str]
    labels: list[str] = Field(description="What the model takes it for.")
    tags: list[str]
    note: str


class Page(BaseModel):
    total: int
    scenes: list[Scene]


class Overview(BaseModel):
    formats: list[str]
    tags: list[str]
    max_upload_bytes: int


class Viewpoint(BaseModel):
    camera: Camera
    target: list[float]
    up: list[float]
    viewer: str | None = Field(description="For splats: the address of a page that draws them.")


class Job(BaseModel):
    id: int
    what: str
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    scene: str | None = None
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    summary: str = ""
    problems: list[str] = Field(default_factory=list)


class Words(BaseModel):
    tags: Annotated[list[str], Field(max_length=MAX_TAGS)] | None = None
    note: Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS)] | None = None


class Up(BaseModel):
    up: Point | Literal["auto"]


class Folder(BaseModel):
    path: str = Field(min_length=1, max_length=4096, description="An absolute path on the server's machine.")


class Look(BaseModel):
    position: Point
    target: Point
    fov: float = Field(60, ge=1, le=150)
    size: int = Field(256, ge=8, le=MAX_FRAME_SIDE)


class Wanted(BaseModel):
    text: str = Field(min_length=1, max_length=MAX_QUERY_CHARACTERS)
    near: Point | None = None
    upright: bool = False
    format: Literal["ply", "spz"] = "ply"
