"""glTF's KHR_gaussian_splatting, plain or holding an SPZ file."""

from pathlib import Path
from typing import Any

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count
from retri3d.scenes.splats.gaussians import C0, Gaussians, no_harmonics
from retri3d.scenes.splats.gltf_file import GltfFile
from retri3d.scenes.splats.scene import SplatScene
from retri3d.scenes.splats.spz import decode_spz
from retri3d.scenes.splats.transform import transformed

EXTENSION = "KHR_gaussian_splatting"
SPZ_EXTENSION = "KHR_gaussian_splatting_compression_spz_2"
OLD_SPZ_EXTENSION = "KHR_spz_gaussian_splats_compression"
GLTF_FROM_SPZ = np.diag([-1.0, 1, -1, 1])
"""Left-up-front from right-up-back."""


def read_gltf(path: Path) -> SplatScene:
    gltf = GltfFile(path)
    instances = [
        (primitive, matrix)
        for primitive, matrix in gltf.primitives()
        if {EXTENSION, OLD_SPZ_EXTENSION} & primitive.get("extensions", {}).keys()
    ]
    if not instances:
        raise SceneError(f"a mesh or an empty glTF file, not a splat scene: nothing in it uses {EXTENSION}")
    accessors = gltf.document.get("accessors", [])
    positions = [primitive.get("attributes", {}).get("POSITION") for primitive, _ in instances]
    checked_count(sum(accessors[index]["count"] for index in positions if index is not None))

    parts, antialiased, linear_light = [], False, False
    for primitive, matrix in instances:
        settings = primitive["extensions"].get(EXTENSION, {})
        linear_light |= settings.get("colorSpace") == "lin_rec709_display"
        if packed := settings.get("extensions", {}).get(SPZ_EXTENSION) or primitive["extensions"].get(
            OLD_SPZ_EXTENSION
        ):
            gaussians, antialiased, _ = decode_spz(bytes(gltf.view(packed["bufferView"])))
            parts.append(transformed(gaussians, matrix @ GLTF_FROM_SPZ))
        else:
            parts.append(transformed(_decode(gltf, primitive["attributes"]), matrix))
    return SplatScene(
        Gaussians.concatenate(parts),
        format="gltf",
        antialiased=antialiased,
        linear_light=linear_light,
        up_hint=(0.0, 1.0, 0.0),
    )


def _decode(gltf: GltfFile, attributes: dict[str, Any]) -> Gaussians:
    means = gltf.accessor(attributes["POSITION"])

    def attribute(name: str, width: int) -> np.ndarray:
        return gltf.accessor(attributes[f"{EXTENSION}:{name}"]).reshape(len(means), width)

    scales = attribute("SCALE", 3)
    if (scales < 0).any():  # Drafts of the extension stored logarithms.
        scales = np.exp(scales)
    if f"{EXTENSION}:SH_DEGREE_0_COEF_0" in attributes:
        colors = 0.5 + C0 * attribute("SH_DEGREE_0_COEF_0", 3)
    else:
        colors = gltf.accessor(attributes["COLOR_0"])[:, :3].reshape(means.shape)
    degree = max((band for band in (1, 2, 3) if f"{EXTENSION}:SH_DEGREE_{band}_COEF_0" in attributes), default=0)
    rest = [attribute(f"SH_DEGREE_{band}_COEF_{n}", 3) for band in range(1, degree + 1) for n in range(2 * band + 1)]
    harmonics = np.stack(rest, axis=1) if rest else no_harmonics(len(means))
    quats = np.roll(attribute("ROTATION", 4), 1, axis=1)
    return Gaussians(means, quats, scales, attribute("OPACITY", 1)[:, 0], colors, harmonics)
