"""Index the same scenes in several ways. Each way is an ordinary library, so a sweep resumes, and can be searched."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from retri3d import worker
from retri3d.analysis.options import Options, Strategy, cameras_file, peers_among
from retri3d.atomic import replacing
from retri3d.camera import Direction
from retri3d.evaluation.tables import Scenes
from retri3d.library.entry import Entry
from retri3d.library.settings import comparable, settings_of
from retri3d.library.store import Store
from retri3d.scenes.formats import scene_files
from retri3d.scenes.identity import digest_of
from retri3d.scenes.sources import local_source
from retri3d.vision.encoder import Model

Show = Callable[[str, int, int, float | None], None]
"""Reports what is being done, how many steps are done, how many there are, and the seconds left."""


@dataclass(frozen=True)
class Setting:
    strategy: Strategy
    views: int | None = None
    """By default, for each scene as many as the survey takes."""

    def __str__(self) -> str:
        return f"{self.strategy}-{self.views or 'auto'}"


SURVEY = Setting("survey")


@dataclass
class Sweep:
    folder: Path
    scenes: Scenes
    model: Model
    ups: Mapping[str, Direction] = field(default_factory=dict)
    """For other scenes, up is found."""
    cameras: Path | None = None
    """A folder of training cameras, which only the `training` strategy is shown."""
    noise: Path | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self._digests = {name: digest_of(scene_files(path)) for name, path in self.scenes.items()}

    def store(self, setting: Setting) -> Store:
        return Store(self.folder / "libraries" / str(setting))

    def entry(self, setting: Setting, name: str) -> Entry | None:
        with self.store(setting).reading() as library:
            library.require_model(self.model.name, self.model.fingerprint)
            return library.entry_of(self._digests[name])

    def entries(self, setting: Setting) -> dict[str, Entry]:
        with self.store(setting).reading() as library:
            held = {entry.digest: entry for entry in library.entries()}
        return {name: held[digest] for name, digest in self._digests.items()}

    def seconds(self, setting: Setting, name: str) -> dict[str, float]:
        return json.loads(self._seconds_path(setting, name).read_bytes())

    def run(self, settings: Sequence[Setting], show: Show = lambda *_: None) -> None:
        """Scene by scene, so that a change in the machine's load bears on every strategy alike."""
        settings = [SURVEY, *settings] if any(setting.views is None for setting in settings) else settings
        ordered = sorted(set(settings), key=lambda one: (one.strategy != "survey", one.strategy, -(one.views or 0)))
        groups = [list(group) for _, group in groupby(ordered, lambda one: one.strategy)]
        for done, name in enumerate(self.scenes):
            show(name, done, len(self.scenes), None)
            for group in groups:
                self._analyse(name, group)

    def _analyse(self, name: str, group: Sequence[Setting]) -> None:
        path, wanted = self.scenes[name], {setting: self._options(setting, name) for setting in group}
        due = {setting: options for setting, options in wanted.items() if not self._is_done(setting, name, options)}
        if not due:
            return
        peers = peers_among(list(self.scenes.values()))
        analyses = worker.call("retri3d.evaluation.reuse:analyse_each", path, self.model, list(due.values()), peers)
        for (setting, options), analysis in zip(due.items(), analyses, strict=True):
            with replacing(self._seconds_path(setting, name)) as draft:
                draft.write_text(json.dumps(analysis.seconds))
            with self.store(setting).writing() as library:
                library.set_model(self.model.name, self.model.fingerprint)
                library.put(self._digests[name], settings_of(options, None), analysis)
                library.link(local_source(path), self._digests[name])

    def _options(self, setting: Setting, name: str) -> Options:
        strategy, views = setting.strategy, setting.views
        if views is None and strategy != "survey" and (surveyed := self.entry(SURVEY, name)):
            views = surveyed.views
        cameras = cameras_file(self.cameras, self.scenes[name]) if self.cameras and strategy == "training" else None
        return Options(strategy, views, self.ups.get(name), self.seed, cameras, self.noise)

    def _is_done(self, setting: Setting, name: str, options: Options) -> bool:
        entry = self.entry(setting, name)
        same = entry is not None and comparable(entry.settings) == comparable(settings_of(options, None))
        return same and self._seconds_path(setting, name).exists()

    def _seconds_path(self, setting: Setting, name: str) -> Path:
        return self.store(setting).path.parent / "seconds" / f"{self._digests[name]}.json"
