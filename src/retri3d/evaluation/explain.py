"""Pictures of why a scene's views were chosen."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image
from sklearn.manifold import TSNE

from retri3d.analysis.options import Options
from retri3d.analysis.run import Analyser, evenly
from retri3d.camera import Camera
from retri3d.scenes.formats import open_scene
from retri3d.views.observer import Observer
from retri3d.views.random_views import noisy_cameras
from retri3d.views.smart_camera import MAP_SIDE, Step, extend
from retri3d.vision.encoder import Model
from retri3d.vision.models import load_encoder

FILES = ("views.png", "plan.png", "steps.png", "path.gif", "activations.png")
SIDE = 224
STARTS, PATHS_SHOWN = 8, 2
FRAMES_A_STEP, FRAME_MILLISECONDS, PAUSE_MILLISECONDS = 8, 70, 700
EMBEDDED_VIEWS, EMBEDDED_PATCHES = 16, 500


def explain(path: Path, model: Model, options: Options, folder: Path) -> None:
    """The smart camera's steps are shown whatever the strategy, so that the two can be compared."""
    observer = Observer(open_scene(path), load_encoder(model))
    analyser = Analyser(observer, model, options)
    cameras = analyser.cameras()
    # The walks that gain most show best what the steps do.
    paths = sorted(analyser.walk(STARTS), key=lambda steps: steps[0].clean.mean() - steps[-1].clean.mean())[
        :PATHS_SHOWN
    ]
    folder.mkdir(parents=True, exist_ok=True)
    views, plan, steps, animation, activations = (folder / name for name in FILES)
    contact_sheet(_pictures(observer, cameras)).save(views)
    _plan(analyser, cameras).savefig(plan)
    _steps(observer, paths).savefig(steps)
    frames, milliseconds = zip(*_flight(analyser, paths), strict=True)
    first, *rest = _pictures(observer, frames)
    first.save(animation, save_all=True, append_images=rest, duration=list(milliseconds), loop=0)
    _activations(analyser, analyser.known_cameras or cameras).savefig(activations)


def _pictures(observer: Observer, cameras: Sequence[Camera]) -> list[Image.Image]:
    return [frame.picture() for _, frame in observer.render(cameras, SIDE)]


def contact_sheet(pictures: Sequence[Image.Image]) -> Image.Image:
    columns = math.ceil(math.sqrt(2 * len(pictures)))
    width, height = np.max([picture.size for picture in pictures], axis=0) + 4
    sheet = Image.new(
        "RGB", (min(columns, len(pictures)) * width, math.ceil(len(pictures) / columns) * height), "white"
    )
    for number, picture in enumerate(pictures):
        sheet.paste(picture, (number % columns * width + 2, number // columns * height + 2))
    return sheet


def _plan(analyser: Analyser, cameras: Sequence[Camera]) -> Figure:
    """The chosen cameras from above, over the landmarks where the scene has geometry."""
    figure, (up, _) = Figure((7, 7), layout="constrained"), analyser.orientation
    axes, ground = figure.subplots(), Camera.looking(np.zeros(3), np.negative(up), (0, 0, 1)).rotation[:, :2] * (1, -1)
    if landmarks := analyser.landmarks:
        near = np.linalg.norm(landmarks.points - landmarks.centre, axis=1) < 2 * landmarks.radius
        x, y = (landmarks.points[near] @ ground).T
        dots = axes.scatter(x, y, s=4, c=landmarks.worth(up)[near], norm="log")
        figure.colorbar(dots, label="a landmark's worth", shrink=0.6)
    positions, forwards = (
        np.array([getattr(camera, name) for camera in cameras]) @ ground for name in ("position", "forward")
    )
    axes.quiver(*positions.T, *forwards.T, color="crimson", width=0.004, scale=18)
    for number, position in enumerate(positions, start=1):
        axes.annotate(str(number), position, color="crimson")
    axes.set(aspect="equal", title=f"The views of '{analyser.options.strategy}', from above")
    return figure


def _steps(observer: Observer, paths: Sequence[Sequence[Step]]) -> Figure:
    """Fig. 4 and 22: a row for each step, and three columns for each walk."""
    figure = Figure((2.2 * 3 * len(paths), 2.3 * len(paths[0])), layout="constrained")
    grid = figure.subplots(len(paths[0]), 3 * len(paths), subplot_kw={"xticks": [], "yticks": []})
    for walk, steps in enumerate(paths):
        for row, (step, picture) in enumerate(
            zip(steps, _pictures(observer, [step.camera for step in steps]), strict=True)
        ):
            rendering, clean, extended = grid[row, 3 * walk : 3 * walk + 3]
            rendering.imshow(picture)
            rendering.set_title(f"walk {walk + 1}, step {row + 1}")
            clean.imshow(step.clean, vmin=0, vmax=1)
            clean.set_title(f"clean score {step.clean.mean():.2f}")
            extended.imshow(extend(step.clean), vmin=0, vmax=1, extent=(0, 3 * MAP_SIDE, 3 * MAP_SIDE, 0))
            for corner, color in (((MAP_SIDE, MAP_SIDE), "white"), (step.window[::-1], "lime")):
                extended.add_patch(Rectangle(corner, MAP_SIDE, MAP_SIDE, fill=False, color=color))
            extended.set_title("extended; next window")
    return figure


def _flight(analyser: Analyser, paths: Sequence[Sequence[Step]]) -> Iterator[tuple[Camera, int]]:
    """Each frame of the animation, and how long it stays."""
    for steps in paths:
        for before, after in pairwise(steps):
            yield before.camera, PAUSE_MILLISECONDS
            for share in np.arange(1, FRAMES_A_STEP) / FRAMES_A_STEP:
                position = (1 - share) * before.camera.position + share * after.camera.position
                forward = (1 - share) * before.camera.forward + share * after.camera.forward
                pose = Camera.looking(position, forward, analyser.orientation[0])
                yield replace(before.camera, position=pose.position, rotation=pose.rotation), FRAME_MILLISECONDS
        yield steps[-1].camera, PAUSE_MILLISECONDS


def _activations(analyser: Analyser, clean: Sequence[Camera]) -> Figure:
    """Fig. 2: patches of good views and of random ones, embedded in the plane."""
    observer, rng = analyser.observer, np.random.default_rng(analyser.options.seed)
    groups = {
        "good views": evenly(clean, EMBEDDED_VIEWS),
        "random views": noisy_cameras(observer.scene, EMBEDDED_VIEWS, rng),
    }
    grids = (
        observer.encoder.activations(observer.small_pictures(cameras), analyser.noise.layer)
        for cameras in groups.values()
    )
    patches = [rng.permutation(grid.reshape(-1, grid.shape[-1]))[:EMBEDDED_PATCHES] for grid in grids]
    both = np.concatenate(patches)
    points = TSNE(perplexity=min(30, len(both) - 1), random_state=analyser.options.seed).fit_transform(both)
    figure = Figure((12, 5.5), layout="constrained")
    by_source, by_score = figure.subplots(1, 2, subplot_kw={"xticks": [], "yticks": []})
    for label, own in zip(groups, np.split(points, [len(patches[0])]), strict=True):
        by_source.scatter(*own.T, s=8, label=label)
    by_source.legend()
    by_source.set_title(f"t-SNE of layer {analyser.noise.layer}'s patches")
    figure.colorbar(
        by_score.scatter(*points.T, s=8, c=analyser.noise.clean_score(both), vmin=0, vmax=1), label="clean score"
    )
    return figure
