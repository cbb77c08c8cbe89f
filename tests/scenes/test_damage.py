import json
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import retri3d

from samples import try_damaged, write_samples
from splat_files import WRITERS

NAMES = [
    *WRITERS,
    "lod-meta.json",
    "0_0/meta.json",
    "a.compressed.ply",
    "gsplat.pt",
    "classic",
    "nerfacto",
    "config.yml",
]
CHANGES = st.lists(st.tuples(st.integers(0, 60) | st.integers(0, 5200), st.integers(0, 255)), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return write_samples(tmp_path_factory.mktemp("samples"))


def test_the_samples_are_sound(samples):
    assert len({retri3d.open_scene(scene).details.format for scene, _ in samples.values()}) == 13


@pytest.mark.parametrize("name", [*NAMES, "a.ingp", "a.safetensors"])
@given(changes=CHANGES)
def test_damage_gives_our_own_error_or_a_scene(samples, name, changes):
    try_damaged(*samples[name], changes)


def test_gltf_positions_of_four_numbers_are_refused(samples, tmp_path):
    (tmp_path / "a.glb").write_bytes(samples["scene.glb"][1].read_bytes().replace(b"VEC3", b"VEC4", 1))
    with pytest.raises(retri3d.SceneError, match="damaged"):
        retri3d.open_scene(tmp_path / "a.glb")


@pytest.mark.parametrize("outside", ["../0_0/meta.json", "/etc/hostname", "C:\\meta.json", "0_0/../../x"])
def test_a_manifest_cannot_reach_outside_its_folder(samples, tmp_path, outside):
    manifest = json.loads(samples["lod-meta.json"][1].read_text())
    (tmp_path / "lod-meta.json").write_text(json.dumps(manifest | {"filenames": [outside]}))
    with pytest.raises(retri3d.SceneError, match="outside its folder"):
        retri3d.open_scene(tmp_path)


@pytest.mark.parametrize("count", [300_000_000, 50_000_000])
def test_a_vast_count_is_refused_before_anything_is_allocated(samples, tmp_path, count):
    data = samples["scene.ply"][1].read_bytes().replace(b"vertex 24", b"vertex %d" % count)
    (tmp_path / "vast.ply").write_bytes(data)
    tracemalloc.start()
    with pytest.raises(retri3d.SceneError, match=r"the limit is|truncated"):
        retri3d.open_scene(tmp_path / "vast.ply")
    assert tracemalloc.get_traced_memory()[1] < 5e6
    tracemalloc.stop()


def test_a_checkpoint_that_trips_pytorchs_assertions_is_called_damaged(samples, tmp_path):
    with zipfile.ZipFile(samples["gsplat.pt"][1]) as sound, zipfile.ZipFile(tmp_path / "a.pt", "w") as damaged:
        for name in sound.namelist():  # A number stands where a tensor's storage should be described.
            damaged.writestr(name, b"\x80\x02K\x01Q." if name.endswith("data.pkl") else sound.read(name))
    with pytest.raises(retri3d.SceneError, match="damaged"):
        retri3d.open_scene(tmp_path / "a.pt")
