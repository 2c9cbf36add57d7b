"""Debouncing verdicts into alarm conditions: a pure state machine on the count of samples."""

from typing import Any, NamedTuple

import numpy as np

from monitor.stages.jit import I32, U8, step
from monitor.verdict import ALARMED, BAD, IS_FAULT, IS_NO_DATA, NO_FAULT

# Samples in a row for which another diagnosis must hold to replace the alarm's. The first rests on least.
_FIRST_RELABEL, _LATER_RELABEL = 3, 8

FAULT, PENDING, RIVAL, RIVAL_RUN, RELABEL, BLIND, WATCHED = range(7)


class Delays(NamedTuple):
    on_delay: int
    off_delay: int
    deadband: float
    data_delay: int


class Condition(NamedTuple):
    counts: I32
    """The standing alarm's fault; samples towards raising or clearing it; a rival diagnosis, its run and
    the run needed; samples until `no_data` is forgiven; and how many tags are bad or alarmed."""
    streaks: I32
    """For each tag: up to `data_delay`, bad samples in a row. Below 0, good samples left until it clears."""


def new_condition(tags: int) -> Condition:
    return Condition(np.zeros(7, np.int32), np.zeros(tags, np.int32))


@step
def follow_process(delays: Delays, counts: I32, record: Any) -> None:
    if record.state == IS_NO_DATA:
        pass  # neither raises nor clears
    elif counts[FAULT] == NO_FAULT:
        counts[PENDING] = counts[PENDING] + 1 if record.state == IS_FAULT else 0
        if counts[PENDING] >= delays.on_delay:
            counts[FAULT], counts[PENDING], counts[RIVAL_RUN] = record.fault, 0, 0
            counts[RELABEL] = _FIRST_RELABEL
    elif record.state == IS_FAULT:
        counts[RIVAL_RUN] = min(counts[RIVAL_RUN] + 1, _LATER_RELABEL) if record.fault == counts[RIVAL] else 1
        counts[PENDING], counts[RIVAL] = 0, record.fault
        if counts[RIVAL_RUN] >= max(counts[RELABEL], _FIRST_RELABEL) and record.fault != counts[FAULT]:
            counts[FAULT], counts[RELABEL] = record.fault, _LATER_RELABEL
    else:
        counts[PENDING] = counts[PENDING] + 1 if record.score < 1.0 - delays.deadband else 0
        if counts[PENDING] >= delays.off_delay:
            counts[FAULT], counts[PENDING] = NO_FAULT, 0
    record.alarm, record.alarm_fault = counts[FAULT] != NO_FAULT, counts[FAULT]


@step
def follow_data(
    delays: Delays, condition: Condition, bad: int, stuck_tag: int, flags: U8, record: Any
) -> None:
    """`stuck_tag` is frozen but already has the process alarm."""
    counts, streaks = condition
    counts[BLIND] = delays.data_delay if record.state == IS_NO_DATA else max(counts[BLIND] - 1, 0)
    alarmed = flagged = 0
    if bad or counts[WATCHED]:
        counts[WATCHED] = 0
        for tag in range(len(flags)):
            if flags[tag] & BAD and tag != stuck_tag:
                lasting = streaks[tag] < 0 or streaks[tag] + 1 >= delays.data_delay
                streaks[tag] = -delays.data_delay if lasting else streaks[tag] + 1
            else:
                streaks[tag] = min(streaks[tag] + 1, 0)
            if streaks[tag] < 0:
                flags[tag] |= ALARMED
                alarmed += 1
            counts[WATCHED] += streaks[tag] != 0
            flagged += flags[tag] != 0
    record.data_alarm, record.flagged = counts[BLIND] > 0 or alarmed > 0, flagged
