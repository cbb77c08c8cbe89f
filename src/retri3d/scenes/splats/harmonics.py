"""The real spherical harmonics of degrees 1 to 3, in 3DGS's order and signs."""

from typing import Any


def basis(x: Any, y: Any, z: Any) -> tuple[Any, ...]:
    """At a unit direction. Plain arithmetic, so that it takes arrays and compiles for the rasteriser."""
    xx, yy, zz = x * x, y * y, z * z
    return (
        -0.48860251 * y,
        0.48860251 * z,
        -0.48860251 * x,
        1.09254843 * x * y,
        -1.09254843 * y * z,
        0.31539157 * (3 * zz - 1),
        -1.09254843 * x * z,
        0.54627422 * (xx - yy),
        -0.59004359 * y * (3 * xx - yy),
        2.89061144 * x * y * z,
        -0.45704580 * y * (5 * zz - 1),
        0.37317633 * z * (5 * zz - 3),
        -0.45704580 * x * (5 * zz - 1),
        1.44530572 * z * (xx - yy),
        -0.59004359 * x * (xx - 3 * yy),
    )
