"""Posed photos of one scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from retri3d.arrays import Float
from retri3d.captures.photo import ENDINGS, Photo
from retri3d.errors import CaptureError, InputError

USUAL_HOLDOUT = 8


@dataclass(frozen=True)
class Capture:
    train: tuple[Photo, ...]
    validation: tuple[Photo, ...] = ()
    test: tuple[Photo, ...] = ()
    depths: tuple[float, float] | None = None
    """Where the layout states how near and how far its content lies."""
    points: Float[np.ndarray, "n 3"] | None = None
    """Those that structure from motion found."""
    warnings: tuple[str, ...] = ()

    def narrowed(self, frames: Sequence[int] | None = None, holdout: int | None = None) -> Self:
        """Leave out every `holdout`th training photo, from the first; then keep these `frames` of the rest."""
        kept = [photo for number, photo in enumerate(self.train) if not holdout or number % holdout]
        if frames is not None:
            if outside := [frame for frame in frames if not 0 <= frame < len(kept)]:
                raise InputError(f"there is no frame {outside[0]}: the training photos are 0 to {len(kept) - 1}")
            kept = [kept[frame] for frame in dict.fromkeys(frames)]
        if not kept:
            raise InputError("no photo is left to train on")
        return replace(self, train=tuple(kept))

    def scored(self, every: int | None = None) -> tuple[Photo, ...]:
        """The test views or, where there are none, the photos that a holdout of `every` leaves out."""
        return self.test[:: every or 1] if self.test else self.train[:: every or USUAL_HOLDOUT]


def photo_folders(root: Path) -> list[Path]:
    """`images`, then the smaller copies that LLFF and nerfstudio keep as `images_2`, `images_4` and so on."""
    smaller = (folder for folder in root.glob("images_*") if folder.name.removeprefix("images_").isdecimal())
    folders = [root / "images", *sorted(smaller, key=lambda folder: int(folder.name.removeprefix("images_")))]
    return [folder for folder in folders if folder.is_dir()]


def find_photo(name: str, places: Sequence[Path]) -> Path | None:
    """Names come with Windows separators, without an ending, or with the ending from before a conversion."""
    given = Path(name.replace("\\", "/"))
    endings = (*ENDINGS, *map(str.upper, ENDINGS))
    stem = given.with_suffix("") if given.suffix in endings else given
    names = [given, *(Path(f"{stem}{ending}") for ending in endings)]
    tried = (
        place / each for choice in (names, [Path(each.name) for each in names]) for place in places for each in choice
    )
    return next((path for path in tried if path.is_file()), None)


def missing_warning(missing: Sequence[str], found: int, source: Path) -> tuple[str, ...]:
    if not found:
        example = f", such as {missing[0]}" if missing else ""
        raise CaptureError(f"{source}: none of the photos that it names is there{example}")
    return (f"{len(missing)} cameras of {source.name} have no photo, such as {missing[0]}",) if missing else ()
