"""Turn a photo into a term of a search."""

import os
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from retri3d import worker
from retri3d.arrays import Float32
from retri3d.errors import InputError
from retri3d.library.queries import Term, picture_terms
from retri3d.limits import MAX_PICTURE_SIDE
from retri3d.vision.encoder import Model
from retri3d.vision.models import load_encoder
from retri3d.vision.pictures import squares

Photo = str | os.PathLike[str] | Image.Image | BinaryIO
PHOTO_SIDE = 1024


def photo_term(model: Model, photo: Photo) -> Term:
    return picture_terms(model, worker.call(_encode, model, _upright_rgb(photo)))[0]


def _upright_rgb(photo: Photo) -> Image.Image:
    try:
        picture = photo.copy() if isinstance(photo, Image.Image) else Image.open(photo)
        with picture:
            if max(picture.size) > MAX_PICTURE_SIDE:
                raise InputError(f"it is {picture.width} x {picture.height} px; the limit is {MAX_PICTURE_SIDE} a side")
            picture.draft("RGB", (PHOTO_SIDE, PHOTO_SIDE))
            upright = ImageOps.exif_transpose(picture)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        name = photo if isinstance(photo, str | os.PathLike) else "the file"
        cause = (
            "it is no picture"
            if isinstance(error, UnidentifiedImageError)
            else getattr(error, "strerror", None) or error
        )
        raise InputError(f"{name}: cannot be read as a photo: {cause}") from error
    if upright.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    # Cut-outs go on black, as scenes do.
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "black"), upright.convert("RGBA")).convert("RGB")
    flat.thumbnail((PHOTO_SIDE, PHOTO_SIDE))
    return flat


def _encode(model: Model, picture: Image.Image) -> Float32[np.ndarray, "1 d"]:
    encoder = load_encoder(model)
    return encoder.encode(squares([picture], encoder.size))[0].vectors[:1]
