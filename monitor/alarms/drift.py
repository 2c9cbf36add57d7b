"""Noticing that a model has aged: normal running scores higher than it used to."""

import math

from msgspec import Struct

BLOCK = 240
"""Normal samples in one mean. Scores are autocorrelated, and means of this many are nearly not."""
REFERENCE, RECENT = 10, 60
"""The first and the latest means are kept. They are all the state, so a restart changes nothing."""
SLACK, THRESHOLD = 0.1, 1.0
"""Page-Hinkley's δ and λ, on the logarithm of the mean score."""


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


def _has_risen(means: list[float]) -> bool:
    from river.drift import PageHinkley

    detector = PageHinkley(min_instances=REFERENCE, delta=SLACK, threshold=THRESHOLD, alpha=1.0, mode="up")
    for mean in means:
        detector.update(mean)
        if detector.drift_detected:
            return True
    return False
