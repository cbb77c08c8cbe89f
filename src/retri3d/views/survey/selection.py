"""Choose the probes that together show the most."""

from collections.abc import Sequence

import numpy as np

from retri3d.arrays import Float, Float32
from retri3d.views.survey.probes import Probe

WIDE, CLOSE = 0.35, 1.25
"""Powers of the magnification. Near 0, a view is worth what it takes in. Above 1, a closer look at part of a
surface can be worth more than a first look at another part from afar."""
WHOLE, CROPPED = 0.06, 0.6
"""A thing that covers this share of the border is cropped, which costs this share of a wide view's worth."""
OTHER_SIDE = 0.6
"""How much of its worth a landmark keeps when it has been seen only from the side or from behind."""


def shown(probes: Sequence[Probe], power: float) -> Float32[np.ndarray, "probes landmarks"]:
    """How well each probe shows each landmark."""
    return np.array([_appeal(probe, power) * probe.seen * probe.magnification**power for probe in probes])


def _appeal(probe: Probe, power: float) -> float:
    """A wide view of a thing that stands alone should show all of it."""
    cropped = min(probe.cut / WHOLE, 1) * min(2 * (1 - probe.filled), 1) if power == WIDE else 0
    return probe.clean * (1 - CROPPED * cropped)


def most_telling(
    probes: Sequence[Probe], worth: Float[np.ndarray, "landmarks"], count: int, power: float, first: Sequence[int] = ()
) -> list[int]:
    """Greedy maximum coverage: after `first`, each probe is the one that adds most to those before it."""
    values = np.ascontiguousarray((shown(probes, power) * worth.astype(np.float32)).T)
    forwards = np.array([probe.camera.forward for probe in probes], np.float32)
    news = values.copy()
    gains = news.sum(axis=0, dtype=np.float64)
    chosen: list[int] = []
    for turn in range(min(count, len(probes))):
        best = first[turn] if turn < len(first) else int(gains.argmax())
        chosen.append(best)
        alike = 1 - OTHER_SIDE * np.minimum(1 - forwards @ forwards[best], 1)
        covered = np.flatnonzero(values[:, best])
        before = news[covered]
        news[covered] = after = np.maximum(np.minimum(values[covered] - values[covered, best, None] * alike, before), 0)
        gains -= (before - after).sum(axis=0)
        gains[best] = -np.inf
    return chosen
