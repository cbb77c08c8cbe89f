"""Training curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from retri3d.training.run import Report

CURVES = "curves.png"
TITLES = {"psnr": "training", "validation_psnr": "validation"}


def draw_curves(logs: Mapping[str, Sequence[Report]], path: Path) -> None:
    from matplotlib.figure import Figure

    shown = [name for name in TITLES if any(name in report.metrics for log in logs.values() for report in log)] or [
        "psnr"
    ]
    figure = Figure(figsize=(5 * len(shown), 3.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        for label, log in logs.items():
            reports = [report for report in log if name in report.metrics]
            axes.plot([report.step for report in reports], [report.metrics[name] for report in reports], label=label)
        axes.set(xlabel="step", ylabel=f"{TITLES[name]} PSNR (dB)")
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(path, dpi=120)
