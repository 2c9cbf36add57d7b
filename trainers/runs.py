"""A run: one unbroken record of a unit, as the trainers take it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from monitor.labels import NORMAL
from monitor.tags import match_tags


@dataclass(frozen=True)
class Run:
    name: str
    tags: tuple[str, ...]
    values: NDArray[np.float64]
    """Samples by tags, with NaN for a bad reading."""
    times: NDArray[np.float64] | None = None
    """Seconds since 1970 in UTC."""
    labels: NDArray[np.object_] | None = None
    """Canonical labels (see `monitor.labels`). None means that the whole run is normal."""
    modes: NDArray[np.object_] | None = None
    """The announced operating mode of each sample, or an empty string."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def truth(self) -> NDArray[np.object_]:
        """A label for every sample."""
        return np.full(len(self), NORMAL, dtype=object) if self.labels is None else self.labels

    def rows(self, which: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Run":
        return replace(
            self,
            values=self.values[which],
            times=None if self.times is None else self.times[which],
            labels=None if self.labels is None else self.labels[which],
            modes=None if self.modes is None else self.modes[which],
        )

    def with_tags(self, tags: Sequence[str]) -> "Run":
        """Put the columns in the order of `tags`, matched by name. An absent tag is all NaN."""
        if tuple(tags) == self.tags:
            return self
        values = np.full((len(self), len(tags)), np.nan)
        for column, source in enumerate(match_tags(tags, self.tags)):
            if source is not None:
                values[:, column] = self.values[:, source]
        return replace(self, tags=tuple(tags), values=values)
