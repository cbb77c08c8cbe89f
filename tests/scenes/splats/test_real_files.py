import csv
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from retri3d import SceneError, open_scene
from retri3d.camera import read_cameras, unit

from made import facing_origin, psnr


@pytest.fixture(scope="module")
def files(shared):
    with (shared / "scenes.tsv").open() as stream:
        return {row["scene"]: row for row in csv.DictReader(stream, delimiter="\t")}


@pytest.fixture(scope="module")
def truth(shared):
    return open_scene(shared / "odd-files/truth.ply")


def test_every_scene_opens_with_its_count(shared, files):
    for row in files.values():
        details = open_scene(shared / "scenes" / row["file"]).details
        assert details.gaussians + details.invalid == int(row["gaussians"]), row["file"]


def test_renderings_match_an_independent_renderer(shared, files):
    cameras = sorted((shared / "renders").glob("*.json"))
    assert len(cameras) == 7
    for path in cameras:
        (picture,) = (other for other in path.parent.glob(f"{path.stem}.*") if other != path)
        frame = open_scene(shared / "scenes" / files[path.stem]["file"]).render(read_cameras(path)[0])
        assert psnr(frame.rgb, np.asarray(Image.open(picture).convert("RGB")) / 255) > 35, path.stem


def test_the_same_scene_saved_otherwise_decodes_to_the_truth(shared, truth):
    for path in sorted((shared / "odd-files/same").iterdir()):
        found = open_scene(path).gaussians
        distances, rows = KDTree(truth.gaussians.means).query(found.means)
        wanted, slack = truth.gaussians[rows], 1 if path.suffix != ".ply" or "compressed" in path.name else 1e-3
        assert len(set(rows)) == len(found) == len(truth.gaussians), path.name
        assert distances.max() < 0.005 * slack, path.name
        assert np.abs(np.log(found.scales / wanted.scales)).max() < 0.04 * slack, path.name
        assert np.abs((unit(found.quats) * unit(wanted.quats)).sum(axis=1)).min() > 1 - 0.001 * slack, path.name
        assert np.abs(found.colors - wanted.colors).max() < 0.01 * slack, path.name
        assert np.abs(found.opacities - wanted.opacities).max() < 0.01 * slack, path.name
        palette = path.suffix == ".sog" or path.is_dir()
        assert np.abs(found.harmonics - wanted.harmonics).max() < (0.6 if palette else 0.07 * slack), path.name


def test_the_other_files_differ_as_their_names_say(shared, truth):
    other, wanted = {path.stem: open_scene(path) for path in (shared / "odd-files/other").iterdir()}, truth.gaussians
    np.testing.assert_allclose(other["2dgs"].gaussians.scales, wanted.scales * [1, 1, 0], rtol=1e-5)
    np.testing.assert_allclose(other["degree-0"].gaussians.colors, wanted.colors, atol=1e-6)
    assert other["degree-0"].gaussians.harmonics.size == other["no-harmonics"].gaussians.harmonics.size == 0
    assert KDTree(wanted.means).query(other["no-harmonics"].gaussians.means)[0].max() < 1e-6
    assert KDTree(wanted.means * [-1, -1, 1]).query(other["turned-about-z"].gaussians.means)[0].max() < 1e-5
    filtered = other["mip-filter"]
    assert filtered.antialiased
    assert (filtered.gaussians.scales > wanted.scales).all()
    assert (filtered.gaussians.opacities < wanted.opacities).all()
    camera = facing_origin([0.5, -3, 1])
    far = type(camera).from_dict(camera.to_dict() | {"position": camera.position + np.array([609424, 5678598, 264])})
    assert psnr(other["geo-referenced"].render(far).rgb, truth.render(camera).rgb) > 60


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("claims-48-million-rows.ply", "truncated"),
        ("cut-download.sog", "truncated|cut"),
        ("empty.splat", "is empty"),
        ("git-lfs-pointer.spz", "Git LFS"),
        ("mesh.ply", "a mesh"),
        ("point-cloud.ply", "a point cloud"),
        ("truncated.ply", "truncated"),
    ],
)
def test_a_bad_file_gets_one_line_and_no_large_allocation(shared, name, cause):
    tracemalloc.start()
    with pytest.raises(SceneError, match=f"{name}: .*({cause})") as error:
        open_scene(shared / "odd-files/bad" / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "\n" not in str(error.value)
    assert peak < 20e6
