"""Small writers for the splat formats, each following its specification and sharing no code with the readers."""

import gzip
import io
import json
import struct
import zipfile

import numpy as np
import zstandard
from PIL import Image

from retri3d.camera import unit
from retri3d.scenes.splats.gaussians import C0
from retri3d.scenes.splats.writing import write_ply


def to_bytes(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def rgba(gaussians):
    return to_bytes(np.column_stack([gaussians.colors, gaussians.opacities]) * 255)


def smallest_three(quats):
    largest = np.abs(quats).argmax(axis=1)
    quats = unit(quats) * np.sign(quats[np.arange(len(quats)), largest])[:, None]
    return largest, quats[np.arange(4) != largest[:, None]].reshape(-1, 3) * np.sqrt(2)


def as_records(*columns):
    return np.concatenate(
        [np.ascontiguousarray(column).view(np.uint8).reshape(len(column), -1) for column in columns], 1
    ).tobytes()


def write_splat(path, gaussians):
    path.write_bytes(
        as_records(gaussians.means, gaussians.scales, rgba(gaussians), to_bytes(unit(gaussians.quats) * 128 + 128))
    )


def write_ksplat(path, gaussians):
    header, section, count = bytearray(4096), bytearray(1024), len(gaussians)
    struct.pack_into("<BBxxIIIIH", header, 0, 0, 1, 1, 1, count, count, 0)
    struct.pack_into("<II", section, 0, count, count)
    path.write_bytes(header + section + as_records(gaussians.means, gaussians.scales, gaussians.quats, rgba(gaussians)))


def write_spz(path, gaussians, version):
    quats = unit(gaussians.quats)[:, [1, 2, 3, 0]]
    largest, rest = smallest_three(quats)
    fields = (rest < 0) * 512 + np.rint(np.abs(rest) * 511).astype(int)
    rotations = (largest << 30 | fields[:, 0] << 20 | fields[:, 1] << 10 | fields[:, 2]).astype("<u4")
    arrays = [
        np.rint(gaussians.means * 4096).astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3],
        to_bytes(gaussians.opacities * 255),
        to_bytes(((gaussians.colors - 0.5) / C0 * 0.15 + 0.5) * 255),
        to_bytes((np.log(gaussians.scales) + 10) * 16),
        rotations if version > 2 else to_bytes((quats[:, :3] * np.sign(quats[:, 3:]) + 1) * 127.5),
        to_bytes(gaussians.harmonics * 128 + 128),
    ]
    raw = [array.tobytes() for array in arrays]
    header = struct.pack("<4sIIBBB", b"NGSP", version, len(gaussians), 3, 12, 0)
    if version < 4:
        path.write_bytes(gzip.compress(header + b"\0" + b"".join(raw)))
        return
    packed = list(map(zstandard.compress, raw))
    table = b"".join(struct.pack("<QQ", len(small), len(large)) for small, large in zip(packed, raw, strict=True))
    path.write_bytes(header + struct.pack("<BI12x", 6, 32) + table + b"".join(packed))


def write_sog(path, gaussians, version):
    count, logs = len(gaussians), np.sign(gaussians.means) * np.log1p(np.abs(gaussians.means))
    levels = np.rint((logs + 1) / 2 * 65535).astype(int)
    largest, rest = smallest_three(gaussians.quats)
    opacities, full = np.clip(gaussians.opacities, 0.02, 0.98), np.full(count, 255)
    pictures = {
        "low": (levels & 255, full),
        "high": (levels >> 8, full),
        "quats": ((rest + 1) / 2 * 255, 252 + largest),
        "scales": ((np.log(gaussians.scales) + 5) / 5 * 255, full),
        "sh0": (
            ((gaussians.colors - 0.5) / C0 + 2) / 4 * 255,
            (np.log(opacities / (1 - opacities)) + 4) / 8 * 255 if version == 1 else opacities * 255,
        ),
    }
    meta = {"means": {"mins": [-1] * 3, "maxs": [1] * 3, "files": ["low.webp", "high.webp"]}}
    meta |= {name: {"files": [f"{name}.webp"]} for name in ("quats", "scales", "sh0")}
    if version == 1:
        meta["means"]["shape"] = [count, 3]
        meta["scales"] |= {"mins": [-5] * 3, "maxs": [0] * 3}
        meta["sh0"] |= {"mins": [-2, -2, -2, -4], "maxs": [2, 2, 2, 4]}
    else:
        meta |= {"version": version, "count": count}
        meta["scales"]["codebook"], meta["sh0"]["codebook"] = np.linspace([-5, -2], [0, 2], 256).T.tolist()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("meta.json", json.dumps(meta))
        for name, columns in pictures.items():
            Image.fromarray(to_bytes(np.column_stack(columns))[None]).save(
                data := io.BytesIO(), "WEBP", lossless=True, exact=True
            )
            archive.writestr(f"{name}.webp", data.getvalue())


def write_glb(path, gaussians, node=None):
    name = "KHR_gaussian_splatting"
    columns = {
        "POSITION": gaussians.means,
        f"{name}:ROTATION": unit(gaussians.quats)[:, [1, 2, 3, 0]],
        f"{name}:SCALE": gaussians.scales,
        f"{name}:OPACITY": gaussians.opacities[:, None],
        f"{name}:SH_DEGREE_0_COEF_0": (gaussians.colors - 0.5) / C0,
    }
    data, widths = as_records(*columns.values()), [column.shape[1] for column in columns.values()]
    kinds = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}
    extension = {name: {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}}
    primitive = {"mode": 0, "attributes": {key: index for index, key in enumerate(columns)}, "extensions": extension}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, **(node or {})}],
        "meshes": [{"primitives": [primitive]}],
        "buffers": [{"byteLength": len(data)}],
        "bufferViews": [{"buffer": 0, "byteLength": len(data), "byteStride": 4 * sum(widths)}],
        "accessors": [
            {
                "bufferView": 0,
                "byteOffset": 4 * sum(widths[:index]),
                "componentType": 5126,
                "count": len(gaussians),
                "type": kinds[width],
            }
            for index, width in enumerate(widths)
        ],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN\0") + data
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


WRITERS = {
    "scene.ply": write_ply,
    "scene.splat": write_splat,
    "scene.ksplat": write_ksplat,
    "scene.glb": write_glb,
    **{f"v{version}.spz": lambda *given, version=version: write_spz(*given, version) for version in (2, 3, 4)},
    **{f"v{version}.sog": lambda *given, version=version: write_sog(*given, version) for version in (1, 2)},
}
