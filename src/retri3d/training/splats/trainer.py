"""Fit Gaussians to photos."""

import math
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.spatial import KDTree

from retri3d.camera import Camera
from retri3d.captures.capture import Capture
from retri3d.captures.extent import extent_of
from retri3d.captures.metrics import decibels
from retri3d.captures.photo import Shot
from retri3d.errors import CaptureError
from retri3d.scenes.splats.blending import LIGHT
from retri3d.scenes.splats.gaussians import Gaussians, sigmoid
from retri3d.scenes.splats.packing import OPACITY, QUAT, neighbours_together
from retri3d.scenes.splats.writing import write_splats
from retri3d.threads import spread
from retri3d.training.run import LOG_LINES, Run, State
from retri3d.training.splats import losses
from retri3d.training.splats.cloud import Cloud, Planes, Rows, by_field, gaussians_of, rows_of
from retri3d.training.splats.densifying import halves, worth_keeping
from retri3d.training.splats.hull import has_silhouettes, hull_points
from retri3d.training.splats.recipe import (
    COARSE,
    COLOR_RATE,
    DENSIFY_UNTIL,
    FIRST_OPACITY,
    HARMONICS_RATE,
    OPACITY_RATE,
    PRUNE_UNTIL,
    QUAT_RATE,
    SCALE_RATE,
    recipe_for,
    settling,
)
from retri3d.training.splats.stereo import stereo_points

USUAL_SIDE = 640
DENSIFICATIONS = 40
LEAST_POINTS = 30
LEAST_SIGHTINGS = 8
"""Steps from which to tell which Gaussians are strained."""


def train_splats(capture: Capture, run: Run, output: Path) -> list[Camera]:
    trainer = Trainer(capture, run)
    write_splats(output, trainer.gaussians())  # A format that cannot hold the scene says so now, not at the end.
    while run.progress < 1:
        trainer.step()
        run.advance()
        trainer.keep_schedule()
        run.checkpoint(trainer.state)
    write_splats(output, trainer.gaussians())
    return trainer.cameras


class Trainer:
    def __init__(self, capture: Capture, run: Run) -> None:
        self._run = run
        self._shots = spread(lambda photo: photo.load(run.settings.size, at_most=USUAL_SIDE), capture.train)
        self.cameras = [shot.camera for shot in self._shots]
        self._extent = extent_of(capture, self.cameras)
        silhouettes = has_silhouettes(self._shots)
        self._recipe = recipe_for(len(self._shots), self._shots[0].rgb.size // 3, silhouettes)
        run.plan(self._recipe.steps, self._recipe.most_steps)
        self._coarse: dict[int, list[Shot]] = {1: self._shots}
        self._errors: list[float] = []
        self._scratch = np.empty(0, np.float32)
        if state := run.resumed:
            self._set(state["rows"], (state["means"], state["squares"]))
            self._strain[:], self._first_count = state["strain"], int(state["first_count"][0])
        else:
            rows = rows_of(self._start(silhouettes), self._extent.centre)
            self._set(rows[self._order(rows)])
            self._first_count = len(rows)

    def _start(self, silhouettes: bool) -> Gaussians:
        recipe, rng = self._recipe, self._run.rng()
        find = hull_points if silhouettes else stereo_points
        points, colors = find(self._shots, self._extent, recipe.start, rng)
        if len(points) < LEAST_POINTS:
            raise CaptureError("the photos' silhouettes have nothing in common; their poses must be wrong")
        spacing = KDTree(points).query(points, [2, 3, 4])[0].mean(axis=1)
        sizes = spacing.clip(1e-4 * self._extent.distance, 0.05 * self._extent.far)
        count = len(points)
        opacities, harmonics = np.full(count, FIRST_OPACITY), np.zeros((count, recipe.coefficients, 3))
        return Gaussians(
            points, rng.normal(size=(count, 4)) / 2, np.outer(sizes, [1] * 3), opacities, colors, harmonics
        )

    def _order(self, rows: Rows) -> np.ndarray:
        return neighbours_together(np.ascontiguousarray(rows[:, :QUAT]), self._extent.distance)

    def _set(self, rows: Rows, moments: tuple[Rows, Rows] | None = None) -> None:
        self._cloud = Cloud(rows, self._extent.centre, 0.01 * self._extent.distance, moments)
        self._strain = np.zeros((2, *self._cloud.strain.shape), np.float32)

    def _shot(self) -> Shot:
        """Each photo once a round, coarse at first."""
        run, count = self._run, len(self._shots)
        shrink = 2 ** sum(run.progress < until for until in COARSE)
        if shrink not in self._coarse:
            self._coarse[shrink] = spread(
                lambda shot: shot.resized(max(*shot.rgb.shape[:2], 32 * shrink) // shrink), self._shots
            )
        order = np.random.default_rng([run.settings.seed, run.step // count, 1]).permutation(count)
        return self._coarse[shrink][order[run.step % count]]

    def step(self) -> None:
        recipe, cloud, shot, rng = self._recipe, self._cloud, self._shot(), self._run.rng()
        behind = {"black": np.zeros(3), "white": np.ones(3), "random": rng.random(3)}[self._run.settings.background]
        gains = (rng.random(cloud.count, np.float32) >= recipe.drop) / np.float32(1 - recipe.drop)
        cloud.differentiate(shot.camera, gains, lambda planes: self._loss(planes, shot, behind.astype(np.float32)))
        seen, opacities = cloud.strain > 0, sigmoid(cloud.values[:, OPACITY])
        self._strain[0] += cloud.strain
        self._strain[1] += seen
        cloud.gradient[:, OPACITY] += np.float32(recipe.fading) * opacities * (1 - opacities) * seen
        cloud.step(self._rates(), self._limits)

    def _rates(self) -> np.ndarray:
        """Harmonics wait until the shape has formed."""
        progress = self._run.progress
        others = QUAT_RATE, SCALE_RATE, COLOR_RATE, OPACITY_RATE, HARMONICS_RATE * (progress > COARSE[0])
        mean_rate = self._extent.distance * self._recipe.mean_rate(progress)
        return by_field(self._cloud.values.shape[1], mean_rate, *np.multiply(others, settling(progress)))

    @cached_property
    def _limits(self) -> np.ndarray:
        """No Gaussian gets so thin, large, dark or opaque that its gradient vanishes."""
        fields, pixel = self._cloud.values.shape[1], self._extent.distance / self.cameras[0].fx
        least = by_field(fields, -np.inf, -np.inf, math.log(0.02 * pixel), 0.002, -8, -1)
        return np.stack([least, by_field(fields, np.inf, np.inf, math.log(self._extent.far), 1.3, 6, 1)])

    def _loss(self, planes: Planes, shot: Shot, behind: np.ndarray) -> Planes:
        upstream, size = np.zeros_like(planes), planes[0].size
        if self._scratch.shape[3:] != planes.shape[1:]:
            self._scratch = np.empty((3, 2, 4, *planes.shape[1:]), np.float32)

        def channel(number: int) -> float:
            picture, photo = planes[number] + planes[LIGHT] * behind[number], shot.rgb[..., number].copy()
            if shot.alpha is not None:
                photo += (1 - shot.alpha) * behind[number]
            return losses.photometric(picture, photo, upstream[number], self._scratch[number])

        self._errors.append(sum(spread(channel, range(3))) / (3 * size))
        upstream[LIGHT] = upstream[0] * behind[0] + upstream[1] * behind[1] + upstream[2] * behind[2]
        if self._recipe.smoothness:
            losses.add_smoothness(planes, self._recipe.smoothness, max(round(shot.camera.fx / 280), 1), upstream)
        upstream *= np.float32(1 / size)
        return upstream

    def keep_schedule(self) -> None:
        run = self._run
        if run.passed(DENSIFICATIONS) and self._strain[1].max() >= LEAST_SIGHTINGS and run.progress < PRUNE_UNTIL:
            self._densify()
        if run.passed(LOG_LINES):
            run.log({"psnr": decibels(fmean(self._errors)), "gaussians": self._cloud.count})
            self._errors = []

    def _densify(self) -> None:
        """The count grows evenly to the recipe's most."""
        recipe, (rows, *moments) = self._recipe, self._cloud.state()
        total, views = self._strain.reshape(2, -1)[:, : len(rows)]
        kept = worth_keeping(rows, self._extent.centre, self.cameras, self._extent.near / 2)
        grown = self._run.progress / DENSIFY_UNTIL
        wanted = int(self._first_count + (recipe.most - self._first_count) * grown) if grown <= 1 else 0
        need = total / np.sqrt(views + 1) * kept
        split = np.argsort(-need)[: np.clip(wanted - kept.sum(), 0, np.count_nonzero(need) // 3)]
        kept[split] = False
        rows = np.concatenate([rows[kept], halves(rows[split])]) if len(split) else rows[kept]
        order = self._order(rows)
        parents = np.concatenate([np.flatnonzero(kept), split, split])[order]
        self._set(rows[order], (moments[0][parents], moments[1][parents]))

    def gaussians(self) -> Gaussians:
        rows = self._cloud.rows(self._cloud.values)
        return gaussians_of(
            rows[worth_keeping(rows, self._extent.centre, self.cameras, self._extent.near / 2)], self._extent.centre
        )

    def state(self) -> State:
        rows, means, squares = self._cloud.state()
        return {
            "rows": rows,
            "means": means,
            "squares": squares,
            "strain": self._strain,
            "first_count": np.array([self._first_count]),
        }
