"""Recognising the operating mode.

The mode changes only when the plant is *inside* another mode's normal range and outside its own. Being nearer
to another mode is not enough, so a fault is never explained away.
"""

from typing import NamedTuple

import numpy as np

from monitor.stages.jit import F64, I32, entry, step

_INSIDE = 5.0  # mean squared standard deviations from a mode's centre
_CAP = 400.0  # for one tag, so that one wild reading does not choose the mode
_DWELL = 20  # samples inside another mode, where the plant came to it through abnormal ground

CURRENT, WAS_INSIDE, EN_ROUTE, DWELT = range(4)


class Envelopes(NamedTuple):
    """Modes by tags."""

    centres: F64
    scales: F64


def new_position() -> I32:
    return np.array([-1, 0, 0, 0], np.int32)


@step
def _distance(envelopes: Envelopes, mode: int, values: F64, cap: float) -> float:
    total, count = 0.0, 0
    for tag in range(len(values)):
        if np.isfinite(values[tag]):
            total += min(
                ((values[tag] - envelopes.centres[mode, tag]) / envelopes.scales[mode, tag]) ** 2, cap
            )
            count += 1
    return total / count if 2 * count > len(values) else np.nan


@step
def _nearest(envelopes: Envelopes, values: F64, cap: float) -> tuple[int, float]:
    nearest, least = -1, np.inf
    for mode in range(len(envelopes.centres)):
        distance = _distance(envelopes, mode, values, cap)
        if distance < least:
            nearest, least = mode, distance
    return nearest, least


@entry
def recognise(envelopes: Envelopes, position: I32, values: F64, modes: I32) -> None:
    """`modes` holds each sample's announced mode, or -1, and is filled with the mode in use."""
    for row in range(len(values)):
        if modes[row] >= 0 and modes[row] != position[CURRENT]:
            position[CURRENT], position[EN_ROUTE], position[DWELT] = modes[row], 1, 0
        elif position[CURRENT] < 0:
            position[CURRENT] = _nearest(envelopes, values[row], 25.0)[0]
        own = _distance(envelopes, position[CURRENT], values[row], _CAP) if position[CURRENT] >= 0 else np.nan
        if own <= _INSIDE:
            position[WAS_INSIDE], position[EN_ROUTE], position[DWELT] = 1, 0, 0
        elif own > _INSIDE:
            # An announcement holds at least until the plant gets there.
            if modes[row] < 0 and not position[EN_ROUTE]:
                other, distance = _nearest(envelopes, values[row], _CAP)
                position[DWELT] = position[DWELT] + 1 if distance <= _INSIDE else 0
                if position[DWELT] >= (1 if position[WAS_INSIDE] and own > 4 * _INSIDE else _DWELL):
                    position[CURRENT], position[DWELT] = other, 0
            position[WAS_INSIDE] = 0
        modes[row] = max(position[CURRENT], 0)
