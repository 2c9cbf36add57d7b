"""Standardising a sample, and finding the readings that cannot be used."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.stages.jit import F64, I32, U8, entry, step
from monitor.verdict import FROZEN, MISSING

_FURTHEST = 1e6  # standard deviations; keeps every later sum finite


class Quality(NamedTuple):
    centre: F64
    scale: F64
    frozen_after: I32
    """How many repeats of a reading mean that the tag is frozen."""
    restless: U8
    """1 for a tag that rarely repeats, so that even one repeat is not trusted."""
    stuck_fault: I32
    """The code of the fault that a freeze of this tag means, or 0 where it is only bad data."""
    most_bad: int
    """With more bad tags than this, a sample is not judged."""


class Repeats(NamedTuple):
    last: F64
    runs: I32
    in_fault: U8
    """1 where the freeze began during a fault, which makes it evidence."""


class Findings(NamedTuple):
    bad: int
    doubted: int
    """Bad tags, and those whose repeat is not yet a freeze."""
    stuck_tag: int
    """A frozen tag that means a fault, or -1."""
    tripped: bool
    """Most of the plant froze during a fault."""


def new_repeats(tags: int) -> Repeats:
    return Repeats(np.full(tags, np.nan), np.zeros(tags, np.int32), np.zeros(tags, np.uint8))


@step
def standardised(quality: Quality, tag: int, value: float) -> float:
    return min(max((value - quality.centre[tag]) / quality.scale[tag], -_FURTHEST), _FURTHEST)


@step
def check(
    quality: Quality, repeats: Repeats, values: F64, in_fault: bool, blamed: int, z: F64, flags: U8
) -> Findings:
    """Fill `z`, with NaN for what must be estimated, and `flags`. `blamed` is a sensor at fault, or -1."""
    restless = still = still_in_fault = 0
    for tag in range(len(values)):
        if values[tag] == repeats.last[tag]:
            began = repeats.runs[tag] == 0 or repeats.in_fault[tag] > 0
            repeats.in_fault[tag] = began and in_fault and tag != blamed
            repeats.runs[tag] = min(repeats.runs[tag] + 1, 1 << 30)
            still += quality.restless[tag]
            still_in_fault += quality.restless[tag] & repeats.in_fault[tag]
        elif np.isfinite(values[tag]):
            repeats.last[tag], repeats.runs[tag], repeats.in_fault[tag] = values[tag], 0, 0
        restless += quality.restless[tag]

    # Many restless tags never repeat together by chance, so a total freeze shows at once.
    total_freeze = still >= 3 and 2 * still > restless
    bad = doubted = 0
    stuck_tag = -1
    for tag in range(len(values)):
        z[tag] = standardised(quality, tag, values[tag])
        flags[tag] = 0
        if not np.isfinite(values[tag]):
            flags[tag] = MISSING
        elif repeats.runs[tag] == 0 or repeats.in_fault[tag]:
            continue
        elif total_freeze or repeats.runs[tag] >= quality.frozen_after[tag]:
            flags[tag] = FROZEN
            if quality.stuck_fault[tag] and (
                stuck_tag < 0 or quality.stuck_fault[tag] < quality.stuck_fault[stuck_tag]
            ):
                stuck_tag = tag  # trained faults have the lower codes
        elif not quality.restless[tag]:
            continue
        z[tag] = np.nan
        bad += flags[tag] != 0
        doubted += 1
    return Findings(bad, doubted, stuck_tag, total_freeze and 2 * still_in_fault > still)


@entry
def _block(quality: Quality, repeats: Repeats, values: F64, faulty: U8, z: F64, flags: U8, trips: U8) -> None:
    for row in range(len(values)):
        trips[row] = check(quality, repeats, values[row], faulty[row] > 0, -1, z[row], flags[row]).tripped


def of_block(quality: Quality, values: F64, faulty: NDArray[np.bool_]) -> tuple[F64, U8, NDArray[np.bool_]]:
    """Standardised samples, their flags, and which fall in a trip, given which fall in a fault."""
    z, flags = np.empty(values.shape), np.empty(values.shape, np.uint8)
    trips = np.empty(len(values), np.uint8)
    repeats = new_repeats(values.shape[1])
    _block(quality, repeats, np.array(values, order="C"), faulty.astype(np.uint8), z, flags, trips)
    return z, flags, trips > 0
