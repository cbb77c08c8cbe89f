"""The backward pass of blending. It too runs front to back, with one running sum a pixel for all that lies behind."""

import numpy as np

from retri3d import lanes
from retri3d.lanes import WIDTH, kernel, load, step, store
from retri3d.scenes.splats import blending, projection, tiling
from retri3d.scenes.splats.blending import DARK, LIGHT, LOG_BLUR, MAX_ALPHA, alpha_at, footprint, places
from retri3d.scenes.splats.projection import Lens
from retri3d.scenes.splats.tiling import PATCH, PATCHES_A_SIDE, TILE

RED, GREEN, BLUE, EXTRA = range(4)
"""A splat's sums: the gradients of what it blends. EXTRA is of the value that lies in its LOG_BLUR field."""
MASS, BY_U, BY_V, BY_UU, BY_UV, BY_VV = range(4, 10)
"""The gradient of its log alpha, over all pixels; and the moments of that in the frame in which it is round."""
STRAIN = 10
"""The first moments without their signs: large where pixels pull a splat opposite ways."""
SUMS = 11
BEHIND = blending.DEPTH
"""In a tile, each plane holds its upstream gradient, but LIGHT is as in blending, and this is the running sum."""


def no_sums(blocks: int) -> np.ndarray:
    sums = lanes.allocate(blocks, SUMS)
    sums.fill(0)
    return sums


@kernel
def pull_strip(
    blocks: np.ndarray,
    splats: np.ndarray,
    boxes: np.ndarray,
    lens: Lens,
    top: int,
    planes: np.ndarray,
    upstream: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Colours are those in `blocks`, without harmonics. The DEPTH plane has no gradient."""
    candidates = tiling.blocks_in_strip(boxes, top)
    records, masks, slots, scratch = tiling.room_for(candidates)
    tile = lanes.allocate(PATCHES_A_SIDE**2, blending.PLANES)
    for left in range(0, lens.width, TILE):
        count = tiling.gather(blocks, splats, boxes, candidates, (left, top), records, masks, slots)
        if not count:
            continue
        _copy_in(planes, upstream, left, top, tile)
        unfinished = tiling.patches_within(0, lens.width - left, 0, lens.height - top)
        for entry in tiling.near_first(records, count, scratch):
            row = np.uint32(entry)
            patches = masks[row] & unfinished
            if patches:
                unfinished &= ~_pull(records, row, (left, top), patches, tile, sums, slots[row])
                if not unfinished:
                    break


@kernel
def _copy_in(planes: np.ndarray, upstream: np.ndarray, left: int, top: int, tile: np.ndarray) -> None:
    tile.fill(0)
    for y in range(min(TILE, planes.shape[1] - top)):
        for x in range(min(TILE, planes.shape[2] - left)):
            patch, lane = y // PATCH * PATCHES_A_SIDE + x // PATCH, y % PATCH * PATCH + x % PATCH
            behind = np.float32(0)
            for plane in (blending.RED, blending.GREEN, blending.BLUE, LIGHT, LOG_BLUR):
                tile[patch, plane, lane] = upstream[plane, top + y, left + x]
                behind += upstream[plane, top + y, left + x] * planes[plane, top + y, left + x]
            tile[patch, BEHIND, lane] = behind
    for patch in range(len(tile)):
        store(tile, patch, LIGHT, 1)


@step
def _pull(
    records: np.ndarray,
    row: int,
    corner: tuple[int, int],
    patches: np.uint64,
    tile: np.ndarray,
    sums: np.ndarray,
    slot: int,
) -> np.uint64:
    """Take one splat off some patches, and return those that it finishes."""
    shape, extra, zero = footprint(records, row, corner), records[row, projection.LOG_BLUR], np.float32(0)
    color = (
        max(records[row, tiling.RED], zero),
        max(records[row, tiling.GREEN], zero),
        max(records[row, tiling.BLUE], zero),
    )
    red = green = blue = other = mass = by_u = by_v = by_uu = by_uv = by_vv = strain = lanes.maximum(zero, zero)
    finished = np.uint64(0)
    while patches:
        patch = lanes.lowest_bit(patches)
        patches &= patches - np.uint64(1)
        u, v = places(shape, patch)
        alpha = alpha_at(u * u + v * v, records[row, projection.PEAK])
        light = load(tile, patch, LIGHT)
        weight = alpha * light
        by_red, by_green = weight * load(tile, patch, blending.RED), weight * load(tile, patch, blending.GREEN)
        by_blue, by_extra = weight * load(tile, patch, blending.BLUE), weight * load(tile, patch, LOG_BLUR)
        red, green, blue, other = red + by_red, green + by_green, blue + by_blue, other + by_extra
        own = by_red * color[0] + by_green * color[1] + by_blue * color[2] + by_extra * extra
        behind = load(tile, patch, BEHIND) - own
        pull = lanes.where(alpha < MAX_ALPHA, own - behind * alpha / (1 - alpha), 0)
        along_u, along_v = pull * u, pull * v
        mass, by_u, by_v = mass + pull, by_u + along_u, by_v + along_v
        by_uu, by_uv, by_vv = by_uu + along_u * u, by_uv + along_u * v, by_vv + along_v * v
        strain = strain + lanes.absolute(along_u) + lanes.absolute(along_v)
        light = lanes.maximum(light - weight, 1e-12)
        store(tile, patch, BEHIND, behind)
        store(tile, patch, LIGHT, light)
        finished |= np.uint64(lanes.bits(light > DARK) == 0) << np.uint64(patch)
    block, lane, total = slot // WIDTH, slot % WIDTH, lanes.total
    blended = total(red), total(green), total(blue), total(other)
    moments = total(mass), total(by_u), total(by_v), total(by_uu), total(by_uv), total(by_vv), total(strain)
    for field, value in enumerate(blended + moments):
        sums[block, field, lane] += value
    return finished
