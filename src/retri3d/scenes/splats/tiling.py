"""Find the splats that touch a tile, and sort them from near to far.

Tiles gather their own splats, so memory stays in proportion to the scene however large the splats are.
"""

import numpy as np

from retri3d import lanes
from retri3d.lanes import WIDTH, kernel, load, step
from retri3d.scenes.splats.packing import COLOR
from retri3d.scenes.splats.projection import BOTTOM, DEPTH, LEFT, RIGHT, TOP

PATCH = 4
"""A patch of 4 x 4 pixels is one vector."""
PATCHES_A_SIDE = 8
"""A tile of 8 x 8 patches is one 64-bit mask."""
TILE = PATCH * PATCHES_A_SIDE

RED, GREEN, BLUE = LEFT, LEFT + 1, LEFT + 2
"""A tile's record of a splat has the projected fields up to LEFT, then these."""
RECORD = 12
EVERY_ROW = np.uint64(0x0101010101010101)
SORT_PASSES = 3


@kernel
def blocks_in_strip(boxes: np.ndarray, top: int) -> np.ndarray:
    """The blocks that touch the row of tiles that starts at `top`."""
    found = np.empty(len(boxes), np.uint32)
    count = 0
    for block in range(len(boxes)):
        found[count] = block
        count += (boxes[block, 3] > top) & (boxes[block, 2] < top + TILE)
    return found[:count]


@step
def room_for(candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The records, masks and slots that `gather` fills, and the scratch of `near_first`."""
    room = len(candidates) * WIDTH
    records, masks = np.empty((room, RECORD), np.float32), np.empty(room, np.uint64)
    return records, masks, np.empty(room, np.uint32), np.empty((2, room), np.int64)


@step
def patches_within(left: int, right: int, top: int, bottom: int) -> np.uint64:
    """The mask of the patches that hold any of these pixels, which count from the tile's corner."""
    first_column, last_column = max(left, 0) >> 2, (min(right, TILE) - 1) >> 2
    first_row, last_row = max(top, 0) >> 2, (min(bottom, TILE) - 1) >> 2
    columns = np.uint64((2 << last_column) - (1 << first_column))
    rows = (EVERY_ROW << np.uint64(8 * first_row)) & (EVERY_ROW >> np.uint64(56 - 8 * last_row))
    return rows * columns


@kernel
def gather(
    blocks: np.ndarray,
    splats: np.ndarray,
    boxes: np.ndarray,
    candidates: np.ndarray,
    corner: tuple[int, int],
    records: np.ndarray,
    masks: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Copy the splats that touch a tile into `records`, with their patches and their places in `blocks`."""
    left, top = corner
    count = 0
    for block in candidates:
        if boxes[block, 1] <= left or boxes[block, 0] >= left + TILE:
            continue
        across = (load(splats, block, RIGHT) > left) & (load(splats, block, LEFT) < left + TILE)
        touching = lanes.bits(across & (load(splats, block, BOTTOM) > top) & (load(splats, block, TOP) < top + TILE))
        while touching:
            lane = lanes.lowest_bit(touching)
            touching &= touching - np.uint64(1)
            for field in range(LEFT):
                records[count, field] = splats[block, field, lane]
            for channel in range(3):
                records[count, RED + channel] = blocks[block, COLOR + channel, lane]
            masks[count] = patches_within(
                int(splats[block, LEFT, lane]) - left,
                int(splats[block, RIGHT, lane]) - left,
                int(splats[block, TOP, lane]) - top,
                int(splats[block, BOTTOM, lane]) - top,
            )
            slots[count] = block * WIDTH + lane
            count += 1
    return count


@kernel
def near_first(records: np.ndarray, count: int, scratch: np.ndarray) -> np.ndarray:
    """A stable radix sort by depth. The low 32 bits of each result are a record's row."""
    depths = records.view(np.uint32)[:, DEPTH]  # Positive floats are ordered as their bits are.
    least, most = np.int64(1 << 32), np.int64(0)
    for row in range(count):
        least, most = min(least, np.int64(depths[row])), max(most, np.int64(depths[row]))
    digit_bits = 1
    while most - least >= 1 << (SORT_PASSES * digit_bits):
        digit_bits += 1
    digit_mask = (1 << digit_bits) - 1
    starts = np.zeros((SORT_PASSES, digit_mask + 1), np.uint32)
    source, target = scratch[0, :count], scratch[1, :count]
    for row in range(count):
        key = np.int64(depths[row]) - least
        source[row] = key << 32 | row
        for digit in range(SORT_PASSES):
            starts[digit, np.uint64(key >> (digit * digit_bits) & digit_mask)] += 1
    for digit in range(SORT_PASSES):
        total = 0
        for value in range(digit_mask + 1):
            starts[digit, value], total = total, total + starts[digit, value]
        for entry in source:
            bucket = np.uint64(entry >> (32 + digit * digit_bits) & digit_mask)
            target[starts[digit, bucket]] = entry
            starts[digit, bucket] += 1
        source, target = target, source
    return source
