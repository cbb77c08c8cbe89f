"""Score a scene against photos that it was not trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from retri3d.captures.metrics import psnr, ssim
from retri3d.captures.photo import Photo
from retri3d.scenes.scene import Color, Scene


@dataclass(frozen=True)
class Scores:
    """Each is the mean over the views."""

    psnr: float
    ssim: float
    lpips: float
    views: int


def score_views(
    scene: Scene,
    photos: Sequence[Photo],
    size: int | None,
    background: Color,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Scores:
    from retri3d.captures.lpips import Lpips

    lpips, views = Lpips(), []
    for number, photo in enumerate(photos):
        progress(number, len(photos))
        shot = photo.load(size)
        picture, truth = scene.render(shot.camera, background).rgb, shot.on(background)
        views.append([metric(picture, truth) for metric in (psnr, ssim, lpips)])
    peak, structure, perceptual = np.mean(views, axis=0).tolist()
    return Scores(peak, structure, perceptual, len(views))
