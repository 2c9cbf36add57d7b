"""Noticing that a model has aged: normal running scores higher than it used to."""

import math
import runpy
from functools import cache
from importlib import import_module, resources
from typing import Any

from msgspec import Struct

BLOCK = 120
"""Normal samples in one mean. Scores are autocorrelated, and means of this many are nearly not."""
REFERENCE, RECENT = 10, 60
"""The first and the latest means are kept. They are all the state, so a restart changes nothing."""
LEAST_RISE = 0.04
"""Page-Hinkley's δ, on the logarithm of the mean score, unless the means' own noise is larger."""
PATIENCE = 10
"""Its λ, as a multiple of δ."""
_APART = 3  # noise is measured between means this far apart, since neighbours are alike


class Drift(Struct):
    total: float = 0.0
    count: int = 0
    means: list[float] = []

    def update(self, score: float) -> bool:
        """Take the score of a normal sample, and say whether it reveals drift."""
        self.total += score
        self.count += 1
        if self.count < BLOCK:
            return False
        self.means.append(math.log(max(self.total / BLOCK, 1e-6)))
        self.total, self.count = 0.0, 0
        del self.means[REFERENCE:-RECENT]
        return len(self.means) > REFERENCE and _has_risen(self.means)


@cache
def _page_hinkley() -> Any:
    """Load river's detector alone: all of `river.drift` would take 70 MB, and stall samples for a second."""
    source = resources.files("river") / "drift" / "page_hinkley.py"
    return (
        runpy.run_path(str(source))["PageHinkley"]
        if source.is_file()
        else import_module("river.drift").PageHinkley
    )


def _has_risen(means: list[float]) -> bool:
    steps = [abs(later - earlier) for earlier, later in zip(means, means[_APART:], strict=False)]
    slack = max(
        LEAST_RISE, sum(steps) / len(steps)
    )  # 1.13 standard deviations, which a slow rise hardly moves
    detector = _page_hinkley()(
        min_instances=REFERENCE, delta=slack, threshold=PATIENCE * slack, alpha=1.0, mode="up"
    )
    for mean in means:
        detector.update(mean)
        if detector.drift_detected:
            return True
    return False
