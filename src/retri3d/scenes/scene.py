"""What retri3d needs of a scene, and the extras that it uses where a scene has them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeGuard

import numpy as np

from retri3d.arrays import Float32, Float64
from retri3d.camera import Camera, Direction, read_cameras

if TYPE_CHECKING:
    from PIL import Image

Color = tuple[float, float, float]
BLACK: Color = (0.0, 0.0, 0.0)
WHITE: Color = (1.0, 1.0, 1.0)
Bounds = Float64[np.ndarray, "2 3"]
"""The low and the high corner of a box."""


@dataclass(frozen=True)
class Frame:
    """One rendering."""

    rgb: Float32[np.ndarray, "h w 3"]
    """In 0..1, over the background."""
    alpha: Float32[np.ndarray, "h w"] | None = None
    depth: Float32[np.ndarray, "h w"] | None = None
    """Along the camera's z, to where half of the light is absorbed (or as much as ever is); 0 where nothing is."""
    blur: Float32[np.ndarray, "h w"] | None = None
    """The typical size of the finest detail that the scene holds at each pixel, in radians as seen from the camera."""

    def picture(self) -> "Image.Image":
        from PIL import Image

        return Image.fromarray((np.clip(self.rgb, 0, 1) * 255 + 0.5).astype(np.uint8))


class Scene(Protocol):
    """Anything that renders RGB. Positions and cameras are in the scene's own frame."""

    @property
    def bounds(self) -> Bounds:
        """Roughly where the content is, leaving out sky and far floaters."""

    def render(self, camera: Camera, background: Color = BLACK) -> Frame: ...


@dataclass(frozen=True)
class Surface:
    """Random points on a scene's content, denser where it holds more detail."""

    points: Float64[np.ndarray, "n 3"]
    normals: Float32[np.ndarray, "n 3"]
    """Of either sign. The length, 0 to 1, says how flat the content is there."""
    colors: Float32[np.ndarray, "n 3"]
    sizes: Float32[np.ndarray, "n"]
    """Of the finest detail at each point, in scene units."""


class Geometric(Scene, Protocol):
    """A scene that also tells where its content is, and whose frames have alpha and depth."""

    def sample_surface(self, count: int, rng: "np.random.Generator") -> Surface: ...

    def probe(self, cameras: Sequence[Camera]) -> list[Frame]:
        """Small frames on black, as cheap as can be: they may be rougher than `render`'s."""


@dataclass(frozen=True)
class Details:
    """What a scene's files say about it. A scene offers them as its `details` attribute."""

    format: str = "custom"
    gaussians: int | None = None
    invalid: int = 0
    """Gaussians that were dropped for values that are not finite or rotations of zero length."""
    up_hint: Direction | None = None
    """What the format or the header claims. Files often claim wrongly."""
    up: Direction | None = None
    """Where the trainer itself sets the scene upright, so that there is nothing to find."""
    cameras: tuple[Camera, ...] = ()
    """Those that it was trained from."""
    warnings: tuple[str, ...] = ()
    background: Color = BLACK
    """What it was trained on. Its views are drawn on that, since it may hold stray matter of that colour."""
    oversampling: int = 1
    """Views are rendered this many times larger than the encoder takes them: for scenes whose pixels come cheap."""
    thread_safe: bool = False
    """Whether several threads may render it at once."""

    def warned(self, warning: str) -> "Details":
        return replace(self, warnings=(*self.warnings, warning))


def is_geometric(scene: Scene) -> TypeGuard[Geometric]:
    return hasattr(scene, "sample_surface") and hasattr(scene, "probe")


def training_cameras(scene: Scene, file: Path | None) -> tuple[Camera, ...]:
    """Those of a file that the user named, or else the scene's own."""
    return read_cameras(file) if file else details_of(scene).cameras


def details_of(scene: Scene) -> Details:
    return getattr(scene, "details", Details())
