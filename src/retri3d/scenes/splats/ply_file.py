"""The PLY container: its header, and its elements as NumPy records."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import BinaryIO, Literal

import numpy as np

from retri3d.errors import SceneError
from retri3d.scenes.reading import require_bytes
from retri3d.scenes.splats.gaussians import COEFFICIENTS, MAX_COEFFICIENTS, no_harmonics

MAX_HEADER_BYTES = 1 << 20
BYTE_ORDERS: dict[str, Literal["=", "<", ">"]] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
OLD_TYPE_NAMES = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "float": "float32",
    "double": "float64",
}


@dataclass
class Element:
    count: int
    properties: dict[str, str] = field(default_factory=dict)
    """Each name's NumPy type, or "list"."""


class PlyFile:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.encoding = ""
        self.comments: list[str] = []
        self.elements: dict[str, Element] = {}
        if stream.readline(16).strip() != b"ply":
            raise SceneError("not a PLY file: it does not start with 'ply'")
        while (line := stream.readline(MAX_HEADER_BYTES)).strip() != b"end_header":
            if not line or stream.tell() > MAX_HEADER_BYTES:
                raise SceneError("its PLY header never ends; the file is truncated or damaged")
            self._parse(line.decode(errors="replace").split())
        if self.encoding not in BYTE_ORDERS:
            raise SceneError(f"unknown PLY format {self.encoding!r}")
        self._start = stream.tell()
        self._size = stream.seek(0, io.SEEK_END) - self._start

    def _parse(self, words: list[str]) -> None:
        match words:
            case ["format", encoding, _]:
                self.encoding = encoding
            case ["comment" | "obj_info", *comment]:
                self.comments.append(" ".join(comment))
            case ["element", name, count] if count.isdecimal():
                self.elements[name] = Element(int(count))
            case ["property", kind, *_, name] if self.elements:
                kind = OLD_TYPE_NAMES.get(kind, kind)
                if kind != "list" and kind not in OLD_TYPE_NAMES.values():
                    raise SceneError(f"its property {name!r} has the unknown type {kind!r}")
                next(reversed(self.elements.values())).properties[name] = kind
            case [_, *_]:
                raise SceneError(f"cannot read the header line {' '.join(words)[:80]!r}")

    def _row(self, name: str) -> np.dtype:
        properties = self.elements[name].properties
        if "list" in properties.values():
            raise SceneError(f"its element {name!r} holds lists, which splat files do not")
        return np.dtype(list(properties.items())).newbyteorder(BYTE_ORDERS[self.encoding])

    def rows(self, name: str) -> Callable[[slice], np.ndarray]:
        """Reads ranges of an element's rows, from any thread. The file's size is checked now, before they are read."""
        count, row = self.elements[name].count, self._row(name)
        earlier = list(self.elements)[: list(self.elements).index(name)]
        if self.encoding == "ascii":
            require_bytes(count, count * 2 * len(self.elements[name].properties) - 1, self._size)
            return self._text_rows(row, sum(self.elements[other].count for other in earlier), count).__getitem__
        offset = sum(self.elements[other].count * self._row(other).itemsize for other in earlier)
        require_bytes(count, count * row.itemsize, self._size - offset)

        def read(rows: slice) -> np.ndarray:
            size = (rows.stop - rows.start) * row.itemsize
            data = np.fromfile(
                self._stream.name, np.uint8, size, offset=self._start + offset + rows.start * row.itemsize
            )
            require_bytes(count, size, len(data))
            return data.view(row)

        return read

    def _text_rows(self, row: np.dtype, skipped: int, count: int) -> np.ndarray:
        self._stream.seek(self._start)
        lines = islice((line for line in self._stream if line.strip()), skipped, skipped + count)
        rows = (
            np.loadtxt(chain([first], lines), dtype=row, ndmin=1) if (first := next(lines, None)) else np.empty(0, row)
        )
        if len(rows) < count:
            raise SceneError(
                f"truncated: it declares {count:,} rows and holds {len(rows):,}; copy or download it again"
            )
        return rows


def take(rows: np.ndarray, names: Sequence[str], dtype: type = np.float32) -> np.ndarray:
    """The named properties as the columns of one array."""
    return np.array([rows[name] for name in names], dtype).T


def higher_harmonics(rows: np.ndarray) -> np.ndarray:
    """The `f_rest` properties, which are stored channel by channel, as [n, k, 3]."""
    count = sum(name.startswith("f_rest_") for name in rows.dtype.names or ())
    if count / 3 not in COEFFICIENTS:
        raise SceneError(f"has {count} f_rest properties, which fit no degree of harmonics")
    if not count:
        return no_harmonics(len(rows))
    from numpy.lib.recfunctions import structured_to_unstructured

    values = structured_to_unstructured(rows[[f"f_rest_{index}" for index in range(count)]])
    return values.reshape(len(rows), 3, -1)[:, :, :MAX_COEFFICIENTS].transpose(0, 2, 1)
