"""Fit the upright check on scenes whose up is known, and judge it on scenes that it was not fitted on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from retri3d.arrays import Float32
from retri3d.camera import Camera, Direction, Vector
from retri3d.errors import InputError
from retri3d.scenes.formats import open_scene
from retri3d.scenes.scene import Scene, details_of, is_geometric
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.transform import random_placement
from retri3d.views.observer import Observer
from retri3d.views.survey.landmarks import find_landmarks
from retri3d.views.up.candidates import VIEWS, Candidate, candidates_of
from retri3d.views.up.check import UprightCheck
from retri3d.views.up.finding import decide
from retri3d.vision.encoder import Encoder, Model
from retri3d.vision.models import load_encoder

TOLERANCE = 25
"""Degrees."""
RIGHT, WRONG = 10, 35
"""In fitting, a candidate is right within this many degrees of the nearest one, and wrong beyond that many."""
READOUT_PENALTY, CUE_PENALTY, PICTURE_PENALTY = 15.0, 1.0, 0.05
LEAST_SCENES = 4


@dataclass(frozen=True)
class Trial:
    """One scene in one pose, with every picture that a decision could ask for."""

    truth: Vector
    hint: Direction | None
    candidates: list[Candidate]
    gists: Float32[np.ndarray, "candidates views features"]
    quarter_turns: Float32[np.ndarray, "4 views features"]
    """The nearest candidate's pictures, mirrored: upright, then turned."""

    @property
    def errors(self) -> np.ndarray:
        return degrees_between(np.array([candidate.up for candidate in self.candidates]), self.truth)

    @property
    def right(self) -> np.ndarray:
        errors = self.errors
        return errors < errors.min() + RIGHT

    def error(self, check: UprightCheck) -> float:
        cameras = (camera for candidate in self.candidates for camera in candidate.cameras)
        known = dict(zip(cameras, np.concatenate(self.gists), strict=True))

        def recall(cameras: Sequence[Camera]) -> np.ndarray:
            return np.array([known[camera] for camera in cameras])

        return float(degrees_between(np.array(decide(self.candidates, self.hint, check, recall)), self.truth))


def degrees_between(directions: np.ndarray, direction: Vector) -> np.ndarray:
    return np.degrees(np.arccos(np.clip(directions @ direction, -1, 1)))


def trial_of(scene: Scene, truth: Vector, encoder: Encoder, seed: int) -> Trial:
    landmarks = find_landmarks(scene, np.random.default_rng(seed)) if is_geometric(scene) else None
    candidates, observer = candidates_of(scene, landmarks, np.random.default_rng(seed)), Observer(scene, encoder)
    gists = observer.gists([camera for candidate in candidates for camera in candidate.cameras])
    mirrored = observer.small_pictures(max(candidates, key=lambda candidate: candidate.up @ truth).cameras)[:, :, ::-1]
    glances = encoder.glance(
        np.concatenate([np.rot90(mirrored, turns, (1, 2)) for turns in range(4)]), encoder.noise_layer
    )
    turned = np.array([glance.gist for glance in glances]).reshape(4, VIEWS, -1)
    return Trial(truth, details_of(scene).up_hint, candidates, gists.reshape(len(candidates), VIEWS, -1), turned)


def trials_of(path: Path, up: Direction, encoder: Encoder, seed: int, rng: np.random.Generator) -> list[Trial]:
    """As it is stored and, for splats, turned, scaled and moved at random."""
    scene = open_scene(path)
    trials = [trial_of(scene, np.array(up), encoder, seed)]
    if isinstance(scene, SplatScene):
        matrix, turn = random_placement(rng)
        trials.append(trial_of(scene.placed(matrix), turn @ up, encoder, seed + 1))
    return trials


def fit_check(scenes: Sequence[Sequence[Trial]]) -> UprightCheck:
    """The readout is weighed against the cues by how it does on scenes that it has not seen."""
    readout, held_out = _fit_readout(scenes)
    trials = [(trial, other) for own, other in zip(scenes, held_out, strict=True) for trial in own]
    tables = [
        np.column_stack([[candidate.cues for candidate in trial.candidates], trial.gists.mean(axis=1) @ other])
        for trial, other in trials
    ]
    spread = np.concatenate([table - table.mean(axis=0) for table in tables]).std(axis=0) + 1e-9
    rights = [trial.right for trial, _ in trials]
    # One table for all trials; the rows that pad it can never be chosen.
    most = max(map(len, tables))
    padded = np.array([np.pad(table / spread, ((0, most - len(table)), (0, 0))) for table in tables])
    real, right = (
        np.array([np.pad(flags, (0, most - len(flags))) for flags in each])
        for each in ([r | True for r in rights], rights)
    )

    penalties = np.append(np.full(len(spread) - 1, CUE_PENALTY), PICTURE_PENALTY)

    def loss(weights: np.ndarray) -> float:
        odds = padded @ weights
        return float((logsumexp(odds, 1, real) - logsumexp(odds, 1, right)).sum() + penalties @ weights**2)

    weights = minimize(loss, np.zeros(len(spread))).x / spread
    return UprightCheck(weights[:-1], (weights[-1] * readout).astype(np.float32))


def _fit_readout(scenes: Sequence[Sequence[Trial]]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Ridge regression on pictures less their scene's mean: on all scenes, and with each left out."""
    rows, targets, owners = [], [], []
    for number, trials in enumerate(scenes):
        for trial in trials:
            right = trial.right
            clear = right | (trial.errors > WRONG)
            for gists, upright in ((trial.gists[clear], right[clear]), (trial.quarter_turns, np.arange(4) == 0)):
                rows.append(np.concatenate(gists - gists.mean(axis=(0, 1))))
                targets.append(np.repeat(upright - upright.mean(), VIEWS))
                owners += [number] * len(rows[-1])
    features = np.concatenate(rows)
    scale = (features.std(axis=0) + 1e-6) * np.float32(np.sqrt(features.shape[1]))
    features /= scale
    inverse = np.linalg.inv(features @ features.T + READOUT_PENALTY * np.eye(len(features), dtype=np.float32))
    duals = inverse @ np.concatenate(targets).astype(np.float32)
    without = [
        duals - inverse[own].T @ np.linalg.solve(inverse[np.ix_(own, own)], duals[own])
        for own in (np.flatnonzero(np.array(owners) == number) for number in range(len(scenes)))
    ]
    whole, *held_out = np.array([duals, *without]) @ features / scale
    return whole, held_out


def judge(scenes: Sequence[Sequence[Trial]], folds: int = 10) -> list[list[float]]:
    """The error of each trial, in degrees, by a check that was fitted without its scene."""
    checks = [
        fit_check([trials for number, trials in enumerate(scenes) if number % folds != fold])
        for fold in range(min(folds, len(scenes)))
    ]
    return [[trial.error(checks[number % folds]) for trial in trials] for number, trials in enumerate(scenes)]


def fit_and_judge(
    model: Model, known: Mapping[Path, Direction], seed: int, show: Callable[[str, int, int, None], None]
) -> tuple[UprightCheck, dict[Path, list[float]]]:
    if len(known) < LEAST_SCENES:
        raise InputError(f"fitting needs at least {LEAST_SCENES} scenes whose up is known, not {len(known)}")
    scenes, rng = [], np.random.default_rng(seed)
    for done, (path, up) in enumerate(known.items()):
        show(path.name, done, len(known), None)
        scenes.append(trials_of(path, up, load_encoder(model), seed, rng))
    return fit_check(scenes), dict(zip(known, judge(scenes), strict=True))
