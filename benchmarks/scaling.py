"""Lookups in large libraries, beside the paper's index and the text encoder.

One library of derived scenes grows through the sizes, and is kept in OUT.
It needs Linux, and 10 GB each of memory and disk.
"""

import json
import statistics
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import faiss
import numpy as np

import retri3d
from retri3d.library.index import Index
from retri3d.library.queries import Term, text_terms
from retri3d.library.searching import RecentScenes, Search
from retri3d.vision.vocabulary import load_vocabulary

from derived import Derived
from measuring import parser, query_texts, timed

AGREEMENT = 0.98
SHARES = (0.004, 0.016, 0.032, 0.064, 0.128)
PAPER_SCENES, PAPER_VECTORS, PAPER_WIDTH, PAPER_LISTS = 280, 10_050, 512, 1024
FRESH = """
import re, sys, retri3d
retri3d.Library(sys.argv[1]).search("a chair")
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def look_up(library: retri3d.Library, asked: list[list[Term]], share: float | None) -> tuple[np.ndarray, float]:
    """The first of five scenes for each query, and the median milliseconds, once the index is open."""
    index, recent, vocabulary = Index(library.store), RecentScenes(), load_vocabulary(library.model())

    def first(terms: list[Term]) -> int:
        with library.store.reading() as tables:
            search = Search(tables, recent, vocabulary, terms)
            return search.best(*index.candidates(tables, search.vectors, None, share), 5)[0].scene - 1

    first(asked[-1])
    found, seconds = zip(*(timed(lambda: first(terms)) for terms in asked), strict=True)
    return np.array(found), 1000 * statistics.median(seconds)


def papers_index(derived: Derived, queries: np.ndarray) -> str:
    """IVF1024,Flat over the same scenes, filled up with noisy copies of their vectors, in the 512 main dimensions."""
    rng, sample = np.random.default_rng(0), np.concatenate([regions.vectors() for regions in derived.regions])[::4]
    axes = np.linalg.eigh(sample.T @ sample)[1][:, -PAPER_WIDTH:].astype(np.float32)
    noise = rng.standard_normal((2 * PAPER_VECTORS, PAPER_WIDTH), np.float32) * 0.3 * (sample @ axes).std(axis=0)

    def vectors(number: int) -> np.ndarray:
        (real, views, shift), rng = derived.recipe(number), np.random.default_rng(number)
        own = derived.regions[real].only(np.isin(derived.regions[real].views, views)).times(axes) + shift @ axes
        return own[rng.integers(len(own), size=PAPER_VECTORS)] + noise[rng.integers(PAPER_VECTORS) :][:PAPER_VECTORS]

    index = faiss.index_factory(PAPER_WIDTH, f"IVF{PAPER_LISTS},Flat", faiss.METRIC_INNER_PRODUCT)
    queries = queries @ axes
    index.train(np.concatenate([vectors(number)[:150].copy() for number in range(PAPER_SCENES)]))
    exact = []
    for number in range(PAPER_SCENES):
        index.add(own := vectors(number))
        exact.append((own @ queries.T).max(axis=0))
    for index.nprobe in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024):
        found, seconds = zip(*(timed(lambda: index.search(query[None], 5)[1][0, 0]) for query in queries), strict=True)
        if (agreement := np.mean(np.array(found) // PAPER_VECTORS == np.argmax(exact, axis=0))) >= AGREEMENT:
            break
    return f"the paper's index: {index.nprobe} probes, {agreement:.1%}, {1000 * statistics.median(seconds):.1f} ms"


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("real", type=retri3d.Library, help="a library of the data's scenes")
    arguments.add_argument("out", type=Path)
    arguments.add_argument("--sizes", type=json.loads, default=[100, PAPER_SCENES, 1000, 10_000])
    given = arguments.parse_args()
    texts = query_texts(given.data)
    embedded, seconds = zip(*(timed(lambda: text_terms(given.real.model(), [text])) for text in texts), strict=True)
    print(f"the text encoder: {1000 * statistics.median(seconds):.0f} ms; {len(texts)} queries")
    singles, library = list(embedded), retri3d.Library(given.out)
    pairs = [one + other for one, other in pairwise(singles[:51])]
    derived, queries = Derived(given.real), np.array([term.vector for (term,) in singles])
    for size in given.sizes:
        derived.grow(library, size)
        _, building = timed(lambda: library.add(()))
        exact = derived.exact(size, queries)
        files = [library.store.path], list(given.out.glob("index/*"))
        store, index = (sum(path.stat().st_size for path in paths) / 1e6 for paths in files)
        fresh, seconds = timed(lambda: int(subprocess.check_output([sys.executable, "-c", FRESH, given.out])))
        print(f"\n{size} scenes: store {store:.0f} MB, index {index:.0f} MB, grown in {building:.0f} s;", end=" ")
        print(f"a fresh process searches in {seconds:.1f} s and {fresh / 1024:.0f} MB")
        for share in (None, *SHARES):
            found, milliseconds = look_up(library, singles, share)
            agreement = np.mean(found == exact.argmax(axis=0))
            print(
                f"{f'{share:.1%} of the lists' if share else 'default'}: {agreement:.1%}, {milliseconds:.1f} ms",
                flush=True,
            )
            if share and agreement >= AGREEMENT:
                break
        found, milliseconds = look_up(library, pairs, None)
        print(
            f"two texts: {np.mean(found == (exact[:, :50] + exact[:, 1:51]).argmax(axis=0)):.1%}, {milliseconds:.1f} ms"
        )
        if size == PAPER_SCENES:
            print(papers_index(derived, queries), flush=True)
