"""One unit's way through a model, sample by sample."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from monitor.errors import InputError
from monitor.settings import AlarmDelays
from monitor.stages import pipeline
from monitor.stages.jit import F64
from monitor.tags import match_tags
from monitor.times import Time, to_seconds
from monitor.verdict import RECORD, Verdict, Verdicts

if TYPE_CHECKING:
    from monitor.model import Model


def readings(tags: Sequence[str], sample: Mapping[str, Any]) -> list[float]:
    """Put a sample in the order of `tags`. Anything absent, or not a number, is NaN."""
    values = list(sample.values())
    return [math.nan if at is None else _number(values[at]) for at in match_tags(tags, list(sample))]


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


class Stream:
    """Carries a unit's history. Get one from `Model.stream`, and use it from one thread at a time."""

    def __init__(self, model: "Model", delays: AlarmDelays, snapshot: bytes | None) -> None:
        self.model = model
        self._delays = pipeline.delay_tuple(delays)
        self._state = pipeline.new_state(len(model.tags))
        if snapshot is not None:
            self.restore(snapshot)

    def update(self, sample: Mapping[str, Any], time: Time = None, mode: str | None = None) -> Verdict:
        """Judge the next sample, a map from tags to readings. `mode` announces the operating mode."""
        values = [readings(self.model.tags, sample)]
        return self.update_block(values, [to_seconds(time)], [mode or ""])[0]

    def update_block(
        self, values: ArrayLike, times: ArrayLike | None = None, modes: Sequence[str] | None = None
    ) -> Verdicts:
        """Judge the next samples, given in the order of the model's tags, with times in epoch seconds.

        Any split into blocks gives the same verdicts.
        """
        block = np.ascontiguousarray(values, np.float64)
        stamps = np.full(len(block), np.nan) if times is None else np.ascontiguousarray(times, np.float64)
        if unknown := set(() if modes is None else modes) - {"", *self.model.modes}:
            raise InputError(f"the model has no mode {unknown.pop()!r}")
        verdicts = Verdicts(np.zeros(len(block), RECORD), np.zeros(block.shape, np.uint8), self.model.names)
        stages = next(iter(self.model.modes.values()))
        pipeline.run(stages, self._delays, self._state, block, stamps, verdicts.records, verdicts.flags)
        return verdicts

    def expected(self) -> F64:
        """What normal running would give for each tag at the last sample."""
        return self._state[-len(self.model.tags) :].copy()

    def snapshot(self) -> bytes:
        """All that the stream remembers. It fits only a model with the same id."""
        return self._state.tobytes()

    def restore(self, snapshot: bytes) -> None:
        """Go back to a snapshot."""
        self._state[:] = np.frombuffer(snapshot)

    def carry_alarms(self, alarm_fault: str | None, data_alarm: bool = False) -> None:
        """Start with alarms standing, as after a change of model: they clear only after their delays."""
        self._state[0] = alarm_fault is not None
