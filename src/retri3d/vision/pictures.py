"""Pictures as an encoder takes them."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from retri3d.threads import spread
from retri3d.vision.encoder import Pictures


def squares(pictures: Sequence[Image.Image], side: int) -> Pictures:
    """Stretched, not cropped, so that every part of a picture is seen."""
    return np.array(spread(lambda picture: picture.resize((side, side), Image.Resampling.BILINEAR), pictures))
