"""The library: the Python API's front door."""

import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from PIL import Image
from platformdirs import user_data_path

from retri3d.analysis.options import Strategy
from retri3d.camera import as_direction
from retri3d.errors import InputError, LibraryError
from retri3d.library.adding import Addition, AddReport, Objects, Progress, Request
from retri3d.library.hit import Hit
from retri3d.library.queries import Photo, Term, photo_term, picture_terms, text_terms
from retri3d.library.store import Entry, Store, Transaction
from retri3d.scenes.formats import scene_path
from retri3d.scenes.scene import Scene
from retri3d.vision.encoder import Model
from retri3d.vision.models import find_model
from retri3d.vision.vocabulary import load_vocabulary

if TYPE_CHECKING:
    from retri3d.library.ranking import SceneIndex
    from retri3d.library.searching import Search

PathLike = str | os.PathLike[str]
SIMILAR_VIEWS = 6


class Library:
    """A folder that holds what retri3d knows of some scenes. The scene files themselves are only ever read."""

    def __init__(self, directory: PathLike | None = None, *, model: str | None = None) -> None:
        """`directory` defaults to $RETRI3D_LIBRARY, then to the user's data folder. The first `add` creates it.

        `model` is a hub name or a local folder. A library keeps to the model that it was started with.
        """
        directory = directory or os.environ.get("RETRI3D_LIBRARY") or user_data_path("retri3d") / "library"
        self.directory = Path(directory).expanduser().absolute()
        if self.directory.is_file():
            raise LibraryError(f"{self.directory} is a file; a library is a folder")
        self._store = Store(self.directory)
        self._model_name = model or os.environ.get("RETRI3D_MODEL")
        self._models: dict[str | None, Model] = {}
        self._indexes: dict[tuple[int, str], SceneIndex] = {}

    def exists(self) -> bool:
        return self._store.path.exists()

    def add(
        self,
        paths: PathLike | Scene | Iterable[PathLike | Scene] | Mapping[str, Scene],
        *,
        strategy: Strategy | None = None,
        views: int | None = None,
        up: Sequence[float] | Literal["auto"] | None = None,
        seed: int | None = None,
        cameras: PathLike | None = None,
        noise: PathLike | None = None,
        redo: bool = False,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> AddReport:
        """Analyse the scenes under `paths` that are new, changed, or asked for with other options.

        An option that is left out stays as each scene has it. A scene that fails is listed in the report's `failed`,
        and the rest go on. Each scene is committed as soon as it is done.

        Objects that follow the `Scene` protocol may stand among the paths, or be given by name in a mapping. Their
        hits have the path `object:NAME`.
        """
        roots, objects = _sources(paths)
        request = Request(strategy, views, None, seed, _resolved(cameras), _resolved(noise), redo)
        if up is not None:
            request = replace(request, up="auto" if isinstance(up, str) and up == "auto" else as_direction(up))
        if self._model_name:
            model = self._model()
            with self._store.writing() as library:
                library.set_model(model.name, model.fingerprint)
        return Addition(self._store, request, self._model).run(roots, objects, on_progress)

    def remove(self, paths: PathLike | Iterable[PathLike], *, only_missing: bool = False) -> list[str]:
        """Forget the scenes at or under `paths`, and return their paths. No scene file is touched."""
        roots = [scene_path(path) for path in _listed(paths)]
        with self._store.reading() as library:
            known = list(library.signatures())
        for root in roots:
            if not any(path.is_relative_to(root) for path in known):
                raise InputError(f"{root}: the library has no scene there; nothing was removed")
        chosen = [
            path for path in known if any(map(path.is_relative_to, roots)) and not (only_missing and path.exists())
        ]
        if chosen:
            with self._store.writing() as library:
                for path in chosen:
                    library.unlink(path)
        return [str(path) for path in chosen]

    def scenes(self) -> list[Entry]:
        with self._store.reading() as library:
            return library.entries()

    def pictures(self, scene: PathLike) -> list[Image.Image]:
        """The views of a scene, the cover first."""
        with self._store.reading() as library:
            entry = _entry_at(library, scene)
            return [Image.open(io.BytesIO(library.view(entry.id, number).picture)) for number in range(entry.views)]

    def search(
        self,
        text: str | Sequence[str] = (),
        k: int = 5,
        *,
        photo: Photo | None = None,
        avoid: str | Sequence[str] = (),
        under: PathLike | None = None,
        within: PathLike | None = None,
    ) -> list[Hit]:
        """The `k` best scenes, best first, weak ones too.

        Several texts, or texts and a photo, ask for scenes that hold them all; a hit shows the first. Scenes that hold
        a thing to `avoid` drop down. `under` keeps to one folder. `within` keeps to one scene, and gives a hit for
        each place in it.
        """
        texts, avoided = ([value] if isinstance(value, str) else list(value) for value in (text, avoid))
        if not texts and photo is None:
            raise InputError("a search needs a text or a photo")
        _check_count(k)
        if self._is_empty():
            return []
        model = self._model()
        terms = text_terms(model, texts + avoided)
        wanted = terms[: len(texts)] + ([] if photo is None else [photo_term(model, photo)])
        with self._store.reading() as library:
            search = self._search(library, model, wanted, terms[len(texts) :])
            if within is not None:
                entry = _entry_at(library, within)
                return search.places(entry.id, self._index(library, entry), k)
            return _preferring(under, search.scenes(self._indexes_under(library, under), k))

    def similar(self, scene: PathLike, k: int = 5, *, under: PathLike | None = None) -> list[Hit]:
        """The `k` scenes that are most like one that is in the library."""
        _check_count(k)
        with self._store.reading() as library:
            entry = _entry_at(library, scene)
            regions = library.regions(entry.id)
        model = self._model()
        terms = picture_terms(model, regions.vectors(regions.wholes[:SIMILAR_VIEWS]))
        with self._store.reading() as library:
            others = {id: index for id, index in self._indexes_under(library, under).items() if id != entry.id}
            return _preferring(under, self._search(library, model, terms, []).scenes(others, k, need_all=False))

    def _is_empty(self) -> bool:
        with self._store.reading() as library:
            return library.model() is None

    def _model(self) -> Model:
        with self._store.reading() as library:
            held = library.model()
        name = self._model_name or (held[0] if held else None)
        model = self._models[name] = self._models.get(name) or find_model(name)
        with self._store.reading() as library:
            library.require_model(model.name, model.fingerprint)
        return model

    def _search(self, library: Transaction, model: Model, wanted: list[Term], avoided: list[Term]) -> "Search":
        from retri3d.library.searching import Search

        library.require_model(model.name, model.fingerprint)
        return Search(library, load_vocabulary(model), wanted, avoided)

    def _index(self, library: Transaction, entry: Entry) -> "SceneIndex":
        from retri3d.library.ranking import SceneIndex

        key = entry.id, entry.digest
        index = self._indexes[key] = self._indexes.get(key) or SceneIndex(library.regions(entry.id))
        return index

    def _indexes_under(self, library: Transaction, folder: PathLike | None) -> dict[int, "SceneIndex"]:
        entries = library.entries()
        current = {(entry.id, entry.digest) for entry in entries}
        self._indexes = {key: index for key, index in self._indexes.copy().items() if key in current}
        if folder is not None and not (entries := [entry for entry in entries if _paths_under(folder, entry.paths)]):
            raise InputError(f"{scene_path(folder)}: the library has no scene there")
        return {entry.id: self._index(library, entry) for entry in entries}


def _listed(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if "" in listed:  # It would mean the current folder.
        raise InputError("a path is empty")
    return listed


def _sources(given: object) -> tuple[list[PathLike], Objects]:
    """A scene is told by its `render` alone, since asking for its bounds can be costly."""
    several = isinstance(given, Iterable) and not (isinstance(given, str) or hasattr(given, "render"))
    items: Any = given if several else [given]
    named = list(items.items()) if isinstance(items, Mapping) else [(None, item) for item in items]
    objects = [(name, item) for name, item in named if name is not None or not isinstance(item, str | os.PathLike)]
    for _, item in objects:
        if not (hasattr(item, "render") and (hasattr(type(item), "bounds") or hasattr(item, "bounds"))):
            raise InputError(f"{item!r} is neither a path nor a scene, which needs `render` and `bounds`")
    return _listed([item for _, item in named if isinstance(item, str | os.PathLike)]), objects


def _resolved(path: PathLike | None) -> Path | None:
    if path is not None and not Path(path).expanduser().exists():
        raise InputError(f"{path}: no such file or folder")
    return None if path is None else Path(path).expanduser().resolve()


def _check_count(k: int) -> None:
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}")


def _entry_at(library: Transaction, scene: PathLike) -> Entry:
    path = str(scene_path(scene))
    for entry in library.entries():
        if path in entry.paths:
            return entry
    raise InputError(f"{path}: not a scene in the library; add it first")


def _paths_under(folder: PathLike, paths: Iterable[str]) -> list[str]:
    root = scene_path(folder)
    return [path for path in paths if Path(path).is_relative_to(root)]


def _preferring(folder: PathLike | None, hits: list[Hit]) -> list[Hit]:
    """Name each scene by its copy in the folder that was searched."""
    return hits if folder is None else [replace(hit, path=_paths_under(folder, hit.paths)[0]) for hit in hits]
