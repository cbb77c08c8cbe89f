"""A scene format from outside retri3d, which offers RGB alone.

A `.spheres` file has a line for each sphere: x y z radius red green blue.
"""

from pathlib import Path

import numpy as np

from retri3d import Camera, Details, Frame, SceneError, SceneFormat

SUN = np.array([0.36, -0.8, -0.48])


class Spheres:
    details = Details(format="spheres")

    def __init__(self, path: Path) -> None:
        self.rows = np.loadtxt(path, ndmin=2)
        if self.rows.shape[1] != 7:
            raise SceneError("each line must hold seven numbers")
        centres, radii = self.rows[:, :3], self.rows[:, 3:4]
        self.bounds = np.array([(centres - radii).min(axis=0), (centres + radii).max(axis=0)])

    def render(self, camera: Camera, background: tuple[float, float, float] = (0, 0, 0)) -> Frame:
        rays = camera.rays()
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        rgb, nearest = np.full(rays.shape, background, np.float32), np.full(rays.shape[:2], np.inf)
        for row in self.rows:
            centre, radius, color = row[:3] - camera.position, row[3], row[4:]
            along = rays @ centre
            inside = radius**2 - centre @ centre + along**2
            distance = along - np.sqrt(np.abs(inside))
            hit = (inside > 0) & (distance > 0) & (distance < nearest)
            normals = (rays[hit] * distance[hit, None] - centre) / radius
            rgb[hit], nearest[hit] = np.outer(0.65 + 0.35 * normals @ SUN, color), distance[hit]
        return Frame(rgb)


FORMAT = SceneFormat(matches=lambda path: path.suffix == ".spheres", read=Spheres)
