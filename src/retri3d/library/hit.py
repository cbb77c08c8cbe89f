"""One answer to a search."""

import base64
import csv
import html
import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from retri3d.arrays import Bool
from retri3d.camera import Camera

if TYPE_CHECKING:
    from PIL import Image

MARKED_SIDE = 448
OUTLINE = (255, 214, 10)
DIMMED = 0.7


@dataclass(frozen=True)
class Hit:
    path: str
    score: float
    """Higher is better. Scores compare within a search, not between searches."""
    confident: bool
    """False for a scene that is only the nearest thing there is."""
    position: list[float] | None
    """A point on the thing, in the file's own frame."""
    camera: dict[str, Any]
    """The view that shows it, as `Camera.from_dict` reads it."""
    view: int
    paths: tuple[str, ...]
    """Of every identical copy."""
    digest: str
    """Of the scene's content."""
    tags: tuple[str, ...]
    note: str
    mask: Bool[np.ndarray, "h w"] = field(repr=False, compare=False)
    """Where the thing is, on a grid that spans the picture."""
    webp: bytes = field(repr=False, compare=False)
    """The view's stored picture."""

    def to_dict(self) -> dict[str, Any]:
        """As `search --json` prints it: the mask is a string of 0 and 1 for each row."""
        plain = {name: value for name, value in vars(self).items() if name != "webp"}
        return plain | {"mask": ["".join(map(str, row)) for row in self.mask.astype(int)]}

    def picture(self, *, marked: bool = True) -> "Image.Image":
        """The view, with the region outlined and a dot at the position."""
        from PIL import Image, ImageDraw, ImageFilter

        picture = Image.open(io.BytesIO(self.webp)).convert("RGB")
        if not marked:
            return picture
        camera = Camera.from_dict(self.camera).resized(MARKED_SIDE)
        picture = picture.resize((camera.width, camera.height), Image.Resampling.LANCZOS)
        region = Image.fromarray(self.mask).convert("L").resize(picture.size, Image.Resampling.NEAREST)
        marked_picture = picture.point(lambda value: round(value * DIMMED))
        marked_picture.paste(OUTLINE, mask=region.filter(ImageFilter.MaxFilter(5)))
        marked_picture.paste(picture, mask=region)
        if self.position is not None:
            ImageDraw.Draw(marked_picture).circle(camera.project(self.position)[0].tolist(), 5, OUTLINE, "black", 2)
        return marked_picture

    def _repr_html_(self) -> str:
        """For notebooks."""
        self.picture().save(stream := io.BytesIO(), "WEBP", quality=80)
        caption = html.escape(f"{Path(self.path).name} · {self.score:.3f}{'' if self.confident else ' · weak'}")
        return (
            f'<figure style="display:inline-block;margin:4px;width:224px" title="{html.escape(self.path)}">'
            f'<img alt="" width="224" src="data:image/webp;base64,{base64.b64encode(stream.getvalue()).decode()}">'
            f'<figcaption style="overflow-wrap:anywhere">{caption}</figcaption></figure>'
        )


class Hits(list[Hit]):
    """Best first. A notebook shows them as pictures."""

    def _repr_html_(self) -> str:
        return "".join(hit._repr_html_() for hit in self) or "No hits."

    def to_csv(self) -> str:
        writer = csv.writer(stream := io.StringIO())
        writer.writerow(["rank", "path", "score", "confident", "x", "y", "z", "tags", "note"])
        for rank, hit in enumerate(self, start=1):
            place, words = hit.position or (None,) * 3, map(_inert, ("; ".join(hit.tags), hit.note))
            writer.writerow([rank, _inert(hit.path), round(hit.score, 6), hit.confident, *place, *words])
        return stream.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts so. Some split cells at semicolons, tabs and line ends, quoted or not."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])", r"\1'", text)
