"""One evaluation, from the files that a user names to a report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from retri3d import worker
from retri3d.analysis.options import cameras_file, peers_among
from retri3d.errors import InputError
from retri3d.evaluation.report import Report, describe, measure, measure_coverage
from retri3d.evaluation.sweep import Setting, Show, Sweep
from retri3d.evaluation.tables import Names, named_scenes, read_queries, read_ups
from retri3d.vision.models import find_model


@dataclass(frozen=True)
class Plan:
    """The options of `retri3d eval`."""

    paths: Sequence[Path]
    settings: Sequence[Setting]
    queries: Path | None = None
    only: str | None = None
    ups: Path | None = None
    coverage: bool = False
    truth: tuple[str, Path] | None = None
    depth_focal: float | None = None
    cameras: Path | None = None
    noise: Path | None = None
    model: str | None = None
    seed: int = 0


def evaluate(plan: Plan, folder: Path, show: Show = lambda *_: None) -> Report:
    """Every table and name is checked before any scene is analysed."""
    scenes = named_scenes(plan.paths)
    queries = read_queries(plan.queries, scenes) if plan.queries else []
    ups = read_ups(plan.ups, scenes) if plan.ups else {}
    judged = plan.truth and scenes[Names(scenes).one(plan.truth[0], "--truth")]
    if plan.only:
        kept = Names(scenes).several(plan.only, "--only")
        scenes = {name: path for name, path in scenes.items() if name in kept}
        queries = [
            replace(query, scenes=query.scenes & kept) for query in queries if query.scenes & kept or not query.scenes
        ]
        if plan.queries and not any(query.scenes for query in queries):
            raise InputError(f"{plan.queries}: none of the scenes of --only answers a query")
    sweep = Sweep(
        folder, scenes, find_model(plan.model), ups, plan.cameras, plan.noise and plan.noise.resolve(), plan.seed
    )
    sweep.run(plan.settings, show)
    report = describe(sweep) | {"settings": measure(sweep, plan.settings, queries)}
    if plan.coverage:
        for name, figures in measure_coverage(sweep, plan.settings).items():
            report["settings"][name]["coverage"] = figures
    if plan.truth:
        known = {path: plan.cameras and cameras_file(plan.cameras, path) for path in scenes.values() if path != judged}
        others = {
            path: known[path] for path in peers_among([path for path in known if known[path] or not plan.cameras])
        }
        arguments = judged, plan.truth[1], plan.depth_focal, others, sweep.model, sweep.noise, plan.seed
        report["sparsification"] = worker.call("retri3d.evaluation.uncertainty:judge_uncertainty", *arguments)
    return report
