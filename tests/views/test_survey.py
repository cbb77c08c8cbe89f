import numpy as np
import pytest

from retri3d import Camera
from retri3d.demo.shapes import Builder
from retri3d.evaluation.uprightness import degrees_between, fit_check, judge, trial_of
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.transform import random_placement
from retri3d.views.survey.landmarks import find_landmarks
from retri3d.views.survey.plan import survey_cameras
from retri3d.views.survey.probes import CLOSE, Probe
from retri3d.views.survey.selection import OTHER_SIDE, most_telling
from retri3d.views.up.candidates import candidates_of
from retri3d.views.up.finding import up_of_cameras

from made import UP, balls, facing_origin
from toy_model import COLORS, ToyModel, shares_of


def survey(scene, count=None):
    rng = np.random.default_rng(0)
    return survey_cameras(scene, find_landmarks(scene, rng), UP, count, [], rng)


def test_a_thing_is_circled_upright_and_first_shown_whole():
    scene = SplatScene(balls(("red", 0.5, 0), ("blue", -0.5, 0)))
    cameras = survey(scene)
    forwards = np.array([camera.forward for camera in cameras])
    assert 4 <= len(cameras) <= 14
    assert max(abs(camera.rotation[2, 0]) for camera in cameras) < 1e-9
    assert (forwards @ forwards.T).min() < -0.2
    alpha = scene.render(cameras[0]).alpha
    assert alpha.mean() > 0.15
    assert np.concatenate([alpha[0], alpha[-1], alpha[:, 0], alpha[:, -1]]).mean() < 0.08


def test_every_room_of_a_closed_flat_is_entered():
    build = Builder(spacing=0.04)
    for number, color in enumerate(("red", "green", "blue")):
        build.box((3 * number, 0, 0), (3 * number + 3, 3, 2.4), (0.7, 0.7, 0.7))
        build.ball((3 * number + 1, 2, 0.4), 0.4, COLORS[color], grain=0.1)
    scene = SplatScene(build.gaussians())
    pictures = np.array([scene.render(camera.resized(56)).picture() for camera in survey(scene)])
    assert (shares_of(pictures).mean(axis=(1, 2)).max(axis=0)[:3] > 0.05).all()


def test_cameras_stay_inside_a_sky_shell():
    sky = Builder(spacing=0.8)
    sky.ball((0, 0, 0), 6, (0.6, 0.7, 0.9))
    sky.parts.append(balls(("red", 0, 0)))
    assert max(np.linalg.norm(camera.position) for camera in survey(SplatScene(sky.gaussians()), 8)) < 6


@pytest.mark.parametrize("heights", [(1, 2, 3), (2,)])
def test_cameras_that_look_down_still_tell_up(heights):
    cameras = [
        facing_origin([np.cos(angle), np.sin(angle), height]) for angle in (0, 0.4, 0.8, 1.2) for height in heights
    ]
    assert degrees_between(np.array(up_of_cameras(cameras)), np.array(UP)) < 5
    assert up_of_cameras([]) is None
    assert up_of_cameras([Camera.looking((0, 0, 0), (1, 0, 0), (0, 0, sign)) for sign in (1, -1)]) is None


def test_the_floor_proposes_up_however_the_scene_is_placed():
    matrix, turn = random_placement(rng := np.random.default_rng(1))
    scene = SplatScene(balls(("red", 0, 0))).placed(matrix)
    ups = np.array([candidate.up for candidate in candidates_of(scene, find_landmarks(scene, rng), rng)])
    assert degrees_between(ups, turn @ UP).min() < 6


def test_a_fitted_check_finds_up_in_scenes_that_it_has_not_seen():
    rng, scenes = np.random.default_rng(0), []
    for color in COLORS:
        matrix, turn = random_placement(rng)
        scene = SplatScene(balls((color, 0.5, 0), ("red", -0.4, 0.3))).placed(matrix)
        scenes.append([trial_of(scene, turn @ UP, ToyModel(), 0)])
    assert np.median(judge(scenes)) < 10
    assert fit_check(scenes).readout.shape == (6,)


@pytest.mark.parametrize("first", [(), (7, 2)])
def test_the_lazy_choice_is_the_greedy_one(first):
    rng = np.random.default_rng(0)
    showings, worth = (rng.random((30, 2, 200)) ** 6).astype(np.float32), rng.random(200)
    cameras = [facing_origin(position) for position in rng.normal(size=(30, 3))]
    probes = [Probe(camera, own[0], own, 1, 1, 0, None) for camera, own in zip(cameras, showings, strict=True)]
    values, forwards = showings[:, CLOSE] * worth, np.array([camera.forward for camera in cameras])
    chosen, news = [], values.copy()
    for turn in range(12):
        chosen.append(best := first[turn] if turn < len(first) else news.sum(axis=1).argmax())
        alike = 1 - OTHER_SIDE * np.minimum(1 - forwards @ forwards[best], 1)
        news = np.minimum(news, (values - alike[:, None] * values[best]).clip(0))
    assert most_telling(probes, worth, 12, CLOSE, first) == chosen
