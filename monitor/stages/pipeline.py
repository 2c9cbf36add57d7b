"""A sample's way through the stages."""

from typing import Any, NamedTuple

import numpy as np

from monitor.settings import AlarmDelays
from monitor.stages import pca
from monitor.stages.jit import F64, U8, entry


class Stages(NamedTuple):
    centre: F64
    scale: F64
    pca: pca.Pca


def new_state(tags: int) -> F64:
    return np.zeros(8 + 2 * tags)


@entry
def run(s: Stages, d: Any, state: F64, values: F64, times: F64, records: Any, flags: U8) -> None:
    tags = len(s.centre)
    z, residual = np.empty(tags), np.empty(tags)
    for row in range(len(values)):
        out = records[row]
        bad = flagged = stale = 0
        for tag in range(tags):
            ok = np.isfinite(values[row, tag])
            z[tag] = (values[row, tag] - s.centre[tag]) / s.scale[tag] if ok else 0.0
            state[8 + tag] = 0 if ok else state[8 + tag] + 1
            flags[row, tag] = (not ok) + 4 * (state[8 + tag] >= d[3])
            stale += state[8 + tag] >= d[3]
            bad += not ok
            flagged += not ok
        out.t2, out.spe = pca.statistics(s.pca, z, residual)
        out.score = max(out.t2 / s.pca.t2_limit, out.spe / s.pca.spe_limit)
        out.state = 2 if bad > tags // 4 else int(out.score > 1)
        out.fault = int(out.state == 1)
        out.confidence, out.flagged, out.data_alarm = 1.0, flagged, stale > 0 or out.state == 2
        order = np.argsort(-np.abs(residual))
        for k in range(3):
            tag = order[min(k, tags - 1)]
            out.suspects[k] = tag if out.fault and k < tags else -1
            out.observed[k] = values[row, tag]
            out.expected[k] = values[row, tag] - residual[tag] * s.scale[tag]
            out.candidates[k], out.probabilities[k] = out.fault * (k == 0), 1.0
        if out.state == 2:
            out.score = out.t2 = out.spe = np.nan
        else:
            toward = out.score < 1 - d[2] if state[0] else out.state == 1
            state[1] = state[1] + 1 if toward else 0
            if state[1] >= (d[1] if state[0] else d[0]):
                state[0], state[1] = 1 - state[0], 0
        out.alarm = out.alarm_fault = int(state[0])
        for tag in range(tags):
            state[8 + tags + tag] = s.centre[tag] + (z[tag] - residual[tag]) * s.scale[tag]


def delay_tuple(delays: AlarmDelays) -> tuple[float, ...]:
    return (float(delays.on_delay), float(delays.off_delay), delays.deadband, float(delays.data_delay))
