"""`train`, `score` and `study`: from photos to a scene."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

import typer

import retri3d
from retri3d.cli.options import DeviceOption, ForceOption, JsonOption, SceneArgument, SeedOption
from retri3d.cli.output import note, plain, print_json, progress_bar
from retri3d.limits import MAX_TRAINING_SIDE, MIN_PHOTO_SIDE
from retri3d.training.settings import Background, Fusion, Method

app = typer.Typer()
CaptureArgument = Annotated[Path, typer.Argument(metavar="CAPTURE", help="A folder of photos, with or without poses.")]
FramesOption = Annotated[str | None, typer.Option(metavar="0,1,2", help="Only these training photos, counted from 0.")]
HoldoutOption = Annotated[int | None, typer.Option(metavar="N", min=2, help="Leave out every Nth photo, for 'score'.")]
SizeOption = Annotated[
    int | None, typer.Option(metavar="PX", min=MIN_PHOTO_SIDE, max=MAX_TRAINING_SIDE, help="The photos' longer side.")
]
StepsOption = Annotated[int | None, typer.Option(metavar="N", min=1, help="How long to train.")]
EveryOption = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Every Nth test view, or photo. [default: 1; of photos, 8]")
]


def _numbers(text: str | None, option: str) -> tuple[int, ...] | None:
    """Such as 0,1,2 or 0-4."""
    if text is None:
        return None
    ranges = [part.split("-") for part in text.replace(",", " ").split()]
    if not ranges or not all(len(ends) <= 2 and end.isdecimal() and len(end) < 7 for ends in ranges for end in ends):
        raise typer.BadParameter(f"give whole numbers, such as 0,1,2 or 0-4, not {text!r}", param_hint=option)
    return tuple(number for ends in ranges for number in range(min(map(int, ends)), max(map(int, ends)) + 1))


@contextmanager
def _percent_bar() -> Iterator[Callable[[str, float], None]]:
    with progress_bar() as show:
        last = None

        def report(what: str, share: float) -> None:
            nonlocal last
            if last != (last := (what.partition(":")[0], int(share * 20))):
                show(what, min(int(share * 20), 19), 20, None)

        yield report


@app.command()
def train(
    capture: CaptureArgument,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="A .ply or .spz (a NeRF: .safetensors), or a folder.")
    ],
    method: Annotated[Method, typer.Option(help="Gaussians, or one of the few-shot study's NeRFs.")] = "splat",
    frames: FramesOption = None,
    holdout: HoldoutOption = None,
    size: SizeOption = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="M", min=0.01, help="Fit the training into this time.")
    ] = None,
    steps: StepsOption = None,
    background: Annotated[Background, typer.Option(help="Behind photos that are partly transparent.")] = "random",
    fusion: Annotated[Fusion, typer.Option(help="How a DINO NeRF joins its source views.")] = "attention",
    backbone_updates: Annotated[int | None, typer.Option(metavar="N", min=1, help="Of LoRA's matrices.")] = None,
    wandb: Annotated[str | None, typer.Option(metavar="PROJECT", help="Send metrics to Weights & Biases.")] = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    force: ForceOption = False,
) -> None:
    """Make a scene from photos.

    After an interruption, the same command goes on from where it was.

    Example: retri3d train photos/ -o kitchen.ply
    """
    chosen = _numbers(frames, "--frames")
    with _percent_bar() as report:
        trained = retri3d.train(
            capture,
            output,
            force=force,
            say=note,
            progress=lambda line: report(f"training: {line.metrics['psnr']:.1f} dB", line.progress),
            method=method,
            frames=chosen,
            holdout=holdout,
            size=size,
            minutes=minutes,
            steps=steps,
            background=background,
            fusion=fusion,
            backbone_updates=backbone_updates,
            wandb=wandb,
            device=device,
            seed=seed,
        )
    note(f"{trained.steps:,} steps in {trained.seconds / 60:.1f} minutes; the log is in {trained.log}")
    print(plain(trained.path))


@app.command()
def score(
    scene: SceneArgument,
    capture: CaptureArgument,
    size: SizeOption = None,
    every: EveryOption = None,
    background: Annotated[
        Literal["white", "black"] | None, typer.Option(help="Behind scene and photos. [default: the scene's own]")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Compare a scene with photos: PSNR, SSIM and LPIPS.

    It takes the capture's test views or, with none, the photos that --holdout left out.

    Example: retri3d score kitchen.ply photos/ --every 8
    """
    with _percent_bar() as report:
        scores = retri3d.score(
            scene,
            capture,
            size=size,
            every=every,
            background=background,
            say=note,
            progress=lambda done, total: report("scoring", done / total),
        )
    if json:
        print_json(asdict(scores))
    else:
        print(f"PSNR {scores.psnr:.2f} dB, SSIM {scores.ssim:.3f}, LPIPS {scores.lpips:.3f}, over {scores.views} views")


@app.command()
def study(
    capture: CaptureArgument,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", file_okay=False, help="For all results.")],
    method: Annotated[list[Method] | None, typer.Option(help="Repeat for several. [default: the four NeRFs]")] = None,
    seeds: Annotated[str, typer.Option(metavar="0,1", help="A run of each method for each.")] = "0",
    frames: FramesOption = None,
    holdout: HoldoutOption = None,
    size: SizeOption = None,
    steps: StepsOption = None,
    every: EveryOption = None,
    paper: Annotated[bool, typer.Option("--paper", help="The paper's full setting, which needs a GPU.")] = False,
    json: JsonOption = False,
) -> None:
    """Repeat the few-shot study: do DINO features help a NeRF?

    By default on frames 0-4 at 64 px. The same command again resumes it; other methods or seeds add to it.

    Example: retri3d study lego/ -o study/
    """
    from retri3d.evaluation.study import METHODS, PAPER, STUDY, Study, table

    given = {"frames": _numbers(frames, "--frames"), "holdout": holdout, "size": size, "steps": steps}
    settings = replace(PAPER if paper else STUDY, **{name: value for name, value in given.items() if value})  # type: ignore[arg-type]
    with _percent_bar() as report:
        rows = Study(capture, output, settings, every).run(method or METHODS, _numbers(seeds, "--seeds") or (), report)
    if json:
        print_json(rows)
    else:
        print(table(rows), end="")
