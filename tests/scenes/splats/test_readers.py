import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from retri3d import SceneError, open_scene
from retri3d.scenes.discovery import find_scenes
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.writing import write_ply

from made import facing_origin, psnr, random_gaussians
from splat_files import WRITERS, write_glb, write_sog

TRUTH = random_gaussians()
CAMERA = facing_origin([1, -3, 1])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for name, write in WRITERS.items():
        write(folder / name, TRUTH)
    return folder


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_back_the_scene(folder, name):
    scene = open_scene(folder / name)
    kept = 15 if name.endswith((".ply", ".spz")) else 0
    assert scene.gaussians.harmonics.shape == (len(TRUTH), kept, 3)
    np.testing.assert_allclose(scene.gaussians.means, TRUTH.means, atol=2e-4)
    assert (
        psnr(
            scene.render(CAMERA).rgb, SplatScene(replace(TRUTH, harmonics=TRUTH.harmonics[:, :kept])).render(CAMERA).rgb
        )
        > 40
    )


@pytest.mark.parametrize("name", WRITERS)
def test_blocks_join_up(folder, tmp_path, monkeypatch, name):
    whole = open_scene(folder / name).gaussians
    monkeypatch.setattr("retri3d.scenes.splats.gaussians.BLOCK", 256)
    WRITERS[name](tmp_path / name, TRUTH)
    for found, wanted in zip(open_scene(tmp_path / name).gaussians.columns(), whole.columns(), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-6)


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_download_is_refused(folder, tmp_path, name):
    (tmp_path / name).write_bytes((folder / name).read_bytes()[:-1001])
    with pytest.raises(SceneError, match=r"truncated|damaged|cut"):
        open_scene(tmp_path / name)


def test_gltf_nodes_place_the_scene(tmp_path):
    write_glb(tmp_path / "a.glb", TRUTH, {"translation": [1, 2, 3], "rotation": [0, 0, 1, 0], "scale": [2, 2, 2]})
    gaussians = open_scene(tmp_path / "a.glb").gaussians
    np.testing.assert_allclose(gaussians.means, TRUTH.means * [-2, -2, 2] + [1, 2, 3], atol=1e-5)
    np.testing.assert_allclose(gaussians.scales, 2 * TRUTH.scales, rtol=1e-5)


def test_invalid_gaussians_are_counted_and_left_out(tmp_path):
    gaussians = random_gaussians()
    gaussians.means[0, 1], gaussians.quats[1] = np.nan, 0
    write_ply(tmp_path / "a.ply", gaussians)
    details = open_scene(tmp_path / "a.ply").details
    assert (details.gaussians, details.invalid) == (298, 2)
    assert "2 invalid" in details.warnings[0]


def test_a_manifest_cannot_reach_outside_its_folder(folder, tmp_path):
    zipfile.ZipFile(folder / "v2.sog").extractall(tmp_path / "scene")
    manifest = tmp_path / "scene" / "meta.json"
    manifest.write_text(manifest.read_text().replace("low.webp", "../low.webp"))
    with pytest.raises(SceneError, match="outside its folder"):
        open_scene(manifest)


def test_a_folder_that_is_one_scene_counts_once_and_clutter_is_passed_over(tmp_path):
    for iteration, count in ((7000, 10), (30000, 20)):
        (checkpoint := tmp_path / "run" / "point_cloud" / f"iteration_{iteration}").mkdir(parents=True)
        write_ply(checkpoint / "point_cloud.ply", TRUTH[:count])
    (tmp_path / "run" / "cameras.json").write_text(json.dumps([CAMERA.to_dict()]))
    write_sog(tmp_path / "LOUD.SOG", TRUTH, 2)
    zipfile.ZipFile(tmp_path / "LOUD.SOG").extractall(tmp_path / "unbundled")
    for name in (
        "run/input.ply",
        "._LOUD.SOG",
        "notes.txt",
        "meta.json",
        "2024.tar",
        "model.ckpt",
        "flax_model.msgpack",
    ):
        (tmp_path / name).write_text("{}")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [path.name for path in find_scenes([tmp_path, tmp_path / "run"])] == ["LOUD.SOG", "run", "unbundled"]
    details = open_scene(tmp_path / "run").details
    assert (details.format, details.gaussians, len(details.cameras)) == ("inria-run", 20, 1)
