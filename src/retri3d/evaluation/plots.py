"""A report's figures as pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from retri3d.evaluation.report import Report

SIZE = (5.5, 4)


def write_plots(report: Report, folder: Path) -> None:
    for name, figure in _figures(report):
        figure.savefig(folder / f"{name}.png", dpi=120)


def _figures(report: Report) -> Iterator[tuple[str, Figure]]:
    results = list(report["settings"].values())
    if any("kinds" in result for result in results):
        figure, (by_views, by_time) = _panels(2)
        _precision(by_views, results, lambda result: result["views"], "views a scene")
        _precision(by_time, results, lambda result: sum(result["seconds"].values()), "seconds a scene")
        yield "precision", figure
    if columns := list(dict.fromkeys(column for result in results for column in result.get("coverage", ()))):
        figure, panels = _panels(len(columns))
        for column, axes in zip(columns, panels, strict=True):
            for strategy, own in _by_strategy(results).items():
                axes.plot([one["views"] for one in own], [one["coverage"][column] for one in own], "o-", label=strategy)
            axes.set(xlabel="views a scene", ylabel=column, xscale="log", ylim=(0, 100))
            axes.legend()
        yield "coverage", figure
    if curves := report.get("sparsification"):
        figure, panels = _panels(len(curves))
        for (kind, ways), axes in zip(curves.items(), panels, strict=True):
            for way, curve in ways.items():
                axes.plot(np.arange(len(curve)) / len(curve), curve, label=f"{way}: AUSE {fmean(curve):.2f}")
            axes.set(xlabel="share of pixels removed", ylabel=f"sparsification error, {kind}")
            axes.legend()
        yield "sparsification", figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure((SIZE[0] * count, SIZE[1]), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _by_strategy(results: list[Report]) -> dict[str, list[Report]]:
    grouped = defaultdict(list)
    for result in sorted(results, key=lambda result: (result["strategy"], result["views"])):
        grouped[result["strategy"]].append(result)
    return grouped


def _precision(axes: Axes, results: list[Report], cost: Callable[[Report], float], label: str) -> None:
    for strategy, own in _by_strategy(results).items():
        firsts = [result["kinds"]["all"]["P@1"] for result in own]
        values = np.array([first["value"] for first in firsts])
        intervals = np.array([first["interval"] for first in firsts])
        axes.errorbar(
            list(map(cost, own)),
            values,
            np.abs(intervals.T - values),
            fmt="o-",
            capsize=2,
            elinewidth=0.5,
            label=strategy,
        )
    axes.set(xlabel=label, ylabel="P@1 in %", xscale="log", ylim=(0, 100))
    axes.legend()
