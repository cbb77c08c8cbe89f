import time
from dataclasses import replace

import numpy as np
import pytest
import torch

import retri3d
from retri3d.captures.layouts import open_capture
from retri3d.captures.photo import Shot
from retri3d.evaluation.study import STUDY, Study
from retri3d.scenes.fields.few_shot import KEYS, WIDTH, FeatureFusion
from retri3d.scenes.fields.few_shot_file import Space
from retri3d.training.nerf.features import FeatureMaps, load_backbone
from retri3d.training.nerf.rays import Rays, render_rays
from retri3d.training.nerf.schedule import Patience
from retri3d.training.nerf.trainer import Trainer
from retri3d.training.run import Run
from retri3d.training.settings import Settings

from captures_made import ring, write_blender

SPACE = Space((0.1, -0.2, 0.3), 3.0, 2.0, 4.0)


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return write_blender(tmp_path_factory.mktemp("capture"), count=3, size=16)


class PatchMeans(torch.nn.Module):
    """A backbone whose features are each patch's own colour."""

    config = type("Config", (), {"patch_size": 14, "hidden_size": 3})

    def forward(self, pixels):
        colors = (
            pixels * torch.tensor([0.229, 0.224, 0.225])[:, None, None]
            + torch.tensor([0.485, 0.456, 0.406])[:, None, None]
        )
        tokens = torch.nn.functional.avg_pool2d(colors, 14).flatten(2).transpose(1, 2)
        return type("Output", (), {"last_hidden_state": torch.nn.functional.pad(tokens, (0, 0, 1, 0))})


@pytest.mark.parametrize("scales", [(224,), (112, 224)])
def test_features_land_on_the_right_pixels_of_every_view(scales):
    """Each photo's colour states its column, its row and its number."""
    cameras = [replace(camera, height=60, cx=45, cy=33) for camera in ring(3, 80)]
    y, x = (np.indices((60, 80)) + 0.5).astype(np.float32)
    shots = [
        Shot(camera, np.dstack([x / 80, y / 60, 0 * x + number / 4]), None) for number, camera in enumerate(cameras)
    ]
    maps = FeatureMaps(PatchMeans(), shots, scales, "mean", (0, 0, 0))
    maps.encode()
    points = np.random.default_rng(0).uniform(-2, 2, (300, 3))
    samples, seen = maps.source_views(SPACE)(torch.tensor(SPACE.inside(points)), maps.raw / len(scales))
    for number, camera in enumerate(cameras):
        pixels, _, visible = camera.sees(points)
        np.testing.assert_array_equal(seen[:, number], visible)
        inner = visible & (np.abs(pixels / (80, 60) - 0.5) < 0.4).all(axis=1)
        expected = np.column_stack([pixels[inner] / (80, 60), np.full(inner.sum(), number / 4)])
        assert inner.sum() > 20
        np.testing.assert_allclose(samples[inner, number], expected, atol=0.003)


@pytest.mark.parametrize("kind", KEYS)
def test_fusion_takes_only_the_views_that_see_a_point(kind):
    samples, seen = torch.randn(2, 3, WIDTH + KEYS[kind]), torch.tensor([[True, False, False], [False] * 3])
    fused = FeatureFusion(kind, lambda points, table: (samples, seen)).eval()(None, torch.randn(2, 60), None)
    gate = samples[0, 0, -1].sigmoid() if kind == "gated" else 1
    torch.testing.assert_close(fused, torch.stack([gate * samples[0, 0, :WIDTH], torch.zeros(WIDTH)]))


def trained(capture, folder, **options):
    run = Run(folder, Settings(**options), "", time.monotonic(), lambda report: None)
    run.plan(0)
    trainer = Trainer(open_capture(capture), run)
    before = trainer.maps and {name: value.clone() for name, value in trainer.maps.backbone.state_dict().items()}
    while run.progress < 1:
        trainer.step()
        run.advance()
        trainer.keep_schedule()
    return trainer, before


@pytest.mark.parametrize("method", ["dino", "lora", "multiscale"])
def test_lora_changes_its_adapters_and_nothing_else(capture, tmp_path, quick_nerf, method):
    trainer, before = trained(capture, tmp_path, method=method, steps=9, backbone_updates=2)
    after = trainer.maps.backbone.state_dict()
    changed = {name for name in after if not after[name].equal(before[name])}
    adapters = {name for name in after if "lora_" in name}
    assert changed == adapters
    assert len(adapters) == (0 if method == "dino" else 2 * 4 * 2)
    assert all("attention" in name and 16 in after[name].shape for name in adapters)
    assert trainer.maps.scale_logits.ne(0).all() == (method == "multiscale")


def test_gathered_gradient_is_that_of_a_pass_through_the_backbone(quick_nerf):
    shots = [Shot(camera, np.random.default_rng(0).random((16, 16, 3), np.float32), None) for camera in ring(2, 16)]
    maps = FeatureMaps(load_backbone(adapted=True), shots, (224,), "mean", (0, 0, 0))
    maps.encode()
    pulls = torch.randn(3, *maps.table.shape)
    direct = torch.autograd.grad(
        (maps.projection(torch.cat(list(maps._encoded()))) * pulls.sum(dim=0)).sum(), maps.adapters
    )
    for pull in pulls:
        (maps.table * pull).sum().backward()
        maps.back_to_projection()
        maps.project()
    maps.back_to_adapters()
    torch.testing.assert_close([adapter.grad for adapter in maps.adapters], list(direct), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("method", "fusion"), [("nerf", "mean"), ("dino", "gated"), ("multiscale", "attention")])
def test_the_file_alone_draws_what_was_trained(capture, tmp_path, quick_nerf, monkeypatch, method, fusion):
    trainer, _ = trained(capture, tmp_path, method=method, fusion=fusion, steps=4)
    trainer.write(path := tmp_path / "scene.safetensors")
    monkeypatch.setenv("RETRI3D_DINO", "nowhere")
    shot = open_capture(capture).test[0].load()
    with torch.no_grad():
        colors = render_rays(trainer.network, trainer._table, Rays.of([shot], trainer._space, "cpu"), None)[0]
    scene = retri3d.open_scene(path)
    assert colors.max() > 0.02
    assert np.abs(scene.render(shot.camera).rgb.reshape(-1, 3) - colors.numpy()).mean() < 0.05 * colors.mean()
    assert len(scene.details.cameras) == 3


def test_a_plateau_halves_the_rate_and_then_ends_the_training():
    patience = Patience()
    assert patience.improved(20, 1)
    assert not patience.improved(19, 11)
    assert (patience.rate_share(0), patience.rate_share(1), patience.exhausted) == (0.5, 0, False)
    patience.improved(19, 21)
    assert patience.exhausted


def test_a_study_gives_its_table_grid_and_curves_and_can_be_added_to(capture, tmp_path, quick_nerf):
    study = Study(capture, tmp_path, replace(STUDY, frames=(0, 1), size=16, steps=2), every=4)
    study.run(["dino"], [0], lambda what, share: None)
    doing = set()
    rows = study.run(["nerf", "dino"], [0], lambda what, share: doing.add(what))
    assert [(row["method"], row.get("steps")) for row in rows] == [("all black", None), ("nerf", 2), ("dino", 2)]
    assert doing == {"training nerf-0", "scoring nerf-0"}
    assert all((tmp_path / name).exists() for name in ("table.md", "grid.png", "curves.png"))
    with pytest.raises(retri3d.InputError, match="other settings"):
        replace(study, every=2).run(["nerf"], [0], print)
