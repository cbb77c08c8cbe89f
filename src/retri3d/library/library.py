"""The library: the Python API's front door."""

import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from platformdirs import user_data_path

from retri3d import worker
from retri3d.analysis.options import Strategy
from retri3d.camera import as_direction
from retri3d.errors import InputError, LibraryError
from retri3d.library import arguments, merging, upkeep
from retri3d.library.entry import Entry, Filter
from retri3d.library.hit import Hits
from retri3d.library.index import Index
from retri3d.library.queries import Term, picture_terms, text_terms
from retri3d.library.report import AddReport, Progress
from retri3d.library.store import Store
from retri3d.library.tables import Transaction
from retri3d.limits import MAX_TERMS
from retri3d.scenes.names import PathLike, is_gone, is_under, scene_key
from retri3d.vision.encoder import Model
from retri3d.vision.models import find_model
from retri3d.vision.vocabulary import load_vocabulary

if TYPE_CHECKING:
    from PIL import Image

    from retri3d.extraction.task import Extracted
    from retri3d.library.photos import Photo
    from retri3d.library.searching import RecentScenes, Search
    from retri3d.scenes.scene import Scene

SIMILAR_VIEWS = 6
Texts = str | Sequence[str]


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
        self.store = Store(self.directory)
        self._index = Index(self.store)
        self._model_name = model or os.environ.get("RETRI3D_MODEL")
        self._models: dict[str | None, Model] = {}

    def exists(self) -> bool:
        return self.store.path.exists()

    def add(
        self,
        paths: "PathLike | Scene | Iterable[PathLike | Scene] | Mapping[str, Scene]" = (),
        *,
        strategy: Strategy | None = None,
        views: int | None = None,
        up: Sequence[float] | Literal["auto"] | None = None,
        seed: int | None = None,
        cameras: PathLike | None = None,
        noise: PathLike | None = None,
        redo: bool = False,
        exclude: Texts = (),
        retry: bool = False,
        dry_run: bool = False,
        ray: str | None = None,
        device: str = "auto",
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> AddReport:
        """Analyse the scenes under `paths` that are new, changed, or asked for with other options.

        An option that is left out stays as each scene has it. A scene that fails is listed in the report's `failed`,
        and the rest go on; `retry` takes in all that failed before. Each scene is committed as soon as it is done.

        URLs may stand among the paths. So may objects that follow the `Scene` protocol, or they may be given by name
        in a mapping; their hits have the path `object:NAME`.
        """
        from retri3d.library.adding import Addition, one_by_one
        from retri3d.library.cluster import on_ray
        from retri3d.library.planning import Request

        roots, objects = arguments.sources(paths)
        request = Request(strategy, views, None, seed, arguments.resolved(cameras), arguments.resolved(noise), redo)
        if up is not None:
            request = replace(request, up="auto" if isinstance(up, str) and up == "auto" else as_direction(up))
        with self.store.reading() as library:
            roots += list(library.failures()) if retry else []
            held = library.model()
        if self._model_name and (model := self.model()) and held and held[0] != model.name and not dry_run:
            with self.store.writing() as library:
                library.set_model(model.name, model.fingerprint)
        addition = Addition(
            self.store, request, self.model, partial(on_ray, ray) if ray else one_by_one, device, on_progress
        )
        report = addition.run(roots, objects, arguments.texts(exclude), dry=dry_run)
        if not dry_run:
            self._update_index()
        return report

    def remove(self, paths: PathLike | Iterable[PathLike], *, only_missing: bool = False) -> list[str]:
        """Forget the scenes at or under `paths`, and return their paths. No scene file is touched."""
        return upkeep.forget(self.store, [scene_key(path) for path in arguments.listed(paths)], only_missing)

    def relocate(self, old: PathLike, new: PathLike) -> tuple[list[str], list[str]]:
        """Re-point the scenes under `old` to `new`, unread. Gives their new paths, and those left as they were."""
        return upkeep.relocate(self.store, os.fspath(old), scene_key(arguments.listed(new)[0]))

    def merge(self, others: PathLike | Iterable[PathLike]) -> int:
        """Take in the scenes, tags and notes of other libraries, which are only read. Counts the new scenes."""
        libraries = [Library(directory) for directory in arguments.listed(others)]
        if absent := [library for library in libraries if not library.exists()]:
            raise LibraryError(f"there is no library in {absent[0].directory}")
        added = sum(merging.merge(self.store, library.store) for library in libraries)
        self._update_index()
        return added

    def check(self) -> upkeep.Health:
        """Verify the library's file, mend its index, and tell which scenes are gone or failed."""
        with self.store.reading() as library:
            damage = library.damage()
            scenes = len(library.ids())
            keys = list(library.sources())
            failed = library.failures()
        mended = [] if damage else self._update_index(thorough=True)
        return upkeep.Health(scenes, damage, mended, list(filter(is_gone, keys)), failed)

    def scenes(self, **filters: Any) -> list[Entry]:
        """In the order of their paths. `filters` are the fields of `Filter`."""
        with self.store.reading() as library:
            return library.entries(library.matching(Filter(**filters)))

    def annotate(self, scene: PathLike, *, tag: Texts = (), untag: Texts = (), note: str | None = None) -> Entry:
        """Give a scene your own words. They stay with it when it is moved, changed or analysed again."""
        with self.store.reading() as library:
            entry = _entry_at(library, scene)
        with self.store.writing() as library:
            library.tag(entry.digest, arguments.tags(tag), arguments.texts(untag))
            if note is not None:
                library.set_note(entry.digest, arguments.note(note))
            entry = _entry_at(library, scene)
            arguments.tags(entry.tags)
        return entry

    def pictures(self, scene: PathLike) -> "list[Image.Image]":
        """The views of a scene, the cover first."""
        from PIL import Image

        with self.store.reading() as library:
            entry = _entry_at(library, scene)
            return [Image.open(io.BytesIO(library.view(entry.id, number).picture)) for number in range(entry.views)]

    def search(
        self,
        text: Texts = (),
        k: int = 5,
        *,
        photo: "Photo | None" = None,
        avoid: Texts = (),
        within: PathLike | None = None,
        **filters: Any,
    ) -> Hits:
        """The `k` best scenes, best first, weak ones too.

        Several texts, or texts and a photo, ask for scenes that hold them all; a hit shows the first. Scenes that hold
        a thing to `avoid` drop down. `within` keeps to one scene, and gives a hit for each place in it. `filters` are
        the fields of `Filter`.
        """
        texts, avoided, wanted = arguments.texts(text), arguments.texts(avoid), Filter(**filters)
        if not texts and photo is None:
            raise InputError("a search needs a text or a photo")
        if (count := len(texts + avoided)) > MAX_TERMS:
            raise InputError(f"the search has {count:,} texts; the limit is {MAX_TERMS}")
        arguments.check_count(k)
        with self.store.reading() as library:
            if library.model() is None:
                return Hits()
        model = self.model()
        terms = text_terms(model, texts + avoided)
        asked = terms[: len(texts)]
        if photo is not None:
            from retri3d.library.photos import photo_term

            asked.append(photo_term(model, photo))
        with self.store.reading() as library:
            search = self._search(library, model, asked, terms[len(texts) :])
            if within is not None:
                entry = _entry_at(library, within)
                return search.places(entry.id, entry.digest, k)
            return _preferring(wanted, search.hits(search.best(*self._candidates(search, wanted), k)))

    def similar(self, scene: PathLike, k: int = 5, **filters: Any) -> Hits:
        """The `k` scenes that are most like one that is in the library."""
        arguments.check_count(k)
        with self.store.reading() as library:
            entry, wanted = _entry_at(library, scene), Filter(**filters)
            regions = library.regions(entry.id)
        model = self.model()
        terms = picture_terms(model, regions.vectors(regions.wholes[:SIMILAR_VIEWS]))
        with self.store.reading() as library:
            search = self._search(library, model, terms, [])
            others = [each for each in search.best(*self._candidates(search, wanted), k + 1) if each.scene != entry.id]
            return _preferring(wanted, search.hits(others[:k], need_all=False))

    def extract(
        self,
        scene: PathLike,
        text: str,
        output: PathLike,
        *,
        near: Sequence[float] | None = None,
        upright: bool = False,
        force: bool = False,
    ) -> "Extracted":
        """Write only the Gaussians of the thing that `text` names, as PLY or SPZ. The scene need not be in the library.

        `near` picks one of several such things, by a hit's position. `upright` stands it on the origin.
        """
        from retri3d.extraction.task import Extraction

        key, path, model = scene_key(scene), arguments.splat_output(output, scene, force), self.model()
        with self.store.reading() as library:
            known = None
            if entry := library.entry_at(key):
                cameras = [library.view(entry.id, view).camera for view in range(entry.views)]
                known = entry.digest, entry.up, cameras, library.regions(entry.id)
        (term,) = text_terms(model, [text])
        task = Extraction(os.fspath(scene), text, term.vector, model, path, known, arguments.point(near), upright)
        return worker.call("retri3d.extraction.cutting_out:cut_out", task)

    def model(self) -> Model:
        """The one that the library's vectors are from, or will be."""
        with self.store.reading() as library:
            held = library.model()
        name = self._model_name or (held[0] if held else None)
        model = self._models[name] = self._models.get(name) or find_model(name)
        if held and held[1] != model.fingerprint:
            with self.store.reading() as library:
                library.require_model(model.name, model.fingerprint)
        return model

    def _update_index(self, *, thorough: bool = False) -> list[str]:
        return self._index.update(lambda: load_vocabulary(self.model()).names, thorough=thorough)

    @cached_property
    def _recent(self) -> "RecentScenes":
        from retri3d.library.searching import RecentScenes

        return RecentScenes()

    def _search(self, library: Transaction, model: Model, wanted: list[Term], avoided: list[Term]) -> "Search":
        from retri3d.library.searching import Search

        library.require_model(model.name, model.fingerprint)
        return Search(library, self._recent, load_vocabulary(model), wanted, avoided)

    def _candidates(self, search: "Search", wanted: Filter) -> tuple[list[int], Any]:
        allowed = search.library.matching(wanted) if wanted else None
        if wanted.under is not None and not allowed and not search.library.matching(Filter(wanted.under)):
            raise InputError(f"{scene_key(wanted.under)}: the library has no scene there")
        return self._index.candidates(search.library, search.vectors, allowed)


def _entry_at(library: Transaction, scene: PathLike) -> Entry:
    if entry := library.entry_at(os.fspath(scene)) or library.entry_at(scene_key(scene)):
        return entry
    raise InputError(f"{scene_key(scene)}: not a scene in the library; add it first")


def _preferring(wanted: Filter, hits: Hits) -> Hits:
    """Name each scene by its copy in the folder that was searched."""
    if wanted.under is None:
        return hits
    root = scene_key(wanted.under)
    return Hits(replace(hit, path=next(path for path in hit.paths if is_under(path, root))) for hit in hits)
