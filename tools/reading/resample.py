"""Keeping one sample in each interval."""

from dataclasses import replace

import numpy as np

from trainers.runs import Run


def interval_numbers(run: Run, interval: float) -> np.ndarray:
    """An interval includes its end, so samples that are on the grid are kept as they are."""
    assert run.times is not None
    return np.ceil(np.round(run.times / interval, 6))


def resample(run: Run, interval: float) -> Run:
    """Give each interval every tag's last good reading in it, and the time of its end.

    A mean would hide noise that the model has learned. An empty interval stays a gap, since a held value
    would look like a frozen sensor.
    """
    numbers = interval_numbers(run, interval)
    ends = np.flatnonzero(np.diff(numbers, append=np.inf) != 0)
    starts = np.r_[0, ends[:-1] + 1]
    good_rows = np.where(np.isfinite(run.values), np.arange(len(run))[:, None], -1)
    last_good = np.maximum.reduceat(good_rows, starts)
    values = np.where(last_good >= 0, np.take_along_axis(run.values, last_good, axis=0), np.nan)
    modes = run.modes
    if modes is not None:  # an announcement counts wherever in the interval it came
        announced = np.maximum.reduceat(np.where(modes != "", np.arange(len(run)), -1), starts)
        modes = np.where(announced >= 0, modes[announced], "")
    return replace(run.rows(ends), values=values, times=numbers[ends] * interval, modes=modes)
