"""The glTF container, as JSON or GLB: buffers, accessors and the tree of nodes."""

import base64
import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.reading import checked_count, inside, read_manifest

COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
GLB_HEADER = struct.Struct("<4sIII4s")
"""The file's header and that of its first chunk, the JSON."""


class GltfFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._buffers: dict[int, memoryview] = {}
        with path.open("rb") as stream:
            header = stream.read(GLB_HEADER.size)
            if not header.startswith(b"glTF"):
                self.document = read_manifest(path.open("rb"))
                return
            _, version, length, json_length, _ = GLB_HEADER.unpack(header)
            if version != 2:
                raise SceneError(f"GLB version {version} is not supported; version 2 is")
            if max(length, json_length) > (size := path.stat().st_size):
                raise SceneError(f"truncated: it declares {length:,} bytes and holds {size:,}; download it again")
            self.document = read_manifest(io.BytesIO(stream.read(json_length)))
            self._binary_start = stream.tell() + 8

    def external_files(self) -> dict[int, Path]:
        """The buffers that are files beside this one. An address on the network is never fetched."""
        uris = {index: buffer.get("uri", "data:") for index, buffer in enumerate(self.document.get("buffers", ()))}
        return {
            index: inside(self._path.parent, unquote(uri)) for index, uri in uris.items() if not uri.startswith("data:")
        }

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            uri = self.document["buffers"][index].get("uri")
            if uri is None:
                data = np.fromfile(self._path, np.uint8, offset=self._binary_start).data
            elif uri.startswith("data:"):
                data = memoryview(base64.b64decode(uri.partition(",")[2]))
            else:
                data = memoryview(self.external_files()[index].read_bytes())
            self._buffers[index] = data
        return self._buffers[index]

    def view(self, index: int) -> memoryview:
        view = self.document["bufferViews"][index]
        if any("meshopt" in name for name in view.get("extensions", ())):
            raise SceneError("meshopt compression is not supported; export it uncompressed")
        data = self._buffer(view["buffer"])[view.get("byteOffset", 0) :][: view["byteLength"]]
        if len(data) < view["byteLength"]:
            raise SceneError("truncated: a buffer is shorter than the file declares")
        return data

    def _stored(self, source: dict[str, Any], count: int, width: int, dtype: np.dtype) -> np.ndarray:
        stride = self.document["bufferViews"][source["bufferView"]].get("byteStride") or width * dtype.itemsize
        data = self.view(source["bufferView"])
        return np.ndarray((count, width), dtype, data, source.get("byteOffset", 0), (stride, dtype.itemsize))

    def accessor(self, index: int) -> np.ndarray:
        """float32 [count, width]."""
        accessor = self.document["accessors"][index]
        dtype, width = np.dtype(COMPONENT_TYPES[accessor["componentType"]]), WIDTHS[accessor["type"]]
        if "bufferView" not in accessor:
            raise SceneError("its attributes hold no data, or are compressed in a way that is not supported")
        values = self._stored(accessor, checked_count(accessor["count"]), width, dtype).astype(np.float32)
        if sparse := accessor.get("sparse"):
            rows = self._stored(
                sparse["indices"], sparse["count"], 1, np.dtype(COMPONENT_TYPES[sparse["indices"]["componentType"]])
            )
            values[rows[:, 0]] = self._stored(sparse["values"], sparse["count"], width, dtype)
        if accessor.get("normalized") and dtype.kind != "f":
            return np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def primitives(self) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        """Each instance of each primitive in the default scene, with its matrix to the world."""
        nodes = self.document.get("nodes", [])
        if scenes := self.document.get("scenes"):
            roots = scenes[self.document.get("scene", 0)].get("nodes", [])
        else:
            roots = sorted(set(range(len(nodes))) - {child for node in nodes for child in node.get("children", ())})
        pending = [(root, np.eye(4)) for root in reversed(roots)]
        seen = set()
        while pending:
            index, parent = pending.pop()
            if index in seen:
                raise SceneError("damaged: its nodes do not form a tree")
            seen.add(index)
            node = nodes[index]
            matrix = parent @ _local_matrix(node)
            pending.extend((child, matrix) for child in reversed(node.get("children", ())))
            if "mesh" in node:
                yield from ((primitive, matrix) for primitive in self.document["meshes"][node["mesh"]]["primitives"])


def _local_matrix(node: dict[str, Any]) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], dtype=np.float64).reshape(4, 4).T
    matrix = np.diag([*node.get("scale", (1.0, 1.0, 1.0)), 1.0])
    if "rotation" in node:
        from scipy.spatial.transform import Rotation

        matrix[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix() @ matrix[:3, :3]
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
