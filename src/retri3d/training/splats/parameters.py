"""Gaussians as they are learned, and the kernels between those and the rasteriser's. All lie sixteen to a block."""

import numpy as np

from retri3d import lanes
from retri3d.lanes import Lanes, kernel, load, step, store
from retri3d.scenes.splats import harmonics, packing, projection, unblending
from retri3d.scenes.splats.packing import COLOR, MEAN, MIN_ALPHA, OPACITY, QUAT, SCALE
from retri3d.scenes.splats.projection import TO_BASE_2, Lens, Triple, cross, dot, screen_axis, to_camera, triple

HARMONICS = OPACITY + 1
"""The fields are the rasteriser's up to here, with scales as logs and opacity as a logit. Then three a coefficient."""
_basis = step(harmonics.basis)


@step
def _view_weights(values: np.ndarray, block: int, lens: Lens) -> tuple:
    x, y, z = triple(values, block, MEAN)
    x, y, z = x - lens.position[0], y - lens.position[1], z - lens.position[2]
    shrink = 1 / lanes.sqrt(x * x + y * y + z * z + 1e-30)
    return _basis(x * shrink, y * shrink, z * shrink)


@step
def _opacity(values: np.ndarray, block: int) -> Lanes:
    return 1 / (1 + lanes.exp(0 - load(values, block, OPACITY)))


@kernel
def activate(values: np.ndarray, gains: np.ndarray, first: int, last: int, lens: Lens, blocks: np.ndarray) -> None:
    """Fill the rasteriser's `blocks` for one view. Opacities are multiplied by `gains`, which is 0 to drop one."""
    for block in range(first, last):
        for field in range(OPACITY):
            value = load(values, block, field)
            store(blocks, block, field, lanes.exp(value) if SCALE <= field < COLOR else value)
        if values.shape[1] > HARMONICS:
            weights = _view_weights(values, block, lens)
            for field in range(HARMONICS, values.shape[1]):
                coefficient, channel = divmod(field - HARMONICS, 3)
                color = load(blocks, block, COLOR + channel) + weights[coefficient] * load(values, block, field)
                store(blocks, block, COLOR + channel, color)
        opacity = _opacity(values, block) * load(gains, block, 0)
        reach = lanes.sqrt(lanes.maximum(lanes.rough_log2(opacity / MIN_ALPHA) + 0.05, 0)) / TO_BASE_2
        store(blocks, block, OPACITY, opacity)
        store(blocks, block, packing.REACH, reach)
        store(blocks, block, packing.DETAIL, 1)


@step
def _mixed(a: Lanes, first: Triple, b: Lanes, second: Triple) -> Triple:
    return a * first[0] + b * second[0], a * first[1] + b * second[1], a * first[2] + b * second[2]


@step
def _times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@step
def _on_screen(splats: np.ndarray, sums: np.ndarray, block: int) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """From the moments: the gradient of the centre (x, y), and twice that of the covariance (xx, xy, yy)."""
    gain = TO_BASE_2**-2
    a, b = gain * load(splats, block, projection.STRETCH_X), gain * load(splats, block, projection.SHEAR)
    c = gain * load(splats, block, projection.STRETCH_Y)
    u, v = load(sums, block, unblending.BY_U), load(sums, block, unblending.BY_V)
    uu, uv, vv = triple(sums, block, unblending.BY_UU)
    return a * u, b * u + c * v, a * a * uu, a * (b * uu + c * uv), b * b * uu + 2 * b * c * uv + c * c * vv


@step
def _pull_shape(
    blocks: np.ndarray, splats: np.ndarray, sums: np.ndarray, block: int, lens: Lens, out: np.ndarray
) -> None:
    """The backward pass of `projection.project`: the gradients of the mean, the rotation and the log scales."""
    by_x, by_y, xx, xy, yy = _on_screen(splats, sums, block)
    x, y, z = to_camera(triple(blocks, block, MEAN), lens)
    nearness = 1 / z
    u, v = x * nearness, y * nearness
    slope_u, slope_v = projection.jacobian_slopes(u, v, lens)
    across = screen_axis(blocks, block, lens.right, lens.forward, slope_u, lens.fx * nearness)
    down = screen_axis(blocks, block, lens.down, lens.forward, slope_v, lens.fy * nearness)
    ahead = screen_axis(blocks, block, lens.forward, lens.forward, 0 * u, nearness)
    by_across, by_down = _mixed(xx, across, xy, down), _mixed(xy, across, yy, down)

    by_scale = _mixed(1, _times(by_across, across), 1, _times(by_down, down))
    by_u = lens.fx * (by_x - lanes.where(lanes.absolute(u - slope_u) > 0, 0, dot(by_across, ahead)))
    by_v = lens.fy * (by_y - lanes.where(lanes.absolute(v - slope_v) > 0, 0, dot(by_down, ahead)))
    by_z = load(sums, block, unblending.EXTRA) - nearness * (
        u * by_u + v * by_v + by_scale[0] + by_scale[1] + by_scale[2]
    )
    by_mean = _mixed(nearness, _mixed(by_u, lens.right, by_v, lens.down), by_z, lens.forward)

    scale = triple(blocks, block, SCALE)
    inverse = 1 / scale[0], 1 / scale[1], 1 / scale[2]
    torque_across = cross(_times(by_across, scale), _times(across, inverse))
    torque = _mixed(1, torque_across, 1, cross(_times(by_down, scale), _times(down, inverse)))
    w, vector = load(blocks, block, QUAT), triple(blocks, block, QUAT + 1)
    gain = 2 / (w * w + dot(vector, vector))
    by_vector = _mixed(gain * w, torque, gain, cross(vector, torque))
    store(out, block, QUAT, 0 - gain * dot(vector, torque))
    for axis in range(3):
        store(out, block, MEAN + axis, by_mean[axis])
        store(out, block, QUAT + 1 + axis, by_vector[axis])
        store(out, block, SCALE + axis, by_scale[axis])


@kernel
def pull_parameters(
    values: np.ndarray,
    blocks: np.ndarray,
    splats: np.ndarray,
    sums: np.ndarray,
    first: int,
    last: int,
    lens: Lens,
    out: np.ndarray,
) -> None:
    """Fill `out` with the gradient of `values`. The direction from which harmonics are seen counts as fixed."""
    for block in range(first, last):
        touched = load(sums, block, unblending.STRAIN) > 0
        if lanes.bits(touched):
            _pull_shape(blocks, splats, sums, block, lens, out)
            store(out, block, OPACITY, load(sums, block, unblending.MASS) * (1 - _opacity(values, block)))
            for channel in range(3):
                lit = load(blocks, block, COLOR + channel) > 0
                store(out, block, COLOR + channel, lanes.where(lit, load(sums, block, unblending.RED + channel), 0))
            if values.shape[1] > HARMONICS:
                weights = _view_weights(values, block, lens)
                for field in range(HARMONICS, values.shape[1]):
                    coefficient, channel = divmod(field - HARMONICS, 3)
                    store(out, block, field, weights[coefficient] * load(out, block, COLOR + channel))
        for field in range(values.shape[1]):
            store(out, block, field, lanes.where(touched, load(out, block, field), 0))


@kernel
def adam(
    values: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    first: int,
    last: int,
    rates: np.ndarray,
    limits: np.ndarray,
) -> None:
    """One step, at each field's rate, kept within each field's limits."""
    for block in range(first, last):
        for field in range(values.shape[1]):
            slope = load(gradient, block, field)
            mean = 0.9 * load(means, block, field) + 0.1 * slope
            mean = lanes.where(lanes.absolute(mean) > 1e-20, mean, 0)  # Denormal numbers are slow.
            square = lanes.maximum(0.995 * load(squares, block, field) + 0.005 * slope * slope, 1e-30)
            value = load(values, block, field) - rates[field] * mean / (lanes.sqrt(square) + 1e-12)
            store(values, block, field, lanes.minimum(lanes.maximum(value, limits[0, field]), limits[1, field]))
            store(means, block, field, mean)
            store(squares, block, field, square)
