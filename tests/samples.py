"""A small, sound scene for every reader, and ways to damage one."""

import gzip
import io
import json
import shutil
import struct
import zipfile
from contextlib import suppress
from pathlib import Path

import msgpack
import numpy as np

import retri3d

from made import facing_origin, random_gaussians
from splat_files import WRITERS, write_sog

RANGES = ("x", "y", "z", "scale_x", "scale_y", "scale_z")
ODD_VALUES = (None, -1, 0, 2**31, 10**8, 1e300, "", "../outside", [], {}, [[]], True)


def write_samples(folder):
    """Each sample's name, with the scene to open and the file of it to damage."""
    import torch

    from retri3d.scenes.fields.few_shot import FewShotNerf
    from retri3d.scenes.fields.few_shot_file import Space, write_field

    gaussians, samples = random_gaussians(24), {name: (folder / name,) * 2 for name in WRITERS}
    for name, write in WRITERS.items():
        write(folder / name, gaussians)

    write_sog(folder / "unpacked.zip", gaussians, 2)
    shutil.unpack_archive(folder / "unpacked.zip", folder / "streamed/0_0")
    tree = {
        "filenames": ["0_0/meta.json"],
        "tree": {"children": [{"lods": {"0": {"file": 0, "offset": 0, "count": 24}}}]},
    }
    (folder / "streamed/lod-meta.json").write_text(json.dumps(tree))
    samples |= {name: (folder / "streamed", folder / "streamed" / name) for name in ("lod-meta.json", "0_0/meta.json")}

    chunk = "".join(f"property float {end}_{what}\n" for what in RANGES for end in ("min", "max"))
    packed = "".join(f"property uint packed_{name}\n" for name in ("position", "rotation", "scale", "color"))
    header = f"ply\nformat binary_little_endian 1.0\nelement chunk 1\n{chunk}element vertex 8\n{packed}end_header\n"
    (folder / "a.compressed.ply").write_bytes(
        header.encode() + np.tile(np.float32([-2, -1]), 6).tobytes() + bytes(range(128))
    )

    names = {
        "means": gaussians.means,
        "quats": gaussians.quats,
        "scales": np.log(gaussians.scales),
        "opacities": gaussians.opacities,
    }
    names |= {"sh0": gaussians.colors[:, None], "shN": gaussians.harmonics}
    torch.save({"splats": {name: torch.tensor(value) for name, value in names.items()}}, folder / "gsplat.pt")

    (folder / "classic").mkdir()
    sizes = {"pts_linears.0": (63, 4), "output_linear": (4, 4)}
    state = {
        f"{name}.{part}": value
        for name, size in sizes.items()
        for part, value in torch.nn.Linear(*size).state_dict().items()
    }
    torch.save({"network_fn_state_dict": state}, folder / "classic/100.tar")
    (folder / "classic/args.txt").write_text("dataset_type = blender\n")
    samples["classic"] = folder / "classic", folder / "classic/100.tar"

    run = shutil.copytree(Path(__file__).parent / "scenes/fields/tiny-nerfacto", folder / "nerfacto")
    samples |= {"nerfacto": (run, next(run.glob("*/*.ckpt"))), "config.yml": (run, run / "config.yml")}

    from retri3d.scenes.fields.network import fused_size

    grid = {
        "n_levels": 2,
        "n_features_per_level": 2,
        "log2_hashmap_size": 6,
        "base_resolution": 4,
        "per_level_scale": 2.0,
    }
    count = fused_size([4, 16, 16]) + fused_size([32, 16, 3]) + 2 * 2 * 64
    network = {"n_neurons": 16, "n_hidden_layers": 1}
    stored = {
        "params_binary": bytes(2 * count),
        "nerf": {"aabb_scale": 1, "dataset": {}},
        "density_grid_binary": bytes(2 * 128**3),
    }
    snapshot = {"dir_encoding": {}, "encoding": grid, "network": network, "rgb_network": network, "snapshot": stored}
    (folder / "a.ingp").write_bytes(gzip.compress(msgpack.packb(snapshot), 1))

    details, space = retri3d.Details(cameras=(facing_origin([1, 1, 1]),)), Space((0, 0, 0), 2, 1, 2)
    write_field(folder / "a.safetensors", FewShotNerf(None), None, np.ones((2, 2, 2), bool), space, details)
    return samples | {
        name: (folder / name,) * 2 for name in ("a.compressed.ply", "gsplat.pt", "a.ingp", "a.safetensors")
    }


def damaged(data, changes):
    """Each change is a place and a byte. They go beneath any compression, and half of them to a manifest's values."""
    if data.startswith(b"\x1f\x8b"):
        return gzip.compress(damaged(gzip.decompress(data), changes), 1)
    if data.startswith(b"PK") and changes[0][1] % 4:
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
            chosen = next(name for name in old.namelist() if name.endswith((".json", ".pkl")))
            for name in old.namelist():
                new.writestr(name, damaged(old.read(name), changes) if name == chosen else old.read(name))
        return stream.getvalue()
    if changes[0][1] % 2 and data.startswith(b"{"):
        return json.dumps(_with_odd_values(json.loads(data), changes)).encode()
    if changes[0][1] % 2 and data.startswith(b"\x85\xacdir_encoding"):
        return msgpack.packb(_with_odd_values(msgpack.unpackb(data), changes))
    if changes[0][1] % 2 and data.startswith(b"glTF"):
        end = 20 + struct.unpack_from("<I", data, 12)[0]
        text = damaged(data[20:end], changes)
        return (
            struct.pack("<4sIII4s", b"glTF", 2, len(data) - end + 20 + len(text), len(text), b"JSON")
            + text
            + data[end:]
        )
    result = bytearray(data)
    for place, value in changes:
        result[place % len(result)] = value
    return bytes(result)


def _with_odd_values(document, changes):
    def slots(node):
        for key in list(node)[:40] if isinstance(node, dict) else range(min(len(node), 4)):
            yield node, key
            yield from slots(node[key]) if isinstance(node[key], dict | list) else ()

    found = list(slots(document))
    for place, value in changes:
        node, key = found[place % len(found)]
        node[key] = ODD_VALUES[value // 2 % len(ODD_VALUES)]
    return document


def try_damaged(scene, file, changes):
    """It must open or give our own error, and splats that open must draw."""
    sound = file.read_bytes()
    file.write_bytes(damaged(sound, changes))
    try:
        with suppress(retri3d.SceneError):
            if (opened := retri3d.open_scene(scene)).details.gaussians:
                assert opened.render(facing_origin([1, -3, 1], size=8)).rgb.shape == (8, 8, 3)
    finally:
        file.write_bytes(sound)
