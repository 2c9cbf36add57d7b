"""One mode's stages bound to one stream's state, as a single object that compiled code takes by pointer.

Passing the same arrays as arguments would cost more for each sample than all the mathematics.
"""

from typing import Any

from numba import types
from numba.experimental import structref

from monitor.stages import explanation, pipeline
from monitor.stages.jit import F64, U8, entry, step


@structref.register
class _EngineType(types.StructRef):
    pass


class Engine(structref.StructRefProxy):
    pass


structref.define_proxy(Engine, _EngineType, ["parts"])


@entry
def bind(stages: Any, delays: Any, state: Any, work: Any, mode: int, cadence: float) -> Engine:
    return Engine((stages, delays, state, work, mode, cadence))


@step
def _loop(parts: Any, values: F64, times: F64, records: Any, flags: U8) -> None:
    stages, delays, state, work, mode, cadence = parts
    for row in range(len(values)):
        pipeline.advance(
            stages, delays, state, work, mode, cadence, values[row], times[row], records[row], flags[row]
        )


@entry
def run(engine: Any, values: F64, times: F64, records: Any, flags: U8) -> None:
    """Judge a block of samples. A block of one is the live case."""
    _loop(engine.parts, values, times, records, flags)


@entry
def expected(engine: Any, out: F64) -> None:
    stages, _, state, _, _, _ = engine.parts
    for tag in range(len(out)):
        out[tag] = explanation.expected_reading(stages.quality, stages.residuals, state.window, tag)
