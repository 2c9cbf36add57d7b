"""From a path to runs."""

import re
from collections.abc import Callable, Sequence
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from monitor.labels import NORMAL, canonical_label
from tools.reading.options import ReadOptions
from trainers.runs import Run

_TE = (*(f"XMEAS_{n}" for n in range(1, 42)), *(f"XMV_{n}" for n in range(1, 12)))


def read_runs(
    path: str | PathLike[str],
    options: ReadOptions | None = None,
    *,
    tags: Sequence[str] | None = None,
    cadence: float | None = None,
    labels: bool = True,
    notify: Callable[[str], None] = print,
) -> list[Run]:
    """Read a file's runs. `tags` and `cadence` are those of the model that they are for."""
    name = fspath(path)
    if classic := re.fullmatch(r"d(\d\d)(_te)?\.dat", Path(name).name):
        values = np.loadtxt(name)
        values = values if values.shape[1] == len(_TE) else values.T.copy()
        truth = np.full(len(values), canonical_label(classic[1]), dtype=object)
        truth[: 160 if classic[2] else 0] = NORMAL
        run = Run(name, _TE, values, None, truth if labels else None)
    else:
        import pandas as pd

        frame = pd.read_csv(name, dtype={"fault": str, "mode": str}, float_precision="round_trip")
        time, fault, mode = (frame.pop(c) if c in frame else None for c in ("time", "fault", "mode"))
        run = Run(
            name,
            tuple(frame.columns),
            frame.apply(pd.to_numeric, errors="coerce").to_numpy(float),
            None if time is None else pd.to_datetime(time, utc=True).map(pd.Timestamp.timestamp).to_numpy(),
            fault.fillna("0").map(canonical_label).to_numpy(object) if labels and fault is not None else None,
            None if mode is None else mode.fillna("").to_numpy(object),
        )
    return [run.with_tags(tags or run.tags)]
