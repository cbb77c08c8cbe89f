"""The regions of a picture that get a vector of their own."""

from functools import cache

import numpy as np

from retri3d.arrays import Bool

WINDOWS = ((4 / 7, 3), (2 / 7, 6), (1 / 7, 7))
"""Each size of square window, as a share of the picture's side, and how many stand along that side."""
CONTEXT = 0.3
"""How much of the whole picture's vector is added to a region's. A few patches alone resemble too many things."""


@cache
def window_masks(side: int) -> Bool[np.ndarray, "regions side side"]:
    """The whole grid of patches, then each distinct window."""
    boxes = {(0, 0, side): None}
    for share, count in WINDOWS:
        size = max(1, round(share * side))
        starts = np.linspace(0, side - size, count).round().astype(int).tolist()
        boxes |= {(top, left, size): None for top in starts for left in starts}
    masks = np.zeros((len(boxes), side, side), dtype=bool)
    for mask, (top, left, size) in zip(masks, boxes, strict=True):
        mask[top : top + size, left : left + size] = True
    return masks
