"""The map from features to the space in which a classifier measures distances."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.stages.features import soften
from monitor.stages.jit import F32, entry, step

_HUSH = np.float32(8)  # the square of a size below which a feature is mostly noise
_KNEE = np.float32(1 / 4)


class Metric(NamedTuple):
    """A linear map of the selected inputs or, where there is a hidden layer, of its rectified units."""

    selected: NDArray[np.uint32]
    hidden_weights: F32
    """Units by selected inputs."""
    hidden_biases: F32
    weights: F32
    """Dimensions by units, or by selected inputs."""
    biases: F32


def linear(
    selected: NDArray[np.integer], weights: NDArray[np.floating], biases: NDArray[np.floating]
) -> Metric:
    return Metric(
        np.array(selected, np.uint32),
        np.zeros((0, 0), np.float32),
        np.zeros(0, np.float32),
        np.array(weights, np.float32, order="C"),
        np.array(biases, np.float32),
    )


def scratch_size(metric: Metric) -> int:
    return len(metric.selected) + len(metric.hidden_biases)


@step
def squash(inputs: F32) -> None:
    """Hush the noise of the many features that a fault leaves alone, and bring gross ones within range."""
    for at in range(len(inputs)):
        power = inputs[at] * inputs[at]
        inputs[at] = soften(inputs[at] * power / (power + _HUSH), _KNEE)


@step
def _layer(weights: F32, biases: F32, x: F32, floor: np.float32, out: F32) -> None:
    for unit in range(len(biases)):
        total = biases[unit]
        for at in range(len(x)):
            total += weights[unit, at] * x[at]
        out[unit] = max(total, floor)


@step
def embed(metric: Metric, inputs: F32, scratch: F32, out: F32) -> None:
    x = scratch[: len(metric.selected)]
    for at in range(len(x)):
        x[at] = inputs[metric.selected[at]]
    if len(metric.hidden_biases):
        squash(x)
        hidden = scratch[len(x) : len(x) + len(metric.hidden_biases)]
        _layer(metric.hidden_weights, metric.hidden_biases, x, np.float32(0), hidden)
        x = hidden
    _layer(metric.weights, metric.biases, x, np.float32(-np.inf), out)


@entry
def squash_block(inputs: F32) -> None:
    for row in range(len(inputs)):
        squash(inputs[row])
