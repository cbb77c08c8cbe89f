import json
import sys
import types

import numpy as np
import pytest

import retri3d
from retri3d.captures.layouts import open_capture
from retri3d.training import run

from captures_made import ring, write_blender, write_transforms
from made import psnr


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return write_blender(tmp_path_factory.mktemp("capture"))


def quality(scene, photos, background=(1, 1, 1)):
    opened, shots = retri3d.open_scene(scene), [photo.load() for photo in photos]
    return np.mean([psnr(opened.render(shot.camera, background).rgb, shot.on(background)) for shot in shots])


@pytest.mark.parametrize("name", ["scene.ply", "scene.SPZ", "a folder"])
def test_what_is_trained_looks_right_from_new_sides_and_is_indexed(capture, tmp_path, name):
    trained = retri3d.train(capture, tmp_path / name, steps=250)
    assert quality(trained.path, open_capture(capture).test) > 24
    assert (trained.log / "curves.png").exists()
    library = retri3d.Library(tmp_path / "library", model="toy")
    assert library.add(tmp_path, strategy="training").added == [str(trained.path)]
    assert library.scenes()[0].up == pytest.approx((0, 0, 1), abs=0.02)
    assert library.search("red")[0].position == pytest.approx((-0.5, 0, 0.3), abs=0.4)


def test_opaque_photos_start_from_stereo(tmp_path):
    capture = write_transforms(tmp_path / "capture", ring(24))
    retri3d.train(capture, tmp_path / "scene.ply", holdout=8, steps=400)
    said = []
    scores = retri3d.score(tmp_path / "scene.ply", capture, every=8, say=said.append)
    assert (scores.psnr > 22, scores.ssim > 0.7, scores.lpips < 0.4, scores.views, said) == (True, True, True, 3, [])
    retri3d.score(tmp_path / "scene.ply", capture, every=12, say=said.append)
    assert "trained on 1 of these 2" in said[0]


@pytest.mark.parametrize(("method", "steps"), [("splat", 60), ("nerf", 6)])
def test_an_interrupted_training_ends_as_an_unbroken_one(capture, tmp_path, monkeypatch, quick_nerf, method, steps):
    def interrupt(report):
        if report.progress > 0.6:
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    options, said = {"method": method, "steps": steps, "size": 16}, []
    with pytest.raises(KeyboardInterrupt):
        retri3d.train(capture, tmp_path / "broken", progress=interrupt, **options)
    assert not (tmp_path / "broken").exists()
    resumed = retri3d.train(capture, tmp_path / "broken", say=said.append, **options)
    retri3d.train(capture, tmp_path / "whole", **options)
    assert said[0].startswith("resuming from step")
    broken, whole = (retri3d.open_scene(tmp_path / name).render(ring(1, 16)[0]).rgb for name in ("broken", "whole"))
    assert whole.max() > 0.02
    np.testing.assert_allclose(broken, whole, atol=1e-5)
    logged = [report.step for report in run.read_log(resumed.log)]
    assert logged == sorted(set(logged))


def test_test_views_are_never_opened(tmp_path, quick_nerf):
    capture = write_blender(tmp_path / "capture", size=16)
    layout = json.loads((capture / "transforms_test.json").read_text())
    (capture / "transforms_test.json").write_text(json.dumps(layout | {"w": 16, "h": 16}))
    for photo in (capture / "test").iterdir():
        photo.write_text("not a photo")
    trained = retri3d.train(capture, tmp_path / "scene", method="nerf", steps=4)
    assert "validation_psnr" in run.read_log(trained.log)[-1].metrics


def test_nothing_is_replaced_unasked(capture, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (folder / "diary.txt").write_text("dear diary")
    with pytest.raises(retri3d.InputError, match="--force"):
        retri3d.train(capture, folder, steps=1)
    retri3d.train(capture, folder, steps=1, force=True)
    assert (folder / "diary.txt").read_text() == "dear diary"
    with pytest.raises(retri3d.InputError, match="safetensors"):
        retri3d.train(capture, tmp_path / "field.ply", method="nerf")


def test_metrics_go_to_wandb_only_on_request(capture, tmp_path, monkeypatch):
    sent = []
    tracker = types.SimpleNamespace(log=lambda metrics, step: sent.append(step), finish=lambda: None)
    monkeypatch.setitem(sys.modules, "wandb", types.SimpleNamespace(init=lambda project, config: tracker))
    retri3d.train(capture, tmp_path / "quiet.ply", steps=3)
    assert sent == []
    retri3d.train(capture, tmp_path / "told.ply", steps=3, wandb="scans")
    assert sent == [1, 2, 3]
