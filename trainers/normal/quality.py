"""Each tag's scale, and how often it normally repeats."""

import numpy as np

from monitor.stages.jit import F64
from monitor.stages.quality import Quality
from trainers.history import Mask

_WILD = 9.0  # robust standard deviations
_RESTLESS = 0.05  # the share of repeats below which a tag counts as never standing still
_MOST_BAD = 0.3  # share of the tags
_CHANCE = 5  # repeats in a row that rounding can give
_NEVER = 1 << 30

MOST_OUTLIERS = 0.025
"""Beyond this share, they are how the plant runs."""


def wild_readings(values: F64) -> Mask:
    """The few readings that lie far outside their tag's range."""
    low, middle, high = np.nanquantile(values, [0.05, 0.5, 0.95], axis=0)
    wild = (np.abs(values - middle) > _WILD * (high - low) / 3.29) & (high > low)
    return wild & (wild.mean(axis=0) <= MOST_OUTLIERS)


def fit_quality(values: F64, fallback_scale: F64) -> Quality:
    """`values` are normal samples. `fallback_scale` serves a tag that is constant in them."""
    tags = values.shape[1]
    constant = np.nanmax(values, axis=0) == np.nanmin(values, axis=0)
    frozen_after, restless = np.full(tags, _NEVER, np.int32), np.zeros(tags, np.uint8)
    for tag in np.flatnonzero(~constant):
        readings = values[np.isfinite(values[:, tag]), tag]
        repeats = np.diff(np.flatnonzero(np.diff(readings, prepend=np.nan, append=np.nan) != 0)) - 1
        restless[tag] = np.mean(repeats > 0) < _RESTLESS and np.mean(repeats) < 1
        longest = np.sort(repeats)[-2:]
        # One freeze of a tag that otherwise always moves was a mishap, not its habit.
        frozen_after[tag] = 2 * longest[0 if restless[tag] and longest[0] <= _CHANCE else -1] + 3
    return Quality(
        centre=np.nanmean(values, axis=0),
        scale=np.where(constant, fallback_scale, np.nanstd(values, axis=0, ddof=1)),
        frozen_after=frozen_after,
        restless=restless,
        stuck_fault=np.zeros(tags, np.int32),
        most_bad=int(_MOST_BAD * tags + 0.5) if tags > 2 else 0,
    )
