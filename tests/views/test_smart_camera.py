import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from retri3d import Camera
from retri3d.demo.shapes import Builder
from retri3d.scenes.splats.scene import SplatScene
from retri3d.views.noise import NoiseModel
from retri3d.views.observer import Observer
from retri3d.views.smart_camera import MAP_SIDE, Step, best_window, cleanest_dissimilar, extend, judge, turned, walk

from made import UP
from toy_model import ToyModel

AHEAD = Camera.looking((0, 0, 0), (0, 1, 0), UP)


@given(arrays(float, (7, 9), elements=st.integers(-9, 9)), st.integers(1, 7), st.integers(1, 9))
def test_the_best_window_equals_brute_force(scores, height, width):
    (top, left), total = best_window(scores, height, width)
    most = max(scores[y : y + height, x : x + width].sum() for y in range(8 - height) for x in range(10 - width))
    assert total == most == scores[top : top + height, left : left + width].sum()


def test_the_extended_map_fades_linearly_to_nothing():
    extended = extend(np.ones((7, 7)))
    np.testing.assert_allclose(extended[MAP_SIDE, : MAP_SIDE + 1], np.linspace(0, 1, MAP_SIDE + 1))
    assert extended[MAP_SIDE // 2, MAP_SIDE // 2] == pytest.approx(0.25)


@pytest.mark.parametrize(("row", "up"), [(0, 1), (5, -1)])
@pytest.mark.parametrize(("column", "right"), [(0, -1), (5, 1)])
def test_a_bright_corner_turns_the_camera_toward_it(row, up, column, right):
    clean = np.zeros((7, 7))
    clean[row : row + 2, column : column + 2] = 1
    x, _, z = turned(judge(AHEAD, np.ones(1), clean), UP).forward
    assert min(x * right, z * up) > 0.3


def test_the_noise_model_measures_the_mahalanobis_distance(tmp_path):
    rng = np.random.default_rng(0)
    samples = (rng.normal(size=(5000, 4)) @ rng.normal(size=(4, 4)) + 3).astype(np.float32)
    NoiseModel.fit([samples], 1, "toy").save(tmp_path / "noise.npz")
    noise, offsets = NoiseModel.load(tmp_path / "noise.npz"), samples[:50] - samples.mean(axis=0)
    covariance = np.cov(samples.T) + 1e-3 * samples.var(axis=0).mean() * np.eye(4)
    np.testing.assert_allclose(
        noise.distance(samples[:50]), np.sqrt((offsets @ np.linalg.inv(covariance) * offsets).sum(1)), rtol=1e-3
    )
    assert noise.clean_score(noise.mean) < 0.05 < 0.95 < noise.clean_score(noise.mean + 50)


def test_moving_escapes_a_floater_cloud_that_turning_cannot():
    build = Builder(spacing=0.06)
    build.ball((0, 0, 0), 2, lambda points: (np.floor(4 * points).sum(axis=1, keepdims=True) % 2) * np.ones(3))
    room = SplatScene(build.gaussians())
    build.floaters(3000, 0.15, 0.04, around=(0, 0, 0))
    scene = SplatScene(build.gaussians())
    scene.bounds = room.bounds
    noise = NoiseModel(np.zeros(3), np.eye(3), cutoff=15, slope=0.5, layer=1, fingerprint="toy")
    turning, moving = (
        walk(Observer(scene, ToyModel()), noise, [AHEAD], UP, steps=4, move=move)[0] for move in (False, True)
    )
    assert max(step.clean.mean() for step in turning) < 0.1
    assert moving[-1].clean.mean() > 0.7


def test_the_cleanest_views_are_kept_unless_they_are_alike():
    cameras = [AHEAD.resized(side) for side in (10, 20, 30)]
    steps = [
        Step(camera, np.array(vector), np.full((2, 2), clean), (0, 0), 0)
        for camera, vector, clean in zip(cameras, [(1, 0), (0.95, 0.31), (0, 1)], (0.9, 0.8, 0.1), strict=True)
    ]
    assert cleanest_dissimilar(steps, 3) == [cameras[0], cameras[2], cameras[1]]
