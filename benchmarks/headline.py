"""The default beside the paper's setting, in one run; then on turned scenes, and beside the training cameras."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from retri3d import open_scene
from retri3d.atomic import replacing
from retri3d.cli.output import print_table, progress_bar
from retri3d.evaluation.report import tables
from retri3d.evaluation.run import Plan, evaluate
from retri3d.evaluation.sweep import SURVEY, Setting
from retri3d.evaluation.tables import named_scenes
from retri3d.scenes.splats.transform import random_placement
from retri3d.scenes.splats.writing import write_ply
from retri3d.worker import Worker

from measuring import HERE, parser, picture_seconds

PAPER = Setting("scmm", 50)
PARTS = ("paper", "other-queries", "trained", "turned", "mixed")


def show(title: str, plan: Plan, folder: Path) -> dict:
    with progress_bar() as progress:
        report = evaluate(plan, folder, progress)
    print(f"\n# {title}")
    for name, header, rows in tables(report):
        print(f"\n{name}")
        print_table(header, rows)
    for name, result in report["settings"].items():
        print(
            f"\n{name} misses:", "; ".join(answer["query"] for answer in result["answers"] if (answer["rank"] or 0) > 1)
        )
    return report["settings"]


def write_turned(scenes: Iterable[tuple[str, Path]], folder: Path) -> Path:
    for number, (name, path) in enumerate(scenes):
        if not (target := folder / f"{name}.ply").exists():
            with replacing(target) as draft:
                write_ply(
                    draft, open_scene(path).placed(random_placement(np.random.default_rng([1, number]))[0]).gaussians
                )
    return folder


def main(data: Path, folder: Path, parts: list[str]) -> None:
    plan = Plan([data / "scenes"], [SURVEY], data / "queries.tsv")
    if "paper" in parts:
        results = show("The default and the paper's setting", replace(plan, settings=[SURVEY, PAPER]), folder).values()
        ours, theirs = (sum(result["seconds"].values()) for result in results)
        survey, plain = next(iter(results))["seconds"], Worker().call(picture_seconds)[1]
        outside = (ours - survey["encoding"]) / plain
        print(f"\noutside the encoder: {outside:.1f} float32 picture encodings of {plain:.3f} s")
        errors = (sum((answer["rank"] or 0) > 1 for answer in result["answers"]) for result in results)
        print(f"\ntime: {ours / theirs:.3f} of the paper's; errors: {next(errors)} against {next(errors)}")
    if "other-queries" in parts:
        settings = [SURVEY, PAPER] if "paper" in parts else [SURVEY]
        show("Other queries", replace(plan, settings=settings, queries=HERE / "more-queries.tsv"), folder)
    if "trained" in parts:
        cameras = data / "training-cameras"
        only = ",".join(path.stem for path in cameras.glob("*.json"))
        show(
            "Beside the training cameras",
            replace(plan, settings=[SURVEY, Setting("training")], only=only, cameras=cameras),
            folder,
        )
    if "turned" in parts:
        turned = write_turned(named_scenes(plan.paths).items(), folder / "turned/scenes")
        show("Turned, scaled and moved", replace(plan, paths=[turned]), folder / "turned")
    if "mixed" in parts:
        mixed = replace(plan, paths=[data / "scenes", data / "nerfs"])
        show("With the NeRFs", mixed, folder)
        show("Asking for the NeRFs", replace(mixed, queries=HERE / "nerf-queries.tsv"), folder)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "-o", "--output", type=Path, default=Path("retri3d-eval/headline"), help="a run resumes from it"
    )
    arguments.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = arguments.parse_args()
    main(options.data, options.output, options.parts)
