from dataclasses import replace

import numpy as np
import pytest

from retri3d import InputError, open_scene
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.writing import write_splats

from made import facing_origin, psnr, random_gaussians


@pytest.mark.parametrize(("name", "shift"), [("a.ply", 0), ("a.spz", 0), ("far.spz", 5000), ("globe.ply", 5e6)])
def test_what_is_written_looks_the_same(tmp_path, name, shift):
    gaussians, camera = random_gaussians(), facing_origin([1, -3, 1])
    write_splats(tmp_path / name, replace(gaussians, means=gaussians.means + np.float64(shift)), antialiased=True)
    frame = open_scene(tmp_path / name).render(replace(camera, position=camera.position + shift))
    assert psnr(frame.rgb, SplatScene(gaussians, antialiased=True).render(camera).rgb) > 40


def test_coordinates_that_spz_would_wrap_or_blur_are_refused(tmp_path):
    gaussians = random_gaussians()
    with pytest.raises(InputError, match="write a PLY"):
        write_splats(tmp_path / "globe.spz", replace(gaussians, means=gaussians.means + np.float64(5e6)))
    assert not (tmp_path / "globe.spz").exists()
