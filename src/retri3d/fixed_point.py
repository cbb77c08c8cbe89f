"""Linear layers in 16-bit whole numbers, of which x86 processors multiply twice as many at once as floats.

Every row, of the weights and of the input, is scaled to one length. By Cauchy and Schwarz no sum can then overflow,
and no outlier is clipped, which is what ruins 8-bit vision transformers. A product errs by about a thousandth.
"""

import os
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.core.codegen import get_host_cpu_features

from retri3d import lanes
from retri3d.lanes import WIDTH, Lanes, add_products, kernel, load, step, store
from retri3d.threads import in_parts

LENGTH = 32_000
ROWS = 6
"""Multiplied at a time: their sums fill AVX2's registers."""
GAIN, BIAS = range(2)
PANELS_A_JOB = 8

Gate = tuple[float, float]
"""(a, b) of an activation x (1 + tanh(a x + b x^3)) / 2."""


def is_wanted() -> bool:
    return not os.environ.get("RETRI3D_FLOAT32") and _is_faster()


@cache
def _is_faster() -> bool:
    return "+avx2" in get_host_cpu_features()


def fixed_point_linear(
    weights: np.ndarray, biases: np.ndarray, gate: Gate | None = None, floor: float = -np.inf
) -> Callable[[np.ndarray], np.ndarray]:
    """`weights` are [outputs, inputs]. A `floor` of 0 is a ReLU."""
    pairs, gains = _rounded(weights, WIDTH)
    # A panel gives WIDTH outputs.
    panels, finishes = lanes.allocate(len(pairs) // WIDTH, pairs.shape[1]), lanes.allocate(len(pairs) // WIDTH, 2)
    panels[:] = pairs.reshape(len(panels), WIDTH, -1).swapaxes(1, 2)
    finishes[:, GAIN] = gains.reshape(-1, WIDTH)
    finishes[:, BIAS] = np.pad(biases, (0, len(gains) - len(biases))).reshape(-1, WIDTH)

    def apply(rows: np.ndarray) -> np.ndarray:
        pairs, gains = _rounded(rows, ROWS)
        result, factors = lanes.allocate(len(pairs), len(panels)), gate or (0.0, 0.0)
        in_parts(
            len(panels),
            lambda *part: _multiply(pairs, gains, panels, finishes, factors, floor, *part, result),
            PANELS_A_JOB,
        )
        return result.reshape(len(pairs), len(panels) * WIDTH)[: len(rows), : len(biases)]

    return apply


def _rounded(rows: np.ndarray, multiple: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of int16, padded to a `multiple` of rows; and the factors that give the rows back."""
    rows, padded = np.ascontiguousarray(rows, np.float32).view(), -(-len(rows) // multiple) * multiple
    rows.flags.writeable = False  # As mapped weights are, so that one compiled kernel serves both.
    gains = np.zeros(padded, np.float32)
    gains[: len(rows)] = np.sqrt(np.vecdot(rows, rows)) / LENGTH + 1e-30
    codes = np.empty((padded, -(-rows.shape[1] // 2) * 2), np.int16)
    codes[len(rows) :] = codes[:, rows.shape[1] :] = 0
    _round(rows, gains, codes)
    return codes.view(np.float32), gains


@kernel
def _round(rows: np.ndarray, gains: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(rows)):
        scale = np.float32(1) / gains[row]
        for column in range(rows.shape[1]):
            codes[row, column] = np.int32(np.rint(rows[row, column] * scale))


@step
def _activated(x: Lanes, gate: Gate) -> Lanes:
    exponent = x * (-2 * gate[0] - 2 * gate[1] * x * x)
    return x / (1 + lanes.exp(lanes.minimum(lanes.maximum(exponent, -40), 40)))


@kernel
def _multiply(
    pairs: np.ndarray,
    gains: np.ndarray,
    panels: np.ndarray,
    finishes: np.ndarray,
    gate: Gate,
    floor: float,
    first: int,
    last: int,
    result: np.ndarray,
) -> None:
    for panel in range(first, last):
        for group in range(len(pairs) // ROWS):
            top = np.uint32(group) * ROWS
            a = b = c = d = e = f = lanes.no_sums()
            for pair in range(panels.shape[1]):
                weights = load(panels, panel, pair)
                a, b = add_products(a, weights, pairs[top, pair]), add_products(b, weights, pairs[top + 1, pair])
                c, d = add_products(c, weights, pairs[top + 2, pair]), add_products(d, weights, pairs[top + 3, pair])
                e, f = add_products(e, weights, pairs[top + 4, pair]), add_products(f, weights, pairs[top + 5, pair])
            gain, bias = load(finishes, panel, GAIN), load(finishes, panel, BIAS)
            for row, sums in enumerate((a, b, c, d, e, f)):
                store(
                    result,
                    top + row,
                    panel,
                    lanes.maximum(lanes.as_floats(sums) * gain * gains[top + row] + bias, floor),
                )
    for row in range(len(pairs) if gate[0] else 0):
        for panel in range(first, last):
            store(result, row, panel, _activated(load(result, row, panel), gate))
