"""A scene's files as they were found: enough to tell whether they have changed, and to get at them."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from retri3d.errors import InputError, SceneError
from retri3d.scenes.names import PathLike, base_name, is_url, scene_key


@dataclass(frozen=True)
class Source:
    key: str
    signature: str
    """Quick to take, and different after any write."""
    bytes: int
    modified: float
    downloads: tuple[tuple[str, str], ...] = ()
    """For a remote scene: each file's URL, and its place beside or within the scene."""

    @contextmanager
    def fetched(self) -> Iterator[Path]:
        """Where the scene can be read on this machine. Errors name it by its key."""
        if not self.downloads:
            yield Path(self.key)
            return
        from retri3d.scenes.remote import download

        with tempfile.TemporaryDirectory(prefix="retri3d-", ignore_cleanup_errors=True) as folder:
            path = Path(folder).resolve() / base_name(self.key)
            try:
                download(self, path.parent)
                yield path
            except SceneError as error:
                raise SceneError(str(error).replace(str(path), self.key)) from None


def signature(states: object) -> str:
    return hashlib.sha256(ascii(states).encode()).hexdigest()[:32]


def local_source(scene: Path) -> Source:
    """The change time also catches a copy that kept the old date."""
    from retri3d.scenes.formats import scene_files

    stats = [(file.name, file.stat()) for file in scene_files(scene)]
    states = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
    size, modified = sum(stat.st_size for _, stat in stats), max((stat.st_mtime for _, stat in stats), default=0)
    return Source(str(scene), signature(states), size, modified)


def find_sources(roots: Iterable[PathLike], exclude: Sequence[str] = ()) -> Iterator[tuple[str, Source | SceneError]]:
    """Each scene under some folders and URLs, by its key; or why it cannot be had."""
    from retri3d.scenes.discovery import find_scenes

    roots = list(roots)
    for path in find_scenes([root for root in roots if not is_url(root)], exclude):
        try:
            yield str(path), local_source(path)
        except SceneError as error:
            yield str(path), error
    for url in filter(is_url, roots):
        from retri3d.scenes.remote import remote_sources

        try:
            yield from ((source.key, source) for source in remote_sources(str(url), exclude))
        except SceneError as error:
            yield scene_key(url), error


def source_at(url: str) -> Source:
    from retri3d.scenes.remote import remote_sources

    if source := next((each for each in remote_sources(url) if each.key == scene_key(url)), None):
        return source
    raise InputError(f"{scene_key(url)}: a folder that is not itself a scene")
