"""How splats are trained. The fewer the photos, the more that keeps Gaussians from fitting each photo by itself."""

import math
from dataclasses import dataclass

import numpy as np

from retri3d.scenes.splats.gaussians import COEFFICIENTS

VIEWS = (4, 8, 16, 40)
"""Settings are given at these numbers of photos, and interpolated."""
COARSE = (0.12, 0.4)
"""Until each of these shares of the training, photos are halved once more."""
DENSIFY_UNTIL, PRUNE_UNTIL = 0.7, 0.9
FIRST_OPACITY = 0.1
QUAT_RATE, SCALE_RATE, COLOR_RATE, OPACITY_RATE, HARMONICS_RATE = 0.005, 0.012, 0.0016, 0.04, 5e-4


@dataclass(frozen=True)
class Recipe:
    steps: int
    most_steps: int
    """More would only fit the photos more closely."""
    start: int
    most: int
    """Gaussians, at the start and at the end."""
    coefficients: int
    mean_rates: tuple[float, float]
    """The first and the last, in distances from a camera to the scene."""
    drop: float
    """The share of Gaussians that sit out each step, while the others grow more opaque to make up for them."""
    fading: float
    """The cost of each Gaussian's opacity. Floaters, which explain little, cannot pay it."""
    smoothness: float

    def mean_rate(self, progress: float) -> float:
        return self.mean_rates[0] * (self.mean_rates[1] / self.mean_rates[0]) ** progress


def settling(progress: float) -> float:
    """Other rates fall toward the end."""
    return min(1.0, 0.15 + 3 * (1 - progress))


def recipe_for(views: int, pixels: int, from_hull: bool) -> Recipe:
    """`pixels` are those of one photo. A hull is a far rougher start than stereo, so its Gaussians must travel."""

    def by_views(*values: float) -> float:
        return float(np.interp(math.log(views), np.log(VIEWS), values))

    most = max(round(by_views(0.3, 0.4, 0.5, 0.7) * pixels**0.5 * 400), 2000)
    steps = round(by_views(2500, 3000, 3000, 4000) * max(views / VIEWS[-1], 1) ** 0.5)
    return Recipe(
        steps=steps,
        most_steps=round(steps * by_views(1, 1, 2, 5)),
        start=most // 4,
        most=most,
        coefficients=COEFFICIENTS[round(by_views(1, 1, 1, 2))],
        mean_rates=(2e-3, by_views(1e-4, 6e-5, 2e-5, 1e-5)) if from_hull else (6e-4, 1e-5),
        drop=by_views(0.33, 0.2, 0.03, 0),
        fading=by_views(0.05, 0.02, 0.02, 0.02) / most,
        smoothness=by_views(2, 2, 0.3, 0),
    )
