"""The index, which names the few scenes that are worth scoring exactly. It is derived, and may be lost at any time.

Scene ids only rise, so each segment covers a run of them and never changes. New scenes are scored exactly until there
are enough for a segment, and runs of segments are joined as the library grows. Removed scenes are passed over.
"""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from retri3d.analysis.result import Regions
from retri3d.errors import LibraryError
from retri3d.library.store import Store
from retri3d.library.tables import Segment, Transaction
from retri3d.threads import spread

if TYPE_CHECKING:
    from retri3d.library.segments import SegmentFile

FOLDER = "index"
SMALL = 100
"""So many scenes are all scored exactly."""
SIZES = (16, 128, 2048)
"""Of the segments of each level."""
STALE = 0.5
"""A segment is built again when it has lost this share of its scenes."""
SHARE, MOST_SCANNED = 0.16, 2000
"""This share of the lists is scanned, up to the vectors of so many scenes. Texts lie far from every list's centre."""
RIVALS, MOST_RIVALS = 250, 64
"""For so many scenes in the index, one more of the likeliest is scored exactly."""
SEVERAL_TERMS = 2
"""So many times as much is scanned for each of several terms, since the best scene need be among the best for none."""
ABANDONED_SECONDS = 3600


def _sealed_date(checksum: str) -> int:
    """A file's date is set from its checksum. Any later write undoes that, so a sound file need not be read to tell."""
    return 10**9 + 2 * int(checksum[:6], 16)


def _scanned(parts: Sequence[tuple["SegmentFile", float]], query: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return spread(lambda part: part[0].scan(query, part[1]), parts)


class Index:
    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.path.with_name(FOLDER)
        self._open: dict[tuple[str, int, int], SegmentFile | None] = {}

    def _path(self, segment: Segment) -> Path:
        return self._folder / f"{segment.checksum}.faiss"

    def _is_sound(self, segment: Segment, *, thorough: bool = False) -> bool:
        try:
            if not thorough and self._path(segment).stat().st_mtime == _sealed_date(segment.checksum):
                return True
            from retri3d.library.segments import checksum_of

            return checksum_of(self._path(segment)) == segment.checksum
        except OSError:
            return False

    def _file(self, segment: Segment) -> "SegmentFile | None":
        from retri3d.library.segments import SegmentFile

        try:
            key = segment.checksum, (stat := self._path(segment).stat()).st_mtime_ns, stat.st_ino
            if key not in (files := self._open):
                files[key] = SegmentFile(self._path(segment)) if self._is_sound(segment) else None
            return files[key]
        except (OSError, RuntimeError):
            return None

    def candidates(
        self, library: Transaction, queries: np.ndarray, allowed: Sequence[int] | None, share: float | None = None
    ) -> tuple[list[int], Iterator[int]]:
        """The scenes to score in any case, such as those that are not indexed; and the rest, likeliest first."""
        segments = library.segments()
        indexed = sum(segment.scenes for segment in segments)
        if indexed <= SMALL or (allowed is not None and len(allowed) <= SMALL):
            return library.ids() if allowed is None else sorted(allowed), iter(())
        current = {segment.checksum for segment in segments}
        self._open = {key: file for key, file in self._open.copy().items() if key[0] in current}
        usable = [(segment, file) for segment in segments if (file := self._file(segment))]
        edges = [0, *(edge for segment, _ in usable for edge in (segment.first - 1, segment.last + 1)), 2**62]
        unknown = [
            scene for first, last in zip(edges[::2], edges[1::2], strict=True) for scene in library.ids(first, last)
        ]
        share = (share or min(SHARE, MOST_SCANNED / indexed)) * (SEVERAL_TERMS if len(queries) > 1 else 1)
        if allowed is not None:
            unknown, share = sorted(set(unknown) & set(allowed)), share * max(indexed / len(allowed), 1)

        def likeliest() -> Iterator[int]:
            from retri3d.library.shortlist import shortlist

            given = set(unknown)
            for scanned in dict.fromkeys((min(share, 1), 1)) if usable else ():
                # A small segment's lists are coarser.
                parts = [(file, scanned * (indexed / (each.scenes or 1)) ** 0.15) for each, file in usable]
                found = [_scanned(parts, query) for query in queries]
                for scene in shortlist(found, allowed):
                    if scene not in given:
                        given.add(scene)
                        yield scene

        return [*unknown, *islice(likely := likeliest(), min(indexed // RIVALS, MOST_RIVALS))], likely

    def update(self, names: Callable[[], np.ndarray], *, thorough: bool = False) -> list[str]:
        """Build whatever segments are missing, damaged, stale or due, and name their files."""
        built: list[str] = []
        while due := self._due(thorough and not built):
            built += [self._build(*each, names()) for each in due]
        if built or thorough:
            self._tidy()
        return built

    def _tidy(self) -> None:
        """Under the lock, since another process may be putting a file in place."""
        if files := set(self._folder.glob("*.faiss")):
            with suppress(LibraryError), self._store.writing() as library:
                for path in files - {self._path(segment) for segment in library.segments()}:
                    with suppress(OSError):  # Windows keeps a file that is open.
                        if path.name[0] != "." or path.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                            path.unlink()

    def _due(self, thorough: bool) -> list[tuple[int, int, int]]:
        """The first id, the last id and the level of each."""
        with self._store.reading() as library:
            segments, ids = library.segments(), np.array(library.ids(), np.int64)
        if len(ids) <= SMALL:
            return []
        for level in reversed(range(len(SIZES))):
            first = max((segment.last for segment in segments if segment.level >= level), default=0) + 1
            if len(later := ids[ids >= first]) >= SIZES[level]:
                lasts = [first - 1, *later[SIZES[level] - 1 :: SIZES[level]].tolist()]
                return [(before + 1, last, level) for before, last in pairwise(lasts)] + self._unsound(
                    [segment for segment in segments if segment.last < first], ids, thorough
                )
        return self._unsound(segments, ids, thorough)

    def _unsound(self, segments: Sequence[Segment], ids: np.ndarray, thorough: bool) -> list[tuple[int, int, int]]:
        return [
            (segment.first, segment.last, segment.level)
            for segment in segments
            if np.ptp(ids.searchsorted([segment.first, segment.last + 1])) < STALE * segment.scenes
            or not self._is_sound(segment, thorough=thorough)
        ]

    def _build(self, first: int, last: int, level: int, names: np.ndarray) -> str:
        """No lock is held while it works."""
        from retri3d.library.segments import build_segment, checksum_of

        def regions_of(scene: int) -> Regions | None:
            with self._store.reading() as library:
                return library.regions(scene) if library.ids(scene, scene) else None

        with self._store.reading() as library:
            scenes = library.ids(first, last)
        self._folder.mkdir(exist_ok=True)
        draft = self._folder / f".{uuid.uuid4().hex}.faiss"
        try:
            build_segment(scenes or [first], regions_of, names, draft)
            with draft.open("r+b") as stream:
                os.fsync(stream.fileno())
            segment = Segment(first, last, level, len(scenes), checksum_of(draft))
            os.utime(draft, (time.time(), _sealed_date(segment.checksum)))
            with self._store.writing() as library:
                library.set_segment(segment)
                draft.replace(self._path(segment))
        finally:
            draft.unlink(missing_ok=True)
        return self._path(segment).name
