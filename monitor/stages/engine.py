"""One mode's stages bound to one stream's state, as a single object that compiled code takes by pointer.

Passing the same arrays as arguments would cost more for each sample than all the mathematics.
"""

from typing import Any

from numba import types
from numba.experimental import structref
from numba.extending import intrinsic

from monitor.stages import explanation, pipeline
from monitor.stages.jit import F64, U8, entry, step


@structref.register
class _EngineType(types.StructRef):
    pass


class Engine(structref.StructRefProxy):
    pass


structref.define_proxy(Engine, _EngineType, ["parts"])
_intrinsic: Any = intrinsic  # its own annotations do not fit its use as a decorator


@entry
def bind(stages: Any, delays: Any, state: Any, work: Any, mode: int, cadence: float) -> Engine:
    return Engine((stages, delays, state, work, mode, cadence))


@_intrinsic
def _borrow_parts(_: Any, engine: Any) -> Any:
    """`engine.parts` for a step. An entry would count a reference to each array, at every call."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        fields = structref._Utils(context.subtarget(enable_nrt=True), builder, engine)
        return fields.get_data_struct(arguments[0]).parts

    return engine.field_dict["parts"](engine), generate


@step
def _loop(engine: Any, values: F64, times: F64, records: Any, flags: U8) -> None:
    stages, delays, state, work, mode, cadence = _borrow_parts(engine)
    for row in range(len(values)):
        pipeline.advance(
            stages, delays, state, work, mode, cadence, values[row], times[row], records[row], flags[row]
        )


@entry
def run(engine: Any, values: F64, times: F64, records: Any, flags: U8) -> None:
    """Judge a block of samples. A block of one is the live case."""
    _loop(engine, values, times, records, flags)


@entry
def expected(engine: Any, out: F64) -> None:
    stages, _, state, _, _, _ = engine.parts
    for tag in range(len(out)):
        out[tag] = explanation.expected_reading(stages.quality, stages.residuals, state.window, tag)
