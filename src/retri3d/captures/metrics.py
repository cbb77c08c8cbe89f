"""How like a photo a rendering is. Pictures are [h, w, 3] in 0..1."""

import numpy as np

from retri3d.errors import InputError
from retri3d.limits import MIN_PHOTO_SIDE

WINDOW = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2)
WINDOW = (WINDOW / WINDOW.sum()).astype(np.float32)
"""Wang et al.'s Gaussian."""
STABILISERS = 0.01**2, 0.03**2


def psnr(picture: np.ndarray, photo: np.ndarray) -> float:
    return decibels(float(np.mean(np.square(picture - photo), dtype=np.float64)))


def decibels(squared_error: float) -> float:
    """At most 100."""
    return float(-10 * np.log10(max(squared_error, 1e-10)))


def ssim(picture: np.ndarray, photo: np.ndarray) -> float:
    """The mean over the channels and over the windows that lie wholly inside."""
    from scipy.ndimage import correlate1d

    if min(photo.shape[:2]) < MIN_PHOTO_SIDE:
        raise InputError(f"pictures are scored at {MIN_PHOTO_SIDE} px a side or more, not {photo.shape[1::-1]}")
    x, y, rim = picture.astype(np.float64), photo.astype(np.float64), len(WINDOW) // 2
    means = correlate1d(correlate1d(np.stack([x, y, x * x + y * y, x * y]), WINDOW, 1), WINDOW, 2)
    return float(similarity(*means[:, rim:-rim, rim:-rim])[0].mean())


def similarity(x: np.ndarray, y: np.ndarray, squares: np.ndarray, product: np.ndarray) -> tuple[np.ndarray, ...]:
    """SSIM from the local means of x, y, x^2 + y^2 and x y; then its derivatives by the first, third and fourth."""
    brightness, contrast = 2 * x * y + STABILISERS[0], 2 * (product - x * y) + STABILISERS[1]
    power, variance = x * x + y * y + STABILISERS[0], squares - x * x - y * y + STABILISERS[1]
    shrink = 1 / (power * variance)
    value = brightness * contrast * shrink
    by_mean = 2 * shrink * (y * (contrast - brightness) - x * value * (variance - power))
    return value, by_mean, -value * power * shrink, 2 * brightness * shrink
