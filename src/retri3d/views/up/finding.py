"""Weigh the candidates, and look at pictures only as long as the answer is in doubt."""

from collections.abc import Callable, Sequence

import numpy as np

from retri3d.arrays import Float
from retri3d.camera import Camera, Direction, as_direction, unit
from retri3d.scenes.scene import Scene, details_of
from retri3d.views.observer import Observer
from retri3d.views.survey.landmarks import Landmarks
from retri3d.views.up.candidates import Candidate, candidates_of
from retri3d.views.up.check import UprightCheck, load_check
from retri3d.vision.encoder import Model

CONVENTIONS = (
    ((0, -1, 0), 12, 0.5),
    ((0, -1, 0), 2.5, 0.15),
    ((0, 1, 0), 12, 0.08),
    ((0, 0, 1), 12, 0.1),
    ((0, 0, -1), 12, 0.03),
)
"""What files tend to have as up, how closely, and how often. COLMAP leaves -Y, tilted as the first photo was."""
ANY_WAY = 0.14
TRUST = 0.5
"""Conventions count less than their frequency says, so that clear evidence can overrule them."""
HINTED = 4.0
"""In log odds."""
ROUNDS = ((2, 5.0), (4, 3.0), (6, 2.0))
"""In each round, the candidates within so many log odds of the best are shown in so many pictures."""
AGREEMENT = 0.5
"""The least length of the mean of the cameras' own ups."""
Gists = Callable[[Sequence[Camera]], Float[np.ndarray, "cameras features"]]


def stated_up(scene: Scene, known: Sequence[Camera]) -> tuple[Direction, str] | None:
    """Up and its source, where the scene need not be looked at."""
    sources = (up_of_cameras(known), "cameras"), (details_of(scene).up, "format")
    return next(((up, source) for up, source in sources if up), None)


def find_up(observer: Observer, model: Model, landmarks: Landmarks | None, seed: int) -> tuple[Direction, str]:
    """Up, and what it was found from."""
    check = load_check(model)
    candidates = candidates_of(observer.scene, landmarks, np.random.default_rng(seed))
    up = decide(candidates, details_of(observer.scene).up_hint, check, observer.gists)
    return up, "pictures" if len(check.readout) else "geometry"


def up_of_cameras(cameras: Sequence[Camera]) -> Direction | None:
    """People tilt a camera up and down, but hold it level. Where that leaves up open, their mean decides."""
    rotations = np.array([camera.rotation for camera in cameras]).reshape(-1, 3, 3)
    mean = -rotations[:, :, 1].sum(axis=0)
    if np.linalg.norm(mean) <= AGREEMENT * len(cameras):
        return None
    rights = rotations[:, :, 0]
    up = np.linalg.eigh(rights.T @ rights / len(rights) - 0.01 * np.outer(unit(mean), unit(mean)))[1][:, 0]
    return as_direction(up * np.copysign(1, up @ mean))


def log_prior(ups: Float[np.ndarray, "n 3"], hint: Direction | None) -> Float[np.ndarray, "n"]:
    """A mixture of von Mises-Fisher densities, and a bonus near the hint."""
    density = ANY_WAY + sum(share * 2 * near * np.exp(near * (ups @ axis - 1)) for axis, near, share in CONVENTIONS)
    return TRUST * np.log(density) + (HINTED * np.exp(12 * (ups @ hint - 1)) if hint else 0)


def decide(candidates: Sequence[Candidate], hint: Direction | None, check: UprightCheck, gists: Gists) -> Direction:
    ups, cues = np.array([one.up for one in candidates]), np.array([one.cues for one in candidates])
    odds = before = log_prior(ups, hint) + cues @ check.cue_weights
    totals, contenders, seen = np.zeros(len(ups)), np.arange(len(ups)), 0
    for pictures, margin in ROUNDS if len(check.readout) else ():
        contenders = contenders[odds[contenders] > odds[contenders].max() - margin]
        if len(contenders) == 1:
            break
        scores = (
            gists([camera for index in contenders for camera in candidates[index].cameras[seen:pictures]])
            @ check.readout
        )
        totals[contenders] += scores.reshape(len(contenders), -1).sum(axis=1)
        odds, seen = before + totals / pictures, pictures
    return as_direction(ups[contenders[odds[contenders].argmax()]] + 0.0)
