"""Fitting the detector to the faults that training has seen."""

from collections.abc import Sequence

import numpy as np

from monitor.stages import charts, features
from monitor.stages.pipeline import Stages
from monitor.verdict import FIRST_FAULT
from trainers.diagnosis.examples import Example

_FAINT = 0.9  # a fault that the charts flag less often than this
_FOCUS = 1.7
_FOCUSED_FEATURES = 2
_LEAST_PATIENCE = 5
_FAINT_POWER = 0.8
_FAINT_PATIENCE = 60


def with_stuck_valves(stages: Stages, examples: list[Example], faults: Sequence[str]) -> Stages:
    """A freeze that one fault alone shows is named after it."""
    stuck_fault = stages.quality.stuck_fault.copy()
    for tag in {example.stuck_tag for example in examples if example.stuck_tag is not None}:
        named = {example.fault for example in examples if example.stuck_tag == tag}
        if len(named) == 1:
            stuck_fault[tag] = FIRST_FAULT + faults.index(named.pop())
    return stages._replace(quality=stages.quality._replace(stuck_fault=stuck_fault))


def is_stuck_valve(stages: Stages, example: Example, faults: Sequence[str]) -> bool:
    code = FIRST_FAULT + faults.index(example.fault)
    return example.stuck_tag is not None and stages.quality.stuck_fault[example.stuck_tag] == code


def with_focus(stages: Stages, examples: list[Example]) -> Stages:
    """Tighten the few limits that a faint fault comes nearest to.

    The limits are wide because there are hundreds of them. A few can be tight at little cost.
    """
    tightness = stages.charts.tightness.copy()
    for fault in dict.fromkeys(example.fault for example in examples):
        blocks = [features.of_block(e.channels, e.trust)[0] for e in examples if e.fault == fault]
        levels = np.concatenate([charts.of_block(stages.charts, block).max(axis=1) for block in blocks])
        if np.mean(levels > 1) < _FAINT and np.median(levels) < 4:
            shares = np.median(np.vstack([block[len(block) // 3 :] for block in blocks]), axis=0)
            shares[: features.LONG_MEAN + 1] = np.abs(shares[: features.LONG_MEAN + 1])
            shares = (shares * stages.charts.tightness).ravel()
            nearest = np.argsort(-shares)[:_FOCUSED_FEATURES]
            nearest = nearest[shares[nearest] > 0.8 / _FOCUS]
            tightness.flat[nearest] = _FOCUS * stages.charts.tightness.flat[nearest]
    return stages._replace(charts=stages.charts._replace(tightness=tightness))


def with_patience(stages: Stages, examples: list[Example], faults: Sequence[str]) -> Stages:
    """A fault is over once it has been quiet for longer than it ever was in training."""
    patience, longest = stages.patience.copy(), dict[str, float]()
    for example in examples:
        block, quiet = features.of_block(example.channels, example.trust)
        if np.median(block[:, features.SLOW_POWER].max(axis=1)) < _FAINT_POWER:
            quiet[0] = _FAINT_PATIENCE  # it always seems nearly over, and leaves little to forget
        longest[example.fault] = max(longest.get(example.fault, 0), float(quiet.max()))
    for fault, quiet_for in longest.items():
        patience[FIRST_FAULT + faults.index(fault)] = _LEAST_PATIENCE + int(quiet_for)
    return stages._replace(patience=patience)
