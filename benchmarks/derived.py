"""Large libraries from a small one: each scene is some of a real scene's views, with all of its vectors shifted along
the difference of two real views."""

from dataclasses import replace

import numpy as np

import retri3d
from retri3d.analysis.result import Analysis, Facts
from retri3d.library.ranking import VIEW_WEIGHTS
from retri3d.scenes.sources import Source

SHIFT, KEPT_VIEWS = 0.3, 0.7


class Derived:
    def __init__(self, real: retri3d.Library) -> None:
        with real.store.reading() as tables:
            self.model, self.entries = tables.model(), tables.entries()
            self.regions = [tables.regions(entry.id) for entry in self.entries]
            self.views = [[tables.view(entry.id, view) for view in range(entry.views)] for entry in self.entries]
        self.wholes = np.concatenate([regions.vectors(regions.wholes) for regions in self.regions])

    def recipe(self, number: int) -> tuple[int, np.ndarray, np.ndarray]:
        """The real scene, the views that are kept, and the shift."""
        rng, real = np.random.default_rng(number), number % len(self.entries)
        views = np.sort(rng.permutation(count := self.entries[real].views)[: max(round(KEPT_VIEWS * count), 3)])
        return real, views, SHIFT * np.subtract(*rng.choice(self.wholes, 2))

    def exact(self, count: int, queries: np.ndarray) -> np.ndarray:
        """Every scene's score for every query, worked out apart from the library."""
        scores, by_view = [], [np.maximum.reduceat(each.vectors() @ queries.T, each.wholes) for each in self.regions]
        for real, views, shift in map(self.recipe, range(count)):
            best = -np.sort(-by_view[real][views], axis=0)[: len(VIEW_WEIGHTS)]
            scores.append(VIEW_WEIGHTS @ best + queries @ shift)
        return np.array(scores)

    def grow(self, library: retri3d.Library, count: int) -> None:
        with library.store.writing() as tables:
            tables.set_model(*self.model)
            for number in range(len(tables.ids()), count):
                real, views, shift = self.recipe(number)
                entry, regions = self.entries[real], self.regions[real].only(np.isin(self.regions[real].views, views))
                regions = replace(regions, lowest=regions.lowest + shift, views=views.searchsorted(regions.views))
                # Only the cover keeps its picture, to spare the disk.
                kept = [replace(self.views[real][view], picture=b"") for view in views]
                kept[0] = self.views[real][views[0]]
                facts = Facts(entry.format, entry.gaussians, (), entry.up, "given", entry.labels)
                tables.put(digest := f"{number:064x}", entry.settings, Analysis(facts, kept, regions, {}))
                tables.link(Source(f"object:{number:05}", digest, 0, 0), digest)
