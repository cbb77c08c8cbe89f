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
QUEUE = 512
"""Patches are blended about so many at a time, in a loop with no branch to mispredict."""
FAINTEST = 0.05 - np.log2(MIN_ALPHA)
FURTHEST = 9.0
"""2 ** -9 is below MIN_ALPHA for the most opaque Gaussian that a format can hold."""
FOURTH_ROOT = tuple(
    np.polynomial.Chebyshev.interpolate(lambda x: 2 ** (-x / 4), 4, [0, FURTHEST])
    .convert(kind=np.polynomial.Polynomial)
    .coef
)
PATCH_PIXELS = np.ascontiguousarray(
    np.indices((TILE, TILE))[::-1].reshape(2, PATCHES_A_SIDE, PATCH, -1, PATCH).transpose(1, 3, 0, 2, 4), np.float32
).reshape(-1, 2, WIDTH)
"""The x and the y in its tile of each pixel of each patch."""
_basis = step(harmonics.basis)


@step
def _falloff(exponent: Lanes) -> Lanes:
    """2 ** -exponent, within 0.1 %."""
    x = lanes.positive_minimum(exponent, FURTHEST)
    a, b, c, d, e = FOURTH_ROOT
    root = a + x * (b + x * (c + x * (d + x * e)))
    square = root * root
    return square * square


@step
def footprint(records: np.ndarray, row: int, corner: tuple[int, int]) -> tuple:
    """What `places` needs of a splat, read once for all patches."""
    first_dx = np.float32(corner[0]) - records[row, projection.CENTRE_X]
    first_dy = np.float32(corner[1]) - records[row, projection.CENTRE_Y]
    stretch_x, stretch_y = records[row, projection.STRETCH_X], records[row, projection.STRETCH_Y]
    return first_dx, first_dy, stretch_x, stretch_y, records[row, projection.SHEAR]


@step
def places(shape: tuple, patch: int) -> tuple[Lanes, Lanes]:
    """Of a patch's pixels: (u, v) in the frame in which the splat is round."""
    first_dx, first_dy, stretch_x, stretch_y, shear = shape
    dx, dy = load(PATCH_PIXELS, patch, 0) + first_dx, load(PATCH_PIXELS, patch, 1) + first_dy
    return stretch_x * dx + shear * dy, stretch_y * dy


@step
def alpha_at(exponent: Lanes, peak: float) -> Lanes:
    """Given u^2 + v^2."""
    alpha = lanes.positive_minimum(peak * _falloff(exponent), MAX_ALPHA)
    return lanes.where(alpha >= MIN_ALPHA, alpha, 0)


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
        if index < coefficients.shape[2]:
            red += weights[index] * coefficients[row, 0, index]
            green += weights[index] * coefficients[row, 1, index]
            blue += weights[index] * coefficients[row, 2, index]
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
    exponents, queue = lanes.allocate(QUEUE + len(sums), 1), np.empty(QUEUE + len(sums), np.int64)
    for left in range(0, lens.width, TILE):
        count = tiling.gather(blocks, splats, boxes, candidates, (left, top), records, masks, slots)
        for patch in range(len(sums)):
            for plane in range(PLANES):
                store(sums, patch, plane, 1 if plane == LIGHT else 0)
        unfinished = tiling.patches_within(0, lens.width - left, 0, lens.height - top)
        order = tiling.near_first(records, count, scratch)
        next_splat = 0
        while unfinished and next_splat < count:
            queued = np.int64(0)
            touched = np.uint64(0)
            while queued < QUEUE and next_splat < count:
                row = np.uint32(order[next_splat])
                next_splat += 1
                patches = masks[row] & unfinished
                if patches:
                    if coefficients.shape[2]:
                        extra = _view_dependent(blocks, rows, coefficients, slots[row], lens)
                        for channel in range(3):
                            records[row, tiling.RED + channel] += extra[channel]
                    for channel in range(3):
                        records[row, tiling.RED + channel] = max(records[row, tiling.RED + channel], np.float32(0))
                    queued = _enqueue(records, row, (left, top), patches, exponents, queue, queued)
                    touched |= patches
            _blend(records, exponents, queue, queued, sums)
            unfinished &= ~_finished(sums, touched)
        _copy_out(sums, left, top, planes)


@step
def _enqueue(
    records: np.ndarray,
    row: int,
    corner: tuple[int, int],
    patches: np.uint64,
    exponents: np.ndarray,
    queue: np.ndarray,
    queued: int,
) -> int:
    """Queue those of the patches in a splat's box that it reaches, and give the queue's new length."""
    shape, limit = footprint(records, row, corner), lanes.rough_log2(records[row, projection.PEAK]) + FAINTEST
    while patches:
        patch = lanes.lowest_bit(patches)
        patches &= patches - np.uint64(1)
        u, v = places(shape, patch)
        exponent = u * u + v * v
        store(exponents, queued, 0, exponent)
        queue[np.uint32(queued)] = np.int64(row) << 6 | patch
        queued += lanes.bits(exponent < limit) != 0
    return queued


@step
def _blend(records: np.ndarray, exponents: np.ndarray, queue: np.ndarray, queued: int, sums: np.ndarray) -> None:
    for entry in range(queued):
        row, patch = np.uint32(queue[entry] >> 6), queue[entry] & 63
        light = load(sums, patch, LIGHT)
        weight = alpha_at(load(exponents, entry, 0), records[row, projection.PEAK]) * light
        store(sums, patch, RED, load(sums, patch, RED) + weight * records[row, tiling.RED])
        store(sums, patch, GREEN, load(sums, patch, GREEN) + weight * records[row, tiling.GREEN])
        store(sums, patch, BLUE, load(sums, patch, BLUE) + weight * records[row, tiling.BLUE])
        store(sums, patch, LOG_BLUR, load(sums, patch, LOG_BLUR) + weight * records[row, projection.LOG_BLUR])
        # Choosing between the old depth and the new would compile to a masked store, which is very slow on AMD.
        reached = lanes.where((weight > 0) & (light > 0.5), records[row, projection.DEPTH], 0)
        store(sums, patch, DEPTH, lanes.positive_maximum(load(sums, patch, DEPTH), reached))
        store(sums, patch, LIGHT, light - weight)


@step
def _finished(sums: np.ndarray, patches: np.uint64) -> np.uint64:
    finished = np.uint64(0)
    while patches:
        patch = lanes.lowest_bit(patches)
        patches &= patches - np.uint64(1)
        light = lanes.maximum(load(sums, patch, LIGHT), 1e-8)  # Denormal numbers are slow.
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
