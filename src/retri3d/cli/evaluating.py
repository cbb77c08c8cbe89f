"""`eval` and `explain`."""

import json as jsonlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retri3d.analysis.options import STRATEGIES, Options, Strategy, cameras_file
from retri3d.atomic import require_free
from retri3d.cli.options import (
    CamerasOption,
    ForceOption,
    JsonOption,
    ModelOption,
    NoiseOption,
    SceneArgument,
    ScenesArgument,
    SeedOption,
    UpOption,
    ViewsOption,
    first_free,
    parse_up,
)
from retri3d.cli.output import note, print_json, print_table, progress_bar
from retri3d.limits import MAX_VIEWS

if TYPE_CHECKING:
    from retri3d.evaluation.sweep import Setting

app = typer.Typer()


def _file_option(help: str) -> Any:
    return typer.Option(metavar="FILE", exists=True, dir_okay=False, help=help)


@app.command("eval")
def evaluate(
    paths: ScenesArgument,
    queries: Annotated[
        Path | None, _file_option("A table with the columns 'query', 'scenes' and, if you like, 'kind'.")
    ] = None,
    strategy: Annotated[str, typer.Option(metavar="A,B", help=f"Any of {', '.join(STRATEGIES)}.")] = "survey",
    views: Annotated[
        str, typer.Option(metavar="N,M", help="Numbers of views; 'auto' is as many as the survey takes.")
    ] = "auto",
    only: Annotated[
        str | None, typer.Option(metavar="A,B", help="Keep to these scenes, and the queries that they answer.")
    ] = None,
    ups: Annotated[
        Path | None, _file_option("A table with the columns 'scene' and 'up'. [default: up is found]")
    ] = None,
    coverage: Annotated[
        bool, typer.Option("--coverage", help="Measure how much of each scene the views cover.")
    ] = False,
    truth: Annotated[
        tuple[str, Path] | None,
        typer.Option(metavar="SCENE DIR", help="Measure AUSE against a folder of posed photos."),
    ] = None,
    depth_focal: Annotated[float | None, typer.Option(metavar="PX", min=1, help="Of that folder's depth maps.")] = None,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", file_okay=False, help="For all that it writes.")
    ] = Path("retri3d-eval"),
    cameras: CamerasOption = None,
    noise: NoiseOption = None,
    model: ModelOption = None,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Measure retrieval, coverage and cost, as the paper does.

    Run again with the same folder, it redoes only what is new, and puts its report beside the earlier ones.

    Example: retri3d eval ~/scans --queries queries.csv --strategy survey,scmm --views 5,20
    """
    from retri3d.evaluation.plots import write_plots
    from retri3d.evaluation.report import tables
    from retri3d.evaluation.run import Plan, evaluate

    settings = _settings(strategy, views) if queries or coverage or not truth else []
    plan = Plan(paths, settings, queries, only, ups, coverage, truth, depth_focal, cameras, noise, model, seed)
    with progress_bar() as show:
        report = evaluate(plan, output, show)
    folder = first_free(output, "report")
    folder.mkdir(parents=True)
    (folder / "report.json").write_text(jsonlib.dumps(report, indent=1))
    write_plots(report, folder)
    if json:
        print_json(report)
    for title, header, rows in () if json else tables(report):
        print(f"\n{title}")
        print_table(header, rows)
    note(f"the report and its plots are in {folder}")


def _settings(strategies: str, views: str) -> "list[Setting]":
    from retri3d.evaluation.sweep import Setting

    names, counts = (dict.fromkeys(text.lower().replace(",", " ").split()) for text in (strategies, views))
    if not names or not set(names) <= set(STRATEGIES):
        raise typer.BadParameter(f"choose from {', '.join(STRATEGIES)}, not {strategies!r}", param_hint="--strategy")
    if not counts or not all(
        count == "auto" or (count.isdecimal() and 1 <= int(count) <= MAX_VIEWS) for count in counts
    ):
        raise typer.BadParameter(f"give 'auto' or numbers from 1 to {MAX_VIEWS}, not {views!r}", param_hint="--views")
    return [
        Setting(name, None if count == "auto" else int(count))
        for name in STRATEGIES
        if name in names
        for count in counts
    ]


@app.command()
def explain(
    scene: SceneArgument,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", file_okay=False, help="For the pictures.")
    ] = Path("retri3d-explain"),
    strategy: Annotated[Strategy, typer.Option(help="Whose views to show.")] = "survey",
    views: ViewsOption = None,
    up: UpOption = None,
    cameras: CamerasOption = None,
    noise: NoiseOption = None,
    model: ModelOption = None,
    seed: SeedOption = 0,
    force: ForceOption = False,
) -> None:
    """Draw the views that a scene gets, and why.

    Example: retri3d explain kitchen.ply --strategy scmm -o why
    """
    from retri3d.evaluation.explain import FILES, explain
    from retri3d.scenes.formats import scene_path
    from retri3d.vision.models import find_model

    options = Options(strategy, views, parse_up(up), seed, cameras and cameras_file(cameras, scene_path(scene)), noise)
    for name in FILES:
        require_free(output / name, force)
    explain(Path(scene), find_model(model), options, output)
    for name in FILES:
        note(f"wrote {output / name}")
