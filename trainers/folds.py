"""Validation inside training data whose neighbouring samples are nearly copies of each other."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator, check_cv

Rows = NDArray[np.intp]


class RunFolds(BaseCrossValidator):
    """Hold out whole runs, or, for a class that has only one run, contiguous blocks with a gap.

    Rows are taken to be in time order, and `groups` names each row's run. Every fold trains on every class.

    Parameters
    ----------
    n_splits : The number of folds.
    gap : Rows left out of training on each side of a held-out block, and at most a fifth of the block.
    """

    def __init__(self, n_splits: int = 3, *, gap: int = 10) -> None:
        self.n_splits = n_splits
        self.gap = gap

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Rows, Rows]]:
        classes, runs = _codes(y, len(X)), _codes(groups, len(X))
        held = np.zeros((self.n_splits, len(X)), bool)
        barred = held.copy()
        fold_of_run = np.full(runs.max() + 1, -1)
        members = [np.flatnonzero(classes == code) for code in range(classes.max() + 1)]
        for rows in sorted(members, key=lambda rows: len(np.unique(runs[rows]))):
            own = np.unique(runs[rows])
            if len(own) > 1:
                for run in own[fold_of_run[own] < 0]:
                    load = np.bincount(fold_of_run[runs[rows]] + 1, minlength=self.n_splits + 1)[1:]
                    fold_of_run[run] = load.argmin()
            if len(set(fold_of_run[own])) > 1:
                held[fold_of_run[runs[rows]], rows] = True
            elif len(rows) > 1:
                for fold, block in enumerate(
                    np.array_split(np.arange(len(rows)), self.n_splits)[: len(rows)]
                ):
                    gap = min(self.gap, len(block) // 5)
                    held[fold, rows[block]] = True
                    barred[fold, rows[max(block[0] - gap, 0) : block[-1] + gap + 1]] = True
        for test, near in zip(held, barred, strict=True):
            yield np.flatnonzero(~(test | near)), np.flatnonzero(test)


def _codes(names: ArrayLike | None, count: int) -> Rows:
    return np.zeros(count, np.intp) if names is None else np.unique(names, return_inverse=True)[1]


def splits(cv: Any, X: Any, y: Any = None, groups: Any = None) -> list[tuple[Rows, Rows]]:
    """Training and validation rows. `cv` is a number of `RunFolds`, or whatever scikit-learn takes as one."""
    if groups is not None and len(groups) != len(X):
        raise ValueError(f"groups has {len(groups)} entries for {len(X)} samples.")
    splitter = RunFolds(cv) if isinstance(cv, int) else check_cv(cv)
    found = [(train, test) for train, test in splitter.split(X, y, groups) if len(test)]
    if not found:
        raise ValueError("There is nothing to validate on: no class has more than 1 sample.")
    return found


def evenly(rows: Rows, limit: int | None) -> Rows:
    """At most `limit` of the rows, evenly spaced."""
    if limit is None or len(rows) <= limit:
        return rows
    return rows[((np.arange(limit) + 0.5) * len(rows) / limit).astype(np.intp)]


def thin(rows: Rows, y: NDArray[Any], limit: int | None) -> Rows:
    """At most about `limit` of the rows, evenly spaced within each class, and in the classes' proportions."""
    if limit is None or len(rows) <= limit:
        return rows
    members = [rows[y[rows] == label] for label in np.unique(y[rows])]
    return np.sort(np.concatenate([evenly(own, max(limit * len(own) // len(rows), 1)) for own in members]))
