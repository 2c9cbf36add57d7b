"""The classic plant at ten times its usual size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trainers.runs import Run

TIMES = 10


def widened(run: Run, normal: Sequence[Run], seed: int) -> Run:
    """The run beside nine other plants in normal running. Each plays the normal record from another point."""
    rng, record = np.random.default_rng(seed), np.vstack([one.values for one in normal])
    record = np.vstack([record, record[::-1]])
    rows = np.arange(len(run))
    others = [record.take(rows + rng.integers(len(record)), 0, mode="wrap") for _ in range(TIMES - 1)]
    tags = [f"P{plant}_{tag}" for plant in range(TIMES) for tag in run.tags]
    values = np.hstack([run.values, *others])
    values[:, len(run.tags) :] += _noise(rng, record, TIMES - 1, len(run))
    return replace(run, tags=tuple(tags), values=values)


def lengthened(runs: Sequence[Run]) -> list[Run]:
    """Every run ten times, with a little new noise."""
    rng = np.random.default_rng(0)
    return [
        replace(run, values=run.values + _noise(rng, runs[0].values, 1, len(run)))
        for run in runs
        for _ in range(TIMES)
    ]


def _noise(rng: np.random.Generator, normal: np.ndarray, copies: int, rows: int) -> np.ndarray:
    return 0.01 * np.tile(normal.std(axis=0), copies) * rng.normal(size=(rows, copies * normal.shape[1]))
