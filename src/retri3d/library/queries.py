"""Turn what a user asks into vectors."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from jaxtyping import Float32
from PIL import Image, ImageOps, UnidentifiedImageError

from retri3d import worker
from retri3d.errors import InputError
from retri3d.limits import MAX_PICTURE_SIDE, MAX_QUERY_CHARACTERS, MAX_TERMS
from retri3d.vision.encoder import Model
from retri3d.vision.models import load_encoder, load_text_encoder
from retri3d.vision.vocabulary import load_vocabulary

Photo = str | os.PathLike[str] | Image.Image | BinaryIO
PHOTO_SIDE = 1024
PHOTO_WEIGHT = 0.15
"""Pictures are far more alike than a picture and a text. This brings their scores to one scale."""


@dataclass(frozen=True)
class Term:
    """One thing that is asked for."""

    vector: Float32[np.ndarray, "d"]
    """Scenes rank by their products with this."""
    meaning: Float32[np.ndarray, "d"]
    """The text by which a match is judged: the query itself or, for a picture, the name that fits it best."""


def text_terms(model: Model, texts: Sequence[str]) -> list[Term]:
    if len(texts) > MAX_TERMS:
        raise InputError(f"the search has {len(texts):,} texts; the limit is {MAX_TERMS}")
    for text in texts:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"a query must be some text, not {text!r}")
        if len(text) > MAX_QUERY_CHARACTERS:
            raise InputError(f"the query has {len(text):,} characters; the limit is {MAX_QUERY_CHARACTERS:,}")
    if not texts:
        return []
    readable = [text.encode(errors="replace").decode() for text in texts]
    return [Term(vector, vector) for vector in load_text_encoder(model).embed(readable) - load_vocabulary(model).mean]


def picture_terms(model: Model, vectors: Float32[np.ndarray, "n d"]) -> list[Term]:
    names = load_vocabulary(model).names
    return [Term(PHOTO_WEIGHT * vector, names[(names @ vector).argmax()]) for vector in vectors]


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
    return encoder.encode(np.array([picture.resize((encoder.size, encoder.size), Image.Resampling.BILINEAR)]))[
        0
    ].vectors[:1]
