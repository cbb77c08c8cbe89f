import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import linear, relu

from retri3d import Camera, Details, Library, SceneError, open_scene
from retri3d.camera import read_cameras, unit
from retri3d.scenes.discovery import find_scenes
from retri3d.scenes.fields import network
from retri3d.scenes.fields.occupancy import probe_occupancy
from retri3d.scenes.fields.scene import FieldScene, Stage
from retri3d.scenes.fields.volume import trace
from retri3d.scenes.splats.gaussians import C0
from retri3d.scenes.splats.scene import SplatScene

from made import facing_origin, psnr, random_gaussians

TRUTH, CAMERA = random_gaussians(), facing_origin([1, -3, 1])
TINY_NERFACTO = Path(__file__).with_name("tiny-nerfacto")


def save(path, checkpoint):
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(checkpoint, path)
    return path


def raw(gaussians, constant, rest):
    arrays = {"means": gaussians.means, "quats": gaussians.quats, "scales": np.log(gaussians.scales)}
    arrays |= {constant: (gaussians.colors - 0.5) / C0, rest: gaussians.harmonics}
    return {name: torch.tensor(array) for name, array in arrays.items()} | {
        "opacities": torch.tensor(gaussians.opacities).logit()
    }


def test_nerfacto_matches_nerfstudios_own_rendering():
    frame = open_scene(TINY_NERFACTO).render(read_cameras(TINY_NERFACTO / "camera.json")[0])
    expected = np.asarray(Image.open(TINY_NERFACTO / "rendering.png")) / 255
    assert expected.std() > 0.1
    assert psnr(frame.rgb, expected) > 45


def test_splatfacto_is_read_from_the_newest_checkpoint(tmp_path):
    for step, gaussians in ((999, TRUTH[:5]), (2000, TRUTH)):
        state = {
            f"_model.gauss_params.{name}": value
            for name, value in raw(gaussians, "features_dc", "features_rest").items()
        }
        newest = save(
            tmp_path / f"nerfstudio_models/step-{step:09}.ckpt",
            {"pipeline": state, "schedulers": {"rate": np.float64(1)}},
        )
    (tmp_path / "config.yml").write_text(
        "!!python/object:a.Trainer\npipeline:\n  model:\n    rasterize_mode: antialiased\n"
    )
    assert list(find_scenes([tmp_path, newest, tmp_path / "config.yml"])) == [tmp_path]
    expected = SplatScene(TRUTH, antialiased=True, dilation=0.3)
    assert psnr(open_scene(tmp_path).render(CAMERA).rgb, expected.render(CAMERA).rgb) > 60


def test_the_ranks_of_a_gsplat_run_are_joined(tmp_path):
    for rank, part in enumerate((TRUTH[:100], TRUTH[100:])):
        save(
            tmp_path / f"ckpts/ckpt_6999_rank{rank}.pt",
            {"splats": raw(replace(part, colors=part.colors[:, None]), "sh0", "shN")},
        )
    assert psnr(open_scene(tmp_path).render(CAMERA).rgb, SplatScene(TRUTH).render(CAMERA).rgb) > 60


def test_neither_a_checkpoint_nor_a_config_runs_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(SceneError, match="could run code"):
        open_scene(save(tmp_path / "a.ckpt", {"pipeline": Payload()}))
    save(tmp_path / "ckpts/ckpt_1_rank0.pt", {"splats": raw(TRUTH, "sh0", "shN")})
    (tmp_path / "cfg.yml").write_text(f"trap: !!python/object/apply:os.mkdir [{json.dumps(str(tmp_path / 'ran'))}]\n")
    assert open_scene(tmp_path).details.format == "gsplat"
    assert not (tmp_path / "ran").exists()


def classic_state():
    torch.manual_seed(0)
    sizes = {"pts_linears.0": (63, 24), "pts_linears.1": (24, 24), "pts_linears.2": (87, 24), "alpha_linear": (24, 1)}
    sizes |= {"feature_linear": (24, 24), "views_linears.0": (51, 12), "rgb_linear": (12, 3)}
    return {
        f"{name}.{part}": 2 * value
        for name, size in sizes.items()
        for part, value in torch.nn.Linear(*size).state_dict().items()
    }


def write_classic(folder, state, settings="dataset_type = blender\nno_ndc = False\n"):
    (folder / "args.txt").write_text(settings)
    return save(folder / "200000.tar", {"network_fn_state_dict": {}, "network_fine_state_dict": state}).parent


@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_classic_nerf_computes_what_torch_does(tmp_path, monkeypatch, device):
    monkeypatch.setattr(network, "accelerator", lambda: device)
    state, points, directions = classic_state(), torch.randn(50, 3), torch.tensor(unit(np.float32(TRUTH.means[:50])))

    def layer(name, *inputs):
        return linear(torch.cat(inputs, dim=1), state[f"{name}.weight"], state[f"{name}.bias"])

    def code(values, octaves):
        return torch.cat(
            [values, *(wave(2**octave * values) for octave in range(octaves) for wave in (torch.sin, torch.cos))], 1
        )

    hidden = relu(layer("pts_linears.1", relu(layer("pts_linears.0", code(points, 10)))))
    hidden = relu(layer("pts_linears.2", code(points, 10), hidden))
    colors = layer(
        "rgb_linear", relu(layer("views_linears.0", layer("feature_linear", hidden), code(directions, 4)))
    ).sigmoid()
    field = open_scene(write_classic(tmp_path, state)).field
    densities, features = field.density(points.numpy())
    np.testing.assert_allclose(densities, relu(layer("alpha_linear", hidden))[:, 0], atol=1e-4)
    np.testing.assert_allclose(field.color(features, directions.numpy()), colors, atol=1e-4)


def test_a_classic_nerf_that_its_files_do_not_determine_says_what_is_missing(tmp_path):
    with pytest.raises(SceneError, match="lack the focal length"):
        open_scene(write_classic(tmp_path, classic_state(), "dataset_type = llff\nno_ndc = False\n"))
    with pytest.raises(SceneError, match="sizes do not fit"):
        open_scene(write_classic(tmp_path, classic_state() | {"pts_linears.1.weight": torch.zeros(24, 25)}))
    (tmp_path / "args.txt").unlink()
    with pytest.raises(SceneError, match=r"args\.txt is missing"):
        open_scene(tmp_path / "200000.tar")


@dataclass
class Ball:
    thickness: float

    def density(self, points):
        return np.float32(self.thickness) * (np.linalg.norm(points, axis=1) < 0.5), points

    def color(self, features, directions):
        return np.tile(np.float32([1, 0.5, 0]), (len(features), 1))


@pytest.mark.parametrize("from_outside", [True, False])
def test_the_stand_in_of_a_solid_field_has_its_shape(from_outside):
    scene = FieldScene(
        Ball(500), lambda: probe_occupancy(Ball(500), 2.0), Stage(np.zeros(3), 1.0, from_outside), Details()
    )
    camera = facing_origin([0, -1.5, 0.5])
    (probe,), frame = scene.probe([camera]), scene.render(camera)
    assert ((probe.alpha > 0.5) == (frame.alpha > 0.5)).mean() > 0.85
    assert np.median(np.abs(probe.depth - frame.depth)[frame.alpha > 0.5]) < 0.05


def test_a_ball_of_fog_absorbs_as_beers_law_says():
    traced = trace(
        Ball(2), probe_occupancy(Ball(2), 2.0), np.array([[0, 0, -3], [0, 0.3, -3], [0, 0.8, -3]]), np.array([0, 0, 1])
    )
    light = np.exp(-2 * np.array([1, 0.8, 0]))
    np.testing.assert_allclose(traced.light, light, atol=0.005)
    np.testing.assert_allclose(traced.colors, np.outer(1 - light, [1, 0.5, 0]), atol=0.005)
    assert traced.depths[0, 1] == pytest.approx(2.5 + np.log(2) / 2, abs=0.01)


def test_the_real_lego_checkpoint_draws_its_test_photo(shared):
    capture = json.loads((shared / "captures/lego/transforms_test.json").read_text())
    frame = capture["frames"][0]
    (path,) = (shared / "captures/lego").glob(f"{frame['file_path'].removeprefix('./')}.*")
    photo, pose = np.asarray(Image.open(path)) / 255, np.array(frame["transform_matrix"])
    focal = 200 / np.tan(capture["camera_angle_x"] / 2)
    camera = Camera(400, 400, focal, focal, 200.5, 200.5, pose[:3, 3], pose[:3, :3] * [1, -1, -1])
    rendering = open_scene(shared / "nerfs/lego").render(camera, (1, 1, 1))
    assert psnr(rendering.rgb, photo[..., :3] * photo[..., 3:] + 1 - photo[..., 3:]) > 25


def test_haze_does_not_hide_a_trained_field_from_probes():
    scene, (camera,) = open_scene(TINY_NERFACTO), read_cameras(TINY_NERFACTO / "camera.json")
    assert np.median(np.abs(scene.probe([camera])[0].depth - scene.render(camera).depth)[18:30, 18:30]) < 0.1


def test_a_field_is_surveyed_and_its_hits_have_positions(tmp_path):
    library = Library(tmp_path, model="toy")
    report = library.add(TINY_NERFACTO, views=3)
    assert (report.added, report.failed) == ([str(TINY_NERFACTO)], {})
    assert [(entry.format, entry.up, entry.gaussians) for entry in library.scenes()] == [("nerfacto", (0, 0, 1), None)]
    assert np.isfinite(library.search("red")[0].position).all()
