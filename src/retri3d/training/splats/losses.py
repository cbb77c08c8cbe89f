"""The gradients of what training asks of a picture. Each loss is a sum over pixels."""

import numpy as np

from retri3d.captures import metrics
from retri3d.captures.metrics import WINDOW
from retri3d.lanes import kernel, step
from retri3d.scenes.splats.blending import LIGHT, LOG_BLUR

RIM = len(WINDOW) // 2
STRUCTURE = 0.2
"""SSIM's share of the loss. The rest is the absolute error."""
SLOPE = 500.0
"""Depth that changes by more than 2 / SLOPE of itself from a pixel to the next is taken for an edge."""
_similarity = step(metrics.similarity)


@kernel
def _blur(planes: np.ndarray, out: np.ndarray) -> None:
    """With zeros outside, which makes it its own transpose."""
    count, height, width = planes.shape
    line = np.zeros(width + 2 * RIM, np.float32)
    middle = line[RIM : RIM + width]
    for plane in range(count):
        for y in range(height):
            middle[:] = 0
            for near in range(max(y - RIM, 0), min(y + RIM + 1, height)):
                row, weight = planes[plane, near], WINDOW[near - y + RIM]
                for x in range(width):
                    middle[x] += weight * row[x]
            result = out[plane, y]
            for x in range(np.uint64(width)):
                total = np.float32(0)
                for tap in range(len(WINDOW)):
                    total += WINDOW[tap] * line[np.uint64(x) + np.uint64(tap)]
                result[x] = total


@kernel
def photometric(picture: np.ndarray, photo: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> float:
    """For one channel: set `out` to the gradient, and return the squared error. `scratch` is [2, 4, h, w]."""
    x, y, gradient = picture.ravel(), photo.ravel(), out.ravel()
    sharp, blurred = scratch[0].reshape(4, -1), scratch[1].reshape(4, -1)
    first, second, third, fourth = sharp[0], sharp[1], sharp[2], sharp[3]
    mean_x, mean_y, squares, product = blurred[0], blurred[1], blurred[2], blurred[3]
    for at in range(len(x)):
        first[at], second[at], third[at], fourth[at] = x[at], y[at], x[at] * x[at] + y[at] * y[at], x[at] * y[at]
    _blur(scratch[0], scratch[1])
    for at in range(len(x)):
        _, first[at], second[at], third[at] = _similarity(mean_x[at], mean_y[at], squares[at], product[at])
    _blur(scratch[0, :3], scratch[1, :3])
    by_mean, by_squares, by_product = blurred[0], blurred[1], blurred[2]
    for at in range(len(x)):
        sign = min(max((x[at] - y[at]) * np.float32(255), np.float32(-1)), np.float32(1))
        likeness = by_mean[at] + (x[at] + x[at]) * by_squares[at] + y[at] * by_product[at]
        gradient[at] = np.float32(1 - STRUCTURE) * sign - np.float32(STRUCTURE) * likeness
        first[at] = x[at] - y[at]
    return float(np.dot(first, first))


@kernel
def add_smoothness(planes: np.ndarray, weight: float, reach: int, upstream: np.ndarray) -> None:
    """Of the log depth, between covered pixels that lie `reach` apart. An edge is hardly pulled on."""
    light, depth = planes[LIGHT], planes[LOG_BLUR]
    for y in range(light.shape[0] - reach):
        for x in range(light.shape[1] - reach):
            if light[y, x] > 0.5:
                continue
            here = depth[y, x] / (1 - light[y, x])
            for row, column in ((y + reach, x), (y, x + reach)):
                if light[row, column] <= 0.5:
                    there = depth[row, column] / (1 - light[row, column])
                    rise = (here - there) / (here + there) * (SLOPE / reach)
                    pull = weight * rise / (1 + rise * rise)
                    upstream[LOG_BLUR, y, x] += pull / depth[y, x]
                    upstream[LIGHT, y, x] += pull / (1 - light[y, x])
                    upstream[LOG_BLUR, row, column] -= pull / depth[row, column]
                    upstream[LIGHT, row, column] -= pull / (1 - light[row, column])
