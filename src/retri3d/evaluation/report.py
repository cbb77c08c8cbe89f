"""Gather a sweep's figures as plain data, and lay them out as tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from statistics import fmean
from typing import Any

import numpy as np

from retri3d.analysis.options import cameras_file
from retri3d.camera import Camera
from retri3d.evaluation.coverage import coverage
from retri3d.evaluation.retrieval import CUTOFFS, Examination
from retri3d.evaluation.sweep import Setting, Sweep
from retri3d.evaluation.tables import Query
from retri3d.library.queries import text_terms
from retri3d.vision.vocabulary import load_vocabulary

Report = dict[str, Any]
Table = tuple[str, list[str], list[list[object]]]
"""A title, a header and rows."""


def describe(sweep: Sweep) -> Report:
    return {
        "retri3d": version("retri3d"),
        "model": sweep.model.name,
        "seed": sweep.seed,
        "noise": sweep.noise and str(sweep.noise),
        "scenes": {name: str(path) for name, path in sweep.scenes.items()},
    }


def measure(sweep: Sweep, settings: Sequence[Setting], queries: Sequence[Query]) -> dict[str, Report]:
    """The costs of each setting, as means over the scenes, and how it answers the queries."""
    vectors = np.array([term.vector for term in text_terms(sweep.model, [query.text for query in queries])])
    results: dict[str, Report] = {}
    for setting in settings:
        entries = sweep.entries(setting)
        with sweep.store(setting).reading() as library:
            sizes = [library.stored_bytes(entry.id) for entry in entries.values()]
            regions = {name: library.regions(entry.id) for name, entry in entries.items()}
        result: Report = {
            "strategy": setting.strategy,
            "views": fmean(entry.views for entry in entries.values()),
            "seconds": _means([sweep.seconds(setting, name) for name in entries]),
            "bytes": _means(sizes),
            "most_bytes": max(sum(size.values()) for size in sizes),
        }
        results[str(setting)] = result
        if queries:
            examination = Examination(regions, queries, vectors)
            result["kinds"], result["rankings"] = examination.by_kind(), examination.by_ranking()
            result["groups"] = examination.by_group(sweep.seed)
            result["answers"] = examination.answers(load_vocabulary(sweep.model))
    return results


def measure_coverage(sweep: Sweep, settings: Sequence[Setting]) -> dict[str, dict[str, float]]:
    """Each figure is the mean over the scenes that have it."""

    entries = {setting: sweep.entries(setting) for setting in settings}

    def cameras(setting: Setting, name: str) -> list[Camera]:
        entry = entries[setting][name]
        with sweep.store(setting).reading() as library:
            return [library.view(entry.id, number).camera for number in range(entry.views)]

    found = [
        coverage(
            path,
            sweep.cameras and cameras_file(sweep.cameras, path),
            {str(one): cameras(one, name) for one in settings},
        )
        for name, path in sweep.scenes.items()
    ]
    return {name: _means([each[name] for each in found if each], missing=None) for name in map(str, settings)}


def _means(records: Sequence[Mapping[str, float]], missing: float | None = 0) -> dict[str, float]:
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: fmean(value for record in records if (value := record.get(key, missing)) is not None) for key in keys}


def tables(report: Report) -> Iterator[Table]:
    settings = report["settings"]

    def across(title: str, cells: Callable[[Report], Mapping[str, object]]) -> Table:
        rows = {name: cells(result) for name, result in settings.items()}
        header = list(dict.fromkeys(column for row in rows.values() for column in row))
        return (
            title,
            ["setting", *header],
            [[name, *(row.get(column, "-") for column in header)] for name, row in rows.items()],
        )

    def firsts(results: Report) -> dict[str, str]:
        return {f"{name} ({result['queries']})": f"{result['P@1']['value']:.1f}" for name, result in results.items()}

    def has(key: str) -> bool:
        return any(key in result for result in settings.values())

    if has("kinds"):
        yield across("Precision in %, with 95 % intervals", lambda result: _intervals(result["kinds"]["all"]))
        yield across("P@1 by kind of query", lambda result: firsts(result["kinds"]))
        yield across("P@1 by ranking", lambda result: firsts(result["rankings"]))
        yield across("P@1 with several texts a query", lambda result: firsts(result["groups"]))
        yield across("First hits that are confident", lambda result: _confident(result["answers"]))
    if has("coverage"):
        yield across("Coverage", lambda result: {name: f"{value:.1f}" for name, value in result["coverage"].items()})
    if settings:
        yield across(
            "Seconds a scene", lambda result: {"views": f"{result['views']:.1f}"} | _summed(result["seconds"], 1, 2)
        )
        yield across(
            "Kilobytes a scene",
            lambda result: _summed(result["bytes"], 1000, 0) | {"most": round(result["most_bytes"] / 1000)},
        )
    if curves := report.get("sparsification"):
        ways = list(curves["RGB"])
        rows: list[list[object]] = [
            [kind, *(f"{fmean(each[way]):.3f}" for way in ways)] for kind, each in curves.items()
        ]
        yield "AUSE (lower is better)", ["error", *ways], rows


def _intervals(result: Report) -> dict[str, str]:
    return {
        f"P@{k}": "{:.1f} ({:.0f}-{:.0f})".format(result[f"P@{k}"]["value"], *result[f"P@{k}"]["interval"])
        for k in CUTOFFS
    }


def _confident(answers: Sequence[Report]) -> dict[str, str]:
    cases: dict[str, list[bool]] = {"right": [], "wrong": [], "absent": []}
    for answer in answers:
        cases[{1: "right", None: "absent"}.get(answer["rank"], "wrong")].append(answer["confident"])
    return {name: f"{sum(flags)} of {len(flags)}" for name, flags in cases.items()}


def _summed(parts: Mapping[str, float], unit: float, digits: int) -> dict[str, str]:
    return {name: f"{value / unit:.{digits}f}" for name, value in {"total": sum(parts.values()), **parts}.items()}
