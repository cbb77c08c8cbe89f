"""Project packed Gaussians onto the picture, a block at a time (EWA splatting)."""

import math
from typing import NamedTuple

import numpy as np

from retri3d import lanes
from retri3d.lanes import Lanes, kernel, load, step, store
from retri3d.scenes.splats.packing import DETAIL, MEAN, MIN_ALPHA, OPACITY, QUAT, REACH, SCALE

CENTRE_X, CENTRE_Y, STRETCH_X, SHEAR, STRETCH_Y, PEAK, DEPTH, LOG_BLUR = range(8)
"""alpha = PEAK * 2 ** -((STRETCH_X dx + SHEAR dy)^2 + (STRETCH_Y dy)^2): a sum of squares stays exact for needles."""
LEFT, RIGHT, TOP, BOTTOM = range(8, 12)
"""The pixels that a splat can touch: LEFT <= x < RIGHT. An unseen splat has an empty range."""
FIELDS = 12
JACOBIAN_MARGIN = 0.3
"""The Jacobian is taken no further outside the picture than this share of its half-width."""
TO_BASE_2 = math.sqrt(0.5 / math.log(2))
Triple = tuple[Lanes, Lanes, Lanes]


class Lens(NamedTuple):
    """A camera and the rules of drawing, in the plain types that a kernel takes."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    position: tuple[float, float, float]
    right: tuple[float, float, float]
    down: tuple[float, float, float]
    forward: tuple[float, float, float]
    near: float
    dilation: float
    """Added to each splat's variance, in square pixels."""
    antialiased: bool
    """Whether opacity falls to make up for the dilation."""


@step
def dot(a: Triple, b: Triple) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@step
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@step
def triple(blocks: np.ndarray, block: int, field: int) -> Triple:
    return load(blocks, block, field), load(blocks, block, field + 1), load(blocks, block, field + 2)


@step
def to_camera(point: Triple, lens: Lens) -> Triple:
    offset = point[0] - lens.position[0], point[1] - lens.position[1], point[2] - lens.position[2]
    return dot(offset, lens.right), dot(offset, lens.down), dot(offset, lens.forward)


@step
def screen_axis(blocks: np.ndarray, block: int, side: Triple, forward: Triple, slope: Lanes, zoom: Lanes) -> Triple:
    """A row of J W R S: how far one standard deviation along each of a Gaussian's axes moves along a screen axis."""
    row = side[0] - slope * forward[0], side[1] - slope * forward[1], side[2] - slope * forward[2]
    w, vector, scale = load(blocks, block, QUAT), triple(blocks, block, QUAT + 1), triple(blocks, block, SCALE)
    gain = 2 / (w * w + dot(vector, vector))
    once = cross(row, vector)
    twice = cross(once, vector)
    return (
        (row[0] + gain * (w * once[0] + twice[0])) * scale[0] * zoom,
        (row[1] + gain * (w * once[1] + twice[1])) * scale[1] * zoom,
        (row[2] + gain * (w * once[2] + twice[2])) * scale[2] * zoom,
    )


@step
def _clamp(value: Lanes, low: float, high: float) -> Lanes:
    return lanes.minimum(lanes.maximum(value, low), high)


@step
def _slopes(size: int, focal: float, centre: float, margin: float) -> tuple[float, float]:
    """x / z at `margin` pixels beyond each edge."""
    return (-centre - margin) / focal, (size - centre + margin) / focal


@step
def jacobian_slopes(u: Lanes, v: Lanes, lens: Lens) -> tuple[Lanes, Lanes]:
    """x / z and y / z, held near the picture."""
    least_u, most_u = _slopes(lens.width, lens.fx, lens.cx, JACOBIAN_MARGIN * lens.width / 2)
    least_v, most_v = _slopes(lens.height, lens.fy, lens.cy, JACOBIAN_MARGIN * lens.height / 2)
    return _clamp(u, least_u, most_u), _clamp(v, least_v, most_v)


@step
def _may_be_seen(spheres: np.ndarray, block: int, lens: Lens) -> bool:
    x, y, z = to_camera((spheres[block, 0], spheres[block, 1], spheres[block, 2]), lens)
    left, right = _slopes(lens.width, lens.fx, lens.cx, JACOBIAN_MARGIN * lens.width / 2 + 2)
    top, bottom = _slopes(lens.height, lens.fy, lens.cy, JACOBIAN_MARGIN * lens.height / 2 + 2)
    slack = spheres[block, 3] * math.sqrt(1 + max(-left, right, -top, bottom) ** 2)
    left, right = _slopes(lens.width, lens.fx, lens.cx, 2.0)
    top, bottom = _slopes(lens.height, lens.fy, lens.cy, 2.0)
    return max(left * z - x, x - right * z, top * z - y, y - bottom * z, lens.near - z) <= slack


@kernel
def project(
    blocks: np.ndarray, spheres: np.ndarray, first: int, last: int, lens: Lens, splats: np.ndarray, boxes: np.ndarray
) -> None:
    """Fill `splats` for a range of blocks, and `boxes` with the left, right, top and bottom of each whole block."""
    for block in range(first, last):
        boxes[block, 3] = 0
        if not _may_be_seen(spheres, block, lens):
            continue
        x, y, z = to_camera(triple(blocks, block, MEAN), lens)
        nearness = 1 / z
        u, v = x * nearness, y * nearness
        slope_u, slope_v = jacobian_slopes(u, v, lens)
        across = screen_axis(blocks, block, lens.right, lens.forward, slope_u, lens.fx * nearness)
        down = screen_axis(blocks, block, lens.down, lens.forward, slope_v, lens.fy * nearness)

        xx, xy, yy = dot(across, across), dot(across, down), dot(down, down)
        normal = cross(across, down)
        bare_determinant = dot(normal, normal)  # Equals xx yy - xy^2, without the cancellation.
        determinant = bare_determinant + lens.dilation * (xx + yy + lens.dilation)
        xx, yy = xx + lens.dilation, yy + lens.dilation
        peak = load(blocks, block, OPACITY)
        if lens.antialiased:
            peak = peak * lanes.sqrt(bare_determinant / determinant)

        centre_x, centre_y = lens.fx * u + (lens.cx - 0.5), lens.fy * v + (lens.cy - 0.5)
        deviation_x, deviation_y, reach = lanes.sqrt(xx), lanes.sqrt(yy), load(blocks, block, REACH)
        left = _clamp(lanes.ceil(centre_x - reach * deviation_x), 0, lens.width)
        right = _clamp(lanes.ceil(centre_x + reach * deviation_x), 0, lens.width)
        top = _clamp(lanes.ceil(centre_y - reach * deviation_y), 0, lens.height)
        bottom = _clamp(lanes.ceil(centre_y + reach * deviation_y), 0, lens.height)
        seen = (z > lens.near) & (peak >= MIN_ALPHA) & (left < right) & (top < bottom) & (determinant < np.inf)
        if not lanes.bits(seen):
            continue

        stretch_x = TO_BASE_2 * deviation_y / lanes.sqrt(determinant)
        store(splats, block, CENTRE_X, centre_x)
        store(splats, block, CENTRE_Y, centre_y)
        store(splats, block, STRETCH_X, stretch_x)
        store(splats, block, SHEAR, stretch_x * (0 - xy) / yy)
        store(splats, block, STRETCH_Y, TO_BASE_2 / deviation_y)
        store(splats, block, PEAK, peak)
        store(splats, block, DEPTH, z)
        store(splats, block, LOG_BLUR, lanes.rough_log2(load(blocks, block, DETAIL) * nearness))
        for side, (low, high) in enumerate(((left, right), (top, bottom))):
            low, high = lanes.where(seen, low, np.inf), lanes.where(seen, high, 0)
            store(splats, block, LEFT + 2 * side, low)
            store(splats, block, RIGHT + 2 * side, high)
            boxes[block, 2 * side] = lanes.smallest(low)
            boxes[block, 2 * side + 1] = lanes.largest(high)
