"""Take one library's scenes into another."""

from collections.abc import Mapping
from dataclasses import fields

from retri3d.analysis.result import Analysis, Facts
from retri3d.library.entry import Entry
from retri3d.library.store import Store
from retri3d.library.tables import Transaction
from retri3d.scenes.sources import Source

SCENES_A_TRANSACTION = 32


def merge(store: Store, other: Store) -> int:
    """Copy in the new scenes, and count them. Where both hold a path, the newer file wins."""
    with other.reading() as theirs:
        model, entries, sources = theirs.model(), theirs.entries(), theirs.sources()
    added = 0
    for first in range(0, len(entries), SCENES_A_TRANSACTION):
        with other.reading() as theirs:
            listed = entries[first : first + SCENES_A_TRANSACTION]
            still_there = theirs.digests([entry.id for entry in listed])
            batch = [(entry, _analysis_of(theirs, entry)) for entry in listed if entry.id in still_there]
        with store.writing() as library:
            library.set_model(*model or ("", ""))
            added += sum(_take_in(library, entry, analysis, sources) for entry, analysis in batch)
    return added


def _analysis_of(library: Transaction, entry: Entry) -> Analysis:
    facts = Facts(**{field.name: getattr(entry, field.name) for field in fields(Facts)})
    views = [library.view(entry.id, number) for number in range(entry.views)]
    return Analysis(facts, views, library.regions(entry.id), {})


def _take_in(library: Transaction, entry: Entry, analysis: Analysis, sources: Mapping[str, Source]) -> bool:
    """Tells whether the scene is new."""
    held = {key: library.entry_at(key) for key in entry.paths}
    keys = [key for key, own in held.items() if not own or own.modified < sources[key].modified]
    if is_new := bool(keys) and not library.entry_of(entry.digest):
        library.put(entry.digest, entry.settings, analysis)
    for key, own in held.items():
        if own and own.digest != entry.digest:
            library.take_words(*((entry.digest, own) if key in keys else (own.digest, entry)))
    for key in keys:
        library.link(sources[key], entry.digest)
    library.take_words(entry.digest, entry)
    return is_new
