import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.ndimage import map_coordinates

from retri3d import CaptureError, InputError
from retri3d.captures.layouts import open_capture

from captures_made import SCENE, ring, write_blender, write_colmap, write_llff, write_transforms
from made import psnr

WIDE = [replace(camera, height=64, cy=32) for camera in ring(4, 96)]


def agreement(photo):
    shot = photo.load()
    return psnr(SCENE.render(shot.camera, (0.2, 0.3, 0.2)).rgb, shot.on((0.2, 0.3, 0.2)))


def edit(folder, change):
    layout = json.loads((folder / "transforms.json").read_text())
    change(layout)
    (folder / "transforms.json").write_text(json.dumps(layout), "utf-8-sig")


@pytest.mark.parametrize("write", [write_transforms, write_llff, write_colmap])
def test_each_layout_gives_the_cameras_that_took_its_photos(tmp_path, write):
    capture = open_capture(write(tmp_path / "vue é", WIDE))
    assert len(capture.train) == 4
    assert min(map(agreement, capture.train)) > 45


def test_blender_has_splits_depths_and_transparency(tmp_path):
    capture = open_capture(write_blender(tmp_path))
    assert (len(capture.train), len(capture.validation), len(capture.test), capture.depths) == (8, 2, 4, (2, 6))
    assert agreement(capture.test[1]) > 45
    assert capture.scored(2) == capture.test[::2]


def test_photos_may_be_missing_resized_converted_and_named_the_windows_way(tmp_path):
    write_transforms(tmp_path, WIDE)
    (tmp_path / "images/001.png").unlink()
    Image.open(tmp_path / "images/002.png").resize((48, 32), Image.Resampling.BOX).save(tmp_path / "images/002.png")
    Image.open(tmp_path / "images/003.png").save(tmp_path / "images/003.JPG", quality=100, subsampling=0)
    (tmp_path / "images/003.png").unlink()
    edit(tmp_path, lambda layout: layout["frames"][0].update(file_path="C:\\work\\images\\000.png"))
    capture = open_capture(tmp_path)
    assert [photo.path.stem for photo in capture.train] == ["000", "002", "003"]
    assert "1 cameras" in capture.warnings[0]
    assert min(agreement(capture.train[0]), agreement(capture.train[2])) > 40
    halved = capture.train[1].load().camera
    assert (halved.width, halved.fx, halved.cy) == pytest.approx((48, WIDE[2].fx / 2, 16))
    assert capture.narrowed([1]).train[0].path.stem == "002"
    with pytest.raises(InputError, match="0 to 2"):
        capture.narrowed([3])


@pytest.mark.parametrize("posed", ["upright", "as stored"])
def test_a_photo_that_exif_turns_comes_out_upright(tmp_path, posed):
    upright = WIDE[0]
    right, down, forward = upright.rotation.T
    stored = replace(upright, width=64, height=96, cx=32, cy=48, rotation=np.column_stack([down, -right, forward]))
    write_transforms(tmp_path, [upright if posed == "upright" else stored])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    SCENE.render(stored, (0.2, 0.3, 0.2)).picture().save(tmp_path / "images/000.png", exif=exif)
    (photo,) = open_capture(tmp_path).train
    np.testing.assert_allclose(photo.load().camera.rotation, upright.rotation, atol=1e-9)
    assert agreement(photo) > 40


def test_lens_distortion_is_undone(tmp_path):
    camera, k1 = ring(1, 128)[0], 0.8
    write_transforms(tmp_path, [camera], k1=k1)
    distorted = plane = (np.indices((128, 128)) + 0.5 - 64) / camera.fx
    for _ in range(30):
        plane = distorted / (1 + k1 * (plane**2).sum(axis=0))
    clean = np.asarray(Image.open(tmp_path / "images/000.png"))
    bent = [map_coordinates(clean[..., channel] + 0.0, plane * camera.fx + 63.5) for channel in range(3)]
    Image.fromarray(np.dstack(bent).clip(0, 255).round().astype(np.uint8)).save(tmp_path / "images/000.png")
    (photo,) = open_capture(tmp_path).train
    assert agreement(photo) > agreement(replace(photo, distortion=None)) + 6


def test_a_holdout_leaves_out_just_what_is_scored(tmp_path):
    capture = open_capture(write_transforms(tmp_path, ring(10, 16)))
    assert [photo.path.stem for photo in capture.scored(4)] == ["000", "004", "008"]
    assert set(capture.narrowed(None, 4).train) == set(capture.train) - set(capture.scored(4))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda layout: layout.pop("frames"), "lacks 'frames'"),
        (lambda layout: [layout.pop("fl_x"), layout.pop("fl_y")], "fl_x"),
        (lambda layout: layout.update(camera_model="EQUIRECTANGULAR"), "not supported"),
        (lambda layout: layout["frames"][0].update(transform_matrix=[[0] * 4] * 4), "000.png.*rotation"),
        (lambda layout: layout.update(w=200), "cropped"),
        (lambda layout: layout.update(frames=[{"file_path": "gone.png"}]), "none of the photos"),
    ],
)
def test_a_bad_capture_is_refused_with_its_cause(tmp_path, change, message):
    edit(write_transforms(tmp_path, WIDE), change)
    with pytest.raises(CaptureError, match=message):
        open_capture(tmp_path).train[0].load()


def test_too_few_registered_photos_are_counted(tmp_path):
    for number, noise in enumerate(np.random.default_rng(0).integers(0, 255, (4, 96, 96, 3), np.uint8)):
        Image.fromarray(noise).save(tmp_path / f"{number}.jpg")
    with pytest.raises(CaptureError, match="only 0 of 4 photos could be registered"):
        open_capture(tmp_path)


@pytest.mark.parametrize(("name", "count"), [("lego", 100), ("fox", 50), ("fern", 20), ("can", 71)])
def test_the_shared_captures_open(shared, name, count):
    capture = open_capture(shared / "captures" / name)
    assert len(capture.train) == count
    assert max(capture.train[0].load(100).rgb.shape) == 100
