"""What can be told without a GPU: that gsplat is called as its documentation asks, and its answer rightly read."""

import sys
import types

import numpy as np
import pytest
import torch

import retri3d
from retri3d.scenes.splats import gpu
from retri3d.scenes.splats.gaussians import C0, Gaussians
from retri3d.scenes.splats.scene import SplatScene

from made import facing_origin, psnr, random_gaussians, write_balls


def rasterization(means, quats, scales, opacities, colors, viewmats, Ks, width, height, **rules):
    assert (rules["render_mode"], colors.shape[1]) == ("RGB+ED", (rules["sh_degree"] + 1) ** 2)
    columns = means, quats, scales, opacities, 0.5 + C0 * colors[:, 0], colors[:, 1:]
    antialiased = rules["rasterize_mode"] == "antialiased"
    scene = SplatScene(Gaussians(*(each.numpy() for each in columns)), antialiased=antialiased, dilation=rules["eps2d"])
    pose, ((fx, _, cx), (_, fy, cy), _) = np.linalg.inv(viewmats[0].double().numpy()), Ks[0].tolist()
    frame = scene._whole.render(retri3d.Camera(width, height, fx, fy, cx, cy, pose[:3, 3], pose[:3, :3]), (0, 0, 0))
    return torch.tensor(np.dstack([frame.rgb, frame.depth]))[None], torch.tensor(frame.alpha)[None, ..., None], {}


@pytest.mark.parametrize("antialiased", [False, True])
def test_the_gsplat_path_gives_the_frames_of_the_cpu_path(monkeypatch, antialiased):
    gaussians, camera = random_gaussians(), facing_origin([1, -3, 1])
    expected = SplatScene(gaussians, antialiased=antialiased).render(camera, (0.2, 0.5, 1))
    monkeypatch.setitem(sys.modules, "gsplat", types.SimpleNamespace(rasterization=rasterization))
    monkeypatch.setattr(gpu, "gsplat_device", lambda: torch.device("cpu"))
    frame = SplatScene(gaussians, antialiased=antialiased).render(camera, (0.2, 0.5, 1))
    assert frame.blur is None
    assert psnr(frame.rgb, expected.rgb) > 45
    assert psnr(frame.depth, expected.depth) > 40


def test_on_a_gpu_gsplat_agrees_with_the_cpu_path():
    if not gpu.gsplat_device():
        pytest.skip("there is no CUDA device with gsplat")
    scene, camera = SplatScene(random_gaussians()), facing_origin([1, -3, 1], size=256)
    assert psnr(scene.render(camera).rgb, scene._whole.render(camera, (0, 0, 0)).rgb) > 40


def test_a_device_that_is_not_there_is_named(tmp_path):
    with pytest.raises(retri3d.InputError, match="'cuda:99' cannot be used"):
        retri3d.Library(tmp_path / "library", model="toy").add(write_balls(tmp_path / "a.ply"), device="cuda:99")
