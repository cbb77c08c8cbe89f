"""One answer to a search."""

import io
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Bool
from PIL import Image, ImageDraw, ImageFilter

from retri3d.camera import Camera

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
    mask: Bool[np.ndarray, "h w"] = field(repr=False, compare=False)
    """Where the thing is, on a grid that spans the picture."""
    webp: bytes = field(repr=False, compare=False)
    """The view's stored picture."""

    def to_dict(self) -> dict[str, Any]:
        """As `search --json` prints it: the mask is a string of 0 and 1 for each row."""
        plain = {name: value for name, value in vars(self).items() if name != "webp"}
        return plain | {"mask": ["".join(map(str, row)) for row in self.mask.astype(int)]}

    def picture(self, *, marked: bool = True) -> Image.Image:
        """The view, with the region outlined and a dot at the position."""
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
