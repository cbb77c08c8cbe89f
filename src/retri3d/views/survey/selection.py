"""Choose the probes that together show the most."""

from collections.abc import Sequence

import numpy as np

from retri3d.arrays import Float, Float32
from retri3d.lanes import kernel
from retri3d.views.survey.probes import WIDE, Probe

WHOLE, CROPPED = 0.06, 0.6
"""A thing that covers this share of the border is cropped, which costs this share of a wide view's worth."""
OTHER_SIDE = 0.6
"""How much of its worth a landmark keeps when it has been seen only from the side or from behind."""


def shown(probes: Sequence[Probe], kind: int) -> Float32[np.ndarray, "probes landmarks"]:
    """How well each probe shows each landmark."""
    return np.array([probe.showings[kind] * np.float32(_appeal(probe, kind)) for probe in probes])


def _appeal(probe: Probe, kind: int) -> float:
    """A wide view of a thing that stands alone should show all of it."""
    cropped = min(probe.cut / WHOLE, 1) * min(2 * (1 - probe.filled), 1) if kind == WIDE else 0
    return probe.clean * (1 - CROPPED * cropped)


def most_telling(
    probes: Sequence[Probe], worth: Float[np.ndarray, "landmarks"], count: int, kind: int, first: Sequence[int] = ()
) -> list[int]:
    """Greedy maximum coverage: after `first`, each probe is the one that adds most to those before it."""
    values = shown(probes, kind)
    values *= worth.astype(np.float32)
    forwards = np.array([probe.camera.forward for probe in probes], np.float32)
    alike = 1 - OTHER_SIDE * np.minimum(1 - forwards @ forwards.T, 1)
    return _greedy(values, values.sum(axis=1), alike, np.array(first, np.int64), min(count, len(probes))).tolist()


@kernel
def _greedy(values: np.ndarray, gains: np.ndarray, alike: np.ndarray, first: np.ndarray, count: int) -> np.ndarray:
    """A probe's gain only ever falls, so it is brought up to date only when it seems to be the best."""
    news, known = values.copy(), np.zeros(len(values), np.int64)
    chosen, ones = np.empty(count, np.int64), np.ones(values.shape[1], np.float32)
    for turn in range(count):
        while turn >= len(first) and known[gains.argmax()] < turn:
            probe = gains.argmax()
            own, new = values[probe], news[probe]
            for other in chosen[known[probe] : turn]:
                theirs, share = values[other], alike[other, probe]
                for landmark in range(len(own)):
                    new[landmark] = max(min(own[landmark] - theirs[landmark] * share, new[landmark]), np.float32(0))
            gains[probe], known[probe] = new @ ones, turn
        chosen[turn] = first[turn] if turn < len(first) else gains.argmax()
        gains[chosen[turn]] = -np.inf
    return chosen
