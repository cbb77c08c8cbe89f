import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from retri3d.captures.lpips import Lpips
from retri3d.captures.metrics import WINDOW, psnr, ssim

from captures_made import photograph, ring

PHOTO = np.asarray(photograph(ring(1, 32)[0]), np.float32) / 255
NOISE = np.random.default_rng(0).normal(size=PHOTO.shape).astype(np.float32)


def test_psnr_and_ssim_follow_their_definitions():
    picture, window = PHOTO + 0.05 * NOISE, np.outer(WINDOW, WINDOW)
    x, y = (sliding_window_view(each + np.float64(0), (11, 11), (0, 1)) for each in (picture, PHOTO))

    def mean(values):
        return (values * window).sum(axis=(3, 4), keepdims=True)

    dx, dy = x - mean(x), y - mean(y)
    brightness = (2 * mean(x) * mean(y) + 1e-4) / (mean(x) ** 2 + mean(y) ** 2 + 1e-4)
    expected = brightness * (2 * mean(dx * dy) + 9e-4) / (mean(dx**2) + mean(dy**2) + 9e-4)
    assert ssim(picture, PHOTO) == pytest.approx(expected.mean(), abs=1e-4)
    assert psnr(PHOTO + 0.1, PHOTO) == pytest.approx(20, abs=1e-4)


def test_lpips_is_zero_for_the_same_picture_and_rises_with_noise():
    lpips = Lpips()
    same, little, much = (lpips((PHOTO + amount * NOISE).clip(0, 1), PHOTO) for amount in (0, 0.02, 0.2))
    assert same < 1e-6 < little < much < 1
