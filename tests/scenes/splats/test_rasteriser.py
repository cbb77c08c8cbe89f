from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from retri3d import Camera
from retri3d.scenes.splats.harmonics import basis
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.transform import random_placement
from retri3d.threads import spread

from made import facing_origin, psnr, random_gaussians


def reference(gaussians, camera, background, antialiased):
    """One Gaussian at a time, over every pixel, in float64."""
    pixels = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), axis=-1) + 0.5
    rgb, light, depth = np.zeros((*pixels.shape[:2], 3)), np.ones(pixels.shape[:2]), np.zeros(pixels.shape[:2])
    focal, centre, size = np.array([[camera.fx, camera.fy], [camera.cx, camera.cy], [camera.width, camera.height]])
    local = (gaussians.means - camera.position) @ camera.rotation
    for row in np.argsort(local[:, 2], kind="stable"):
        if (z := local[row, 2]) <= 0.01:
            continue
        slopes = np.clip(local[row, :2] / z, (-centre - 0.15 * size) / focal, (1.15 * size - centre) / focal)
        jacobian = focal[:, None] * np.column_stack([np.eye(2), -slopes]) / z
        axes = Rotation.from_quat(gaussians.quats[row], scalar_first=True).as_matrix() * gaussians.scales[row]
        bare = (flat := jacobian @ camera.rotation.T @ axes) @ flat.T
        variance = bare + (0.1 if antialiased else 0.3) * np.eye(2)
        peak = gaussians.opacities[row] * (np.sqrt(np.linalg.det(bare) / np.linalg.det(variance)) if antialiased else 1)
        offsets = pixels - (focal * local[row, :2] / z + centre)
        alpha = np.minimum(0.99, peak * np.exp(-0.5 * ((offsets @ np.linalg.inv(variance)) * offsets).sum(axis=-1)))
        alpha[alpha < 1 / 255] = 0
        direction = camera.rotation @ local[row] / np.linalg.norm(local[row])
        weights = np.array(basis(*direction))[: gaussians.harmonics.shape[1]]
        rgb += (alpha * light)[..., None] * np.maximum(gaussians.colors[row] + weights @ gaussians.harmonics[row], 0)
        depth[(alpha > 0) & (light > 0.5)] = z
        light *= 1 - alpha
    return (rgb + light[..., None] * background).clip(0, 1), 1 - light, depth


@given(
    seed=st.integers(0, 1000),
    coefficients=st.sampled_from([0, 3, 8, 15]),
    antialiased=st.booleans(),
    size=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    distance=st.sampled_from([0.3, 2.0, 4.0]),
)
def test_agrees_with_the_plain_reference(seed, coefficients, antialiased, size, distance):
    gaussians, rng = random_gaussians(70, coefficients, seed), np.random.default_rng(seed)
    rotation = Rotation.random(rng=rng).as_matrix()
    camera = Camera(*size, 60, 50, *np.multiply(size, rng.uniform(0.3, 0.7, 2)), -distance * rotation[:, 2], rotation)
    frame = SplatScene(gaussians, antialiased=antialiased).render(camera, (0.2, 0.5, 1.0))
    rgb, alpha, depth = reference(gaussians, camera, (0.2, 0.5, 1.0), antialiased)
    assert frame.rgb.dtype == np.float32
    assert psnr(frame.rgb, rgb) > 55
    assert psnr(frame.alpha, alpha) > 55
    assert (np.abs(frame.depth - depth) > 1e-4).sum() <= 1 + 0.01 * depth.size


def test_the_harmonics_are_orthonormal():
    directions = Rotation.random(200_000, rng=np.random.default_rng(0)).apply([0, 0, 1])
    values = np.array(basis(*directions.T))
    np.testing.assert_allclose(4 * np.pi * values @ values.T / len(directions), np.eye(15), atol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_scene_looks_the_same_wherever_it_is_placed(seed):
    scene, camera = SplatScene(random_gaussians()), facing_origin([1, -3, 1])
    matrix, turn = random_placement(np.random.default_rng(seed))
    moved = replace(camera, position=matrix[:3] @ [*camera.position, 1], rotation=turn @ camera.rotation)
    assert psnr(scene.placed(matrix).render(moved).rgb, scene.render(camera).rgb) > 50


def test_threads_may_render_at_once():
    scene, cameras = SplatScene(random_gaussians()), [facing_origin([x, -3, 1]) for x in range(-4, 4)]
    for camera, frame in zip(cameras, spread(scene.render, cameras), strict=True):
        np.testing.assert_array_equal(frame.rgb, scene.render(camera).rgb)
