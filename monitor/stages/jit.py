"""Compiling the stages with numba.

A *step* handles one sample, allocates nothing, and is called only from compiled code. An *entry* is what
Python calls; it is cached on disk.
"""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, runtime
from numpy.typing import NDArray

F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
I32 = NDArray[np.int32]
U8 = NDArray[np.uint8]

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}

_njit: Any = numba.njit  # its own annotations leave out the options used here

_HERE = Path(__file__).parent
_SOURCES = [*sorted(_HERE.glob("*.py")), _HERE.parent / "verdict.py"]
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:10]


def step(function: Function) -> Function:
    """Compile without reference counts, which would cost more than most steps do."""
    compile_ = _njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
    return cast(Function, compile_(function))


def glue(function: Function) -> Function:
    """A step that only calls other steps. It is pasted into its caller, which halves the time to compile."""
    return cast(Function, _njit(inline="always", **_OPTIONS)(function))


class _LeanCache(caching.FunctionCache):
    """Loads compiled code without first importing numba's whole compiler, which takes 0.5 s and 30 MB."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        runtime.rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            compiled = self._load_overload(signature, context)
        if compiled is None and self._py_func.__name__ == "bind":
            logging.getLogger("faultwatch").warning("Compiling the engine. This takes half a minute, once.")
        return compiled


def entry(function: Function) -> Function:
    """Compile and cache. numba misses edits to a callee in another file, so the name carries them."""
    function.__qualname__ += f"_{_DIGEST}"
    compiled = _njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    compiled._cache = _LeanCache(function)
    return cast(Function, compiled)
