"""The hand-written backward passes, against autograd on plain references."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from retri3d import Camera
from retri3d.captures.metrics import WINDOW, similarity
from retri3d.scenes.splats import blending
from retri3d.scenes.splats.harmonics import basis
from retri3d.training.splats import losses
from retri3d.training.splats.cloud import Cloud, rows_of

from made import random_gaussians

PLANES = [blending.RED, blending.GREEN, blending.BLUE, blending.LOG_BLUR, blending.LIGHT]


def reference(rows, gains, camera):
    """Red, green, blue, blended depth and the light that passes."""
    means, quats, scales, colors, logits, rest = rows.split([3, 4, 3, 3, 1, rows.shape[1] - 14], dim=1)
    turn, focal, centre, size = (
        torch.tensor(each, dtype=torch.float64)
        for each in (camera.rotation, (camera.fx, camera.fy), (camera.cx, camera.cy), (camera.width, camera.height))
    )
    offsets = means - torch.tensor(camera.position)
    local, directions = offsets @ turn, torch.nn.functional.normalize(offsets.detach())
    weights = torch.stack(basis(*directions.T), dim=1)[:, : rest.shape[1] // 3, None]
    colors = (colors + (weights * rest.reshape(len(rows), rest.shape[1] // 3, 3)).sum(dim=1)).relu()
    pixels = torch.tensor(np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), axis=-1) + 0.5)
    sums, light = 0, torch.ones(pixels.shape[:2])
    for row in local[:, 2].argsort():
        if (z := local[row, 2]) <= 0.01:
            continue
        w, *vector = quats[row] / quats[row].norm()
        skew = torch.linalg.cross(torch.eye(3).double(), torch.stack(vector).expand(3, 3))
        axes = (torch.eye(3) + 2 * w * skew + 2 * skew @ skew) * scales[row].exp()
        slopes = (local[row, :2] / z).clamp((-centre - 0.15 * size) / focal, (1.15 * size - centre) / focal)
        flat = focal[:, None] * torch.cat([torch.eye(2), -slopes[:, None]], dim=1) / z @ turn.T @ axes
        away = pixels - (focal * local[row, :2] / z + centre)
        power = ((away @ torch.linalg.inv(flat @ flat.T + 0.3 * torch.eye(2))) * away).sum(dim=-1)
        alpha = (gains[row] * logits[row].sigmoid() * (-power / 2).exp()).clamp(max=0.99)
        alpha = alpha * (alpha >= 1 / 255)
        sums, light = sums + torch.cat([colors[row], z[None]])[:, None, None] * alpha * light, light * (1 - alpha)
    return torch.cat([sums, light[None]])


@pytest.mark.parametrize(("seed", "coefficients", "distance"), [(0, 0, 3.5), (1, 8, 3.5), (2, 3, 1.6)])
def test_the_rasterisers_gradient_is_autograds(seed, coefficients, distance):
    rng, rows = np.random.default_rng(seed), rows_of(random_gaussians(45, coefficients, seed), np.zeros(3))
    rotation = Rotation.random(rng=rng).as_matrix()
    camera = Camera(50, 38, 60, 50, 23, 20, -distance * rotation[:, 2], rotation)
    gains, upstream = rng.choice([0, 1, 1.2], len(rows)), np.zeros((blending.PLANES, 38, 50), np.float32)
    upstream[PLANES] = rng.normal(size=(5, 38, 50))
    cloud = Cloud(rows, np.zeros(3), 0.01)
    cloud.differentiate(camera, gains, lambda planes: upstream)

    exact = torch.tensor(rows, dtype=torch.float64, requires_grad=True)
    (reference(exact, gains, camera) * torch.tensor(upstream[PLANES])).sum().backward()
    ours, theirs = cloud.rows(cloud.gradient), exact.grad.numpy()
    assert (np.linalg.norm(ours - theirs, axis=0) < 0.02 * np.linalg.norm(theirs, axis=0)).all()


def test_the_photometric_gradient_is_autograds():
    picture, photo = np.random.default_rng(0).random((2, 20, 27), np.float32)
    ours = np.empty_like(picture)
    error = losses.photometric(picture, photo, ours, np.empty((2, 4, 20, 27), np.float32))
    x, y = torch.tensor(picture, requires_grad=True), torch.tensor(photo)
    window = torch.tensor(np.outer(WINDOW, WINDOW))[None, None]
    means = torch.conv2d(torch.stack([x, y, x * x + y * y, x * y])[:, None], window, padding=5)
    absolute = torch.nn.functional.smooth_l1_loss(x, y, reduction="sum", beta=1 / 255)
    (0.8 * absolute - 0.2 * similarity(*means)[0].sum()).backward()
    np.testing.assert_allclose(ours, x.grad, atol=1e-4)
    assert error == pytest.approx(((picture - photo) ** 2).sum(), rel=1e-4)
