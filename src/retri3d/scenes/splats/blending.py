"""Blend sorted splats front to back, a patch of pixels at a time."""

import numpy as np

from retri3d import lanes
from retri3d.lanes import WIDTH, Lanes, kernel, load, step, store
from retri3d.scenes.splats import harmonics, projection, tiling
from retri3d.scenes.splats.packing import MEAN, MIN_ALPHA
from retri3d.scenes.splats.projection import Lens
from retri3d.scenes.splats.tiling import PATCH, PATCHES_A_SIDE, TILE

RED, GREEN, BLUE, LIGHT, DEPTH, LOG_BLUR = range(6)
"""The planes of a picture. LIGHT is the share that still passes: the transmittance."""
PLANES = 6
MAX_ALPHA = 0.99
DARK = 1e-3
"""A patch is finished when so little light passes that nothing behind could change an 8-bit value by one."""
FURTHEST = 9.0
"""2 ** -9 is below MIN_ALPHA for the most opaque Gaussian that a format can hold."""
FOURTH_ROOT = tuple(
    np.polynomial.Chebyshev.interpolate(lambda x: 2 ** (-x / 4), 4, [0, FURTHEST])
    .convert(kind=np.polynomial.Polynomial)
    .coef
)
PATCH_PIXELS = np.array([[np.arange(WIDTH) % PATCH, np.arange(WIDTH) // PATCH]], np.float32)
_basis = step(harmonics.basis)


@step
def _falloff(exponent: Lanes) -> Lanes:
    """2 ** -exponent, within 0.1 %."""
    x = lanes.minimum(exponent, FURTHEST)
    a, b, c, d, e = FOURTH_ROOT
    root = a + x * (b + x * (c + x * (d + x * e)))
    square = root * root
    return square * square


@step
def footprint(records: np.ndarray, row: int, corner: tuple[int, int]) -> tuple:
    """What `coverage` needs of a splat, read once for all patches."""
    first_dx = load(PATCH_PIXELS, 0, 0) + (np.float32(corner[0]) - records[row, projection.CENTRE_X])
    first_dy = load(PATCH_PIXELS, 0, 1) + (np.float32(corner[1]) - records[row, projection.CENTRE_Y])
    stretch_x, stretch_y = records[row, projection.STRETCH_X], records[row, projection.STRETCH_Y]
    return first_dx, first_dy, stretch_x, stretch_y, records[row, projection.SHEAR], records[row, projection.PEAK]


@step
def coverage(shape: tuple, patch: int) -> tuple[Lanes, Lanes, Lanes]:
    """A splat's alpha over a patch, and the pixels' places (u, v) in the frame in which the splat is round."""
    first_dx, first_dy, stretch_x, stretch_y, shear, peak = shape
    dx, dy = first_dx + PATCH * (patch % PATCHES_A_SIDE), first_dy + PATCH * (patch // PATCHES_A_SIDE)
    u, v = stretch_x * dx + shear * dy, stretch_y * dy
    return lanes.minimum(peak * _falloff(u * u + v * v), MAX_ALPHA), u, v


@step
def _view_dependent(blocks: np.ndarray, rows: np.ndarray, coefficients: np.ndarray, slot: int, lens: Lens) -> tuple:
    block, lane = divmod(slot, WIDTH)
    x = blocks[block, MEAN, lane] - lens.position[0]
    y = blocks[block, MEAN + 1, lane] - lens.position[1]
    z = blocks[block, MEAN + 2, lane] - lens.position[2]
    shrink = 1 / np.sqrt(x * x + y * y + z * z)
    weights = _basis(x * shrink, y * shrink, z * shrink)
    row = rows[slot]
    red = green = blue = 0.0
    for index in range(len(weights)):
        if index < coefficients.shape[1]:
            red += weights[index] * coefficients[row, index, 0]
            green += weights[index] * coefficients[row, index, 1]
            blue += weights[index] * coefficients[row, index, 2]
    return np.float32(red), np.float32(green), np.float32(blue)


@kernel
def draw_strip(
    blocks: np.ndarray,
    rows: np.ndarray,
    coefficients: np.ndarray,
    splats: np.ndarray,
    boxes: np.ndarray,
    lens: Lens,
    top: int,
    planes: np.ndarray,
) -> None:
    """Draw the row of tiles that starts at `top` into `planes`."""
    candidates = tiling.blocks_in_strip(boxes, top)
    records, masks, slots, scratch = tiling.room_for(candidates)
    sums = lanes.allocate(PATCHES_A_SIDE**2, PLANES)
    for left in range(0, lens.width, TILE):
        count = tiling.gather(blocks, splats, boxes, candidates, (left, top), records, masks, slots)
        for patch in range(len(sums)):
            for plane in range(PLANES):
                store(sums, patch, plane, 1 if plane == LIGHT else 0)
        unfinished = tiling.patches_within(0, lens.width - left, 0, lens.height - top)
        for entry in tiling.near_first(records, count, scratch):
            row = np.uint32(entry)
            patches = masks[row] & unfinished
            if patches:
                red, green, blue = records[row, tiling.RED], records[row, tiling.GREEN], records[row, tiling.BLUE]
                if coefficients.shape[1]:
                    extra = _view_dependent(blocks, rows, coefficients, slots[row], lens)
                    red, green, blue = red + extra[0], green + extra[1], blue + extra[2]
                zero = np.float32(0)
                color = max(red, zero), max(green, zero), max(blue, zero)
                unfinished &= ~_blend(records, row, color, (left, top), patches, sums)
                if not unfinished:
                    break
        _copy_out(sums, left, top, planes)


@step
def _blend(
    records: np.ndarray, row: int, color: tuple, corner: tuple[int, int], patches: np.uint64, sums: np.ndarray
) -> np.uint64:
    """Add one splat to some patches, and return those that it finishes."""
    shape = footprint(records, row, corner)
    depth, log_blur = records[row, projection.DEPTH], records[row, projection.LOG_BLUR]
    finished = np.uint64(0)
    while patches:
        patch = lanes.lowest_bit(patches)
        patches &= patches - np.uint64(1)
        alpha = coverage(shape, patch)[0]
        touched = alpha >= MIN_ALPHA
        light = load(sums, patch, LIGHT)
        weight = lanes.where(touched, alpha * light, 0)
        store(sums, patch, RED, load(sums, patch, RED) + weight * color[0])
        store(sums, patch, GREEN, load(sums, patch, GREEN) + weight * color[1])
        store(sums, patch, BLUE, load(sums, patch, BLUE) + weight * color[2])
        store(sums, patch, LOG_BLUR, load(sums, patch, LOG_BLUR) + weight * log_blur)
        store(sums, patch, DEPTH, lanes.where(touched & (light > 0.5), depth, load(sums, patch, DEPTH)))
        light = lanes.maximum(light - weight, 1e-12)  # Denormal numbers are slow.
        store(sums, patch, LIGHT, light)
        finished |= np.uint64(lanes.bits(light > DARK) == 0) << np.uint64(patch)
    return finished


@kernel
def _copy_out(sums: np.ndarray, left: int, top: int, planes: np.ndarray) -> None:
    for plane in range(PLANES):
        for y in range(min(TILE, planes.shape[1] - top)):
            for x in range(min(TILE, planes.shape[2] - left)):
                patch, lane = y // PATCH * PATCHES_A_SIDE + x // PATCH, y % PATCH * PATCH + x % PATCH
                planes[plane, top + y, left + x] = sums[patch, plane, lane]
