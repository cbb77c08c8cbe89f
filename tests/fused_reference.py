"""tiny-cuda-nn's grid and network, one point at a time, as its source describes them."""

import itertools
import math

import numpy as np


def grid(parameters, point, levels, features, log2_size, base, growth):
    first, encoded = 0, []
    for level in range(levels):
        scale = np.float32(
            2 ** float(np.float32(level) * np.float32(math.log2(np.float32(growth))))
        ) * base - np.float32(1)
        resolution = math.ceil(scale) + 1
        size = min(math.ceil(resolution**3 / 8) * 8, 2**log2_size)
        place, total = np.asarray(point, float) * scale + 0.5, np.zeros(features)
        for corner in itertools.product((0, 1), repeat=3):
            i, j, k = (math.floor(value) + step for value, step in zip(place, corner, strict=True))
            hashed = (i ^ 2654435761 * j ^ 805459861 * k) % 2**32
            entry = first + (i + j * resolution + k * resolution**2 if resolution**3 <= size else hashed) % size
            total += np.where(corner, place % 1, 1 - place % 1).prod() * parameters[entry * features :][:features]
        encoded += list(total)
        first += size
    return np.array(encoded)


def network(parameters, values, hidden, outputs, padding):
    values = np.concatenate([values, np.full(-len(values) % 16, padding)])
    for number, width in enumerate([*hidden, 16]):
        matrix, parameters = parameters[: width * len(values)].reshape(width, -1), parameters[width * len(values) :]
        values = matrix @ (np.maximum(values, 0) if number else values)
    return values[:outputs]
