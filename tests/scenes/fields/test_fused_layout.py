"""The tiny-cuda-nn layout, in nerfacto runs and in instant-ngp snapshots."""

import gzip

import msgpack
import numpy as np
import pytest
import torch
import yaml
from scipy.special import expit

from retri3d import Camera, SceneError, open_scene
from retri3d.camera import unit
from retri3d.scenes.fields.hash_field import direction_code
from retri3d.scenes.fields.hash_grid import GridShape
from retri3d.scenes.fields.network import fused_size

import fused_reference as reference
from made import facing_origin

RNG = np.random.default_rng(0)
POINTS, DIRECTIONS = RNG.normal(0, 1.2, (30, 3)).astype(np.float32), unit(RNG.normal(size=(30, 3))).astype(np.float32)


def test_parameter_counts_are_those_of_real_checkpoints():
    default = GridShape.reaching(2048, 16, 2, 19, 16)
    assert default.fused_levels()[1].tolist() == [
        16,
        23,
        31,
        43,
        59,
        81,
        112,
        154,
        213,
        295,
        407,
        562,
        777,
        1073,
        1483,
        2048,
    ]
    assert default.fused_size == 12_196_240
    assert GridShape.reaching(8192, 16, 2, 21, 16).fused_size == 47_857_600
    assert GridShape.reaching(512, 16, 2, 19, 16).fused_size + fused_size([32, 64, 16]) == 10_526_448
    assert [GridShape.reaching(finest, 5, 2, 17, 16).fused_size for finest in (128, 256)] == [766_528, 860_160]
    assert list(map(fused_size, ([32, 64, 16], [32, 256, 16], [63, 64, 64, 3], [10, 16, 1]))) == [
        3072,
        12_288,
        9216,
        512,
    ]


def weights(count):
    return np.random.default_rng(count).normal(0, 0.3, count).astype(np.float16).astype(np.float32)


MAIN, PROPOSAL = GridShape.reaching(100, 6, 2, 12, 4), GridShape.reaching(32, 5, 2, 10, 4)
STATE = {
    "field.mlp_base.model.params": weights(fused_size([12, 32, 16]) + MAIN.fused_size),
    "field.mlp_head.tcnn_encoding.params": weights(fused_size([39, 32, 32, 3])),
    "field.embedding_appearance.embedding.weight": weights(24).reshape(3, 8),
    "proposal_networks.0.encoding.tcnn_encoding.params": weights(PROPOSAL.fused_size),
    "proposal_networks.0.mlp_base.1.tcnn_encoding.params": weights(512),
}


def write_nerfacto(folder, **changes):
    proposal = {"hidden_dim": 16, "num_levels": 5, "log2_hashmap_size": 10, "max_res": 32, "base_res": 4}
    model = {
        "hidden_dim": 32,
        "hidden_dim_color": 32,
        "num_levels": 6,
        "log2_hashmap_size": 12,
        "max_res": 100,
        "base_res": 4,
    }
    model |= {
        "num_proposal_samples_per_ray": (32,),
        "num_nerf_samples_per_ray": 16,
        "proposal_net_args_list": [proposal],
    }
    (folder / "config.yml").write_text(
        yaml.dump({"pipeline": {"model": model | {"average_init_density": 0.01} | changes}})
    )
    (folder / "nerfstudio_models").mkdir()
    state = {f"module._model.{name}": torch.tensor(value) for name, value in STATE.items()}
    torch.save({"pipeline": state}, folder / "nerfstudio_models/step-000000009.ckpt")
    return folder


def test_nerfacto_agrees_with_the_slow_reference(tmp_path):
    scene = open_scene(write_nerfacto(tmp_path))
    base, head, embedding, proposal_table, proposal_network = STATE.values()
    densities, features = scene.field.density(POINTS)
    colors, proposed = scene.field.color(features, DIRECTIONS), scene._sampler.densities[0](POINTS)
    for row, point in enumerate(POINTS):
        extent = max(np.abs(point).max(), 1)
        place = ((2 - 1 / extent) * point / extent + 2) / 4
        hidden = reference.network(base, reference.grid(base[1024:], place, *vars(MAIN).values()), [32], 16, padding=0)
        inputs = np.concatenate([direction_code(DIRECTIONS)[row], hidden[1:], embedding.mean(axis=0)])
        coarse = reference.network(
            proposal_network, reference.grid(proposal_table, place, *vars(PROPOSAL).values()), [16], 1, padding=1
        )
        assert densities[row] == pytest.approx(0.01 * np.exp(hidden[0]), rel=1e-3)
        assert proposed[row] == pytest.approx(0.01 * np.exp(coarse[0]), rel=1e-3)
        assert colors[row] == pytest.approx(expit(reference.network(head, inputs, [32, 32], 3, padding=1)), abs=1e-3)
    assert scene.render(facing_origin([0, -1, 0], 8)).alpha.min() > 0.99


def test_a_config_that_does_not_fit_the_weights_is_refused(tmp_path):
    with pytest.raises(SceneError, match=r"parameters, but its settings call for"):
        open_scene(write_nerfacto(tmp_path, max_res=20))


NGP = GridShape(4, 4, 10, 4, 2.0)
NGP_SIZES = fused_size([16, 16, 16]), fused_size([32, 16, 16, 3]), NGP.fused_size
NGP_CAMERA = Camera.looking((0.7, 0.3, -1), (0, 0, 1), (0, 1, 0), size=9, fov=5)


def snapshot(parameters, cells=(), scale=1):
    occupied = np.zeros((scale.bit_length(), 128**3), np.float16)
    for cascade, *cell in cells:
        occupied[cascade, sum((cell[axis] >> bit & 1) << (3 * bit + axis) for axis in range(3) for bit in range(7))] = 1
    pose = np.column_stack([NGP_CAMERA.rotation, NGP_CAMERA.position]).tolist()
    lens = {"resolution": [9, 9], "focal_length": [NGP_CAMERA.fx] * 2, "principal_point": [0.5, 0.5]}
    encoding = {
        "n_levels": 4,
        "n_features_per_level": 4,
        "log2_hashmap_size": 10,
        "base_resolution": 4,
        "per_level_scale": 2.0,
    }
    return msgpack.packb(
        {
            "dir_encoding": {},
            "encoding": encoding,
            "network": {"n_neurons": 16, "n_hidden_layers": 1},
            "rgb_network": {"n_neurons": 16, "n_hidden_layers": 2},
            "snapshot": {
                "params_binary": parameters.astype(np.float16).tobytes(),
                "density_grid_binary": occupied.tobytes(),
                "nerf": {"aabb_scale": scale, "dataset": {"xforms": [{"start": pose}], "metadata": [lens]}},
            },
        }
    )


def test_instant_ngp_agrees_with_the_slow_reference(tmp_path):
    parameters = weights(sum(NGP_SIZES))
    (tmp_path / "a.ingp").write_bytes(gzip.compress(snapshot(parameters), 1))
    scene, points = open_scene(tmp_path / "a.ingp"), expit(POINTS)
    base, head, table = np.split(parameters, np.cumsum(NGP_SIZES[:2]))
    densities, features = scene.field.density(points)
    for point, code, density, color in zip(
        points, direction_code(DIRECTIONS), densities, scene.field.color(features, DIRECTIONS), strict=True
    ):
        hidden = reference.network(base, reference.grid(table, point, *vars(NGP).values()), [16], 16, padding=0)
        assert density == pytest.approx(np.exp(hidden[0]), rel=1e-3)
        assert color == pytest.approx(
            expit(reference.network(head, np.append(hidden, code), [16, 16], 3, padding=1)), abs=1e-3
        )
    assert [camera.to_dict() for camera in scene.details.cameras] == [NGP_CAMERA.to_dict()]


@pytest.mark.parametrize(("scale", "cell", "depth"), [(1, (0, 89, 38, 64), 1.5), (4, (2, 70, 57, 112), 3.0)])
def test_only_the_occupied_cells_of_a_snapshot_are_drawn(tmp_path, scale, cell, depth):
    (tmp_path / "a.msgpack").write_bytes(snapshot(np.full(sum(NGP_SIZES), 0.4), [cell], scale))
    frame = open_scene(tmp_path / "a.msgpack").render(NGP_CAMERA)
    assert frame.alpha[4, 4] > 0.99
    assert frame.alpha[0].max() == 0
    assert frame.depth[4, 4] == pytest.approx(depth, abs=0.02)


def test_a_snapshot_of_the_wrong_size_is_refused(tmp_path):
    (tmp_path / "a.msgpack").write_bytes(snapshot(weights(sum(NGP_SIZES) + 16)))
    with pytest.raises(SceneError, match="its settings call for"):
        open_scene(tmp_path / "a.msgpack")
