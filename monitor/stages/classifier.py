"""Naming a fault: each class's probability, carried from sample to sample through one upset."""

from typing import NamedTuple

import numpy as np

from monitor.stages import bank, lspc, metric, pnn, svm
from monitor.stages.jit import F32, F64, I32, step
from monitor.stages.lspc import Lspc
from monitor.stages.pnn import EMPTY as NO_PNN
from monitor.stages.pnn import Pnn
from monitor.stages.svm import Svm

_LEAST = 3e-3  # no single sample rules a class out


class Classifier(NamedTuple):
    """A metric, followed by a PNN, an SVM or an LSPC, or by a PNN and an LSPC together."""

    faults: I32
    """Each class's fault code. With no classes, every fault is unknown."""
    metric: metric.Metric
    pnn: Pnn = pnn.EMPTY
    svm: Svm = svm.EMPTY
    lspc: Lspc = lspc.EMPTY
    lspc_share: float = 1.0
    """The LSPC's weight against the PNN's."""
    memory: float = 0.0
    """The weight of the earlier samples of an upset."""
    sharpness: float = 1.0
    """Calibrates the probabilities, as their power."""
    decides: bool = False
    """As in the papers, it reads the standardised tags, has a class for normal, and replaces the charts."""
    caution: float = 1.0
    """Where it decides: how many times likelier than normal a fault must be."""
    bank: Pnn = NO_PNN
    """If present, it reads the metric's last dimensions and speaks for normal, the class after the PNN's."""


EMPTY = Classifier(np.zeros(0, np.int32), metric.linear(np.zeros(0, int), np.zeros((0, 0)), np.zeros(0)))


class Scratch(NamedTuple):
    layers: F32
    point: F32
    kernels: F32
    second: F64
    probabilities: F64


def new_scratch(classifier: Classifier) -> Scratch:
    kernels = max(
        pnn.scratch_size(classifier.pnn), svm.scratch_size(classifier.svm), lspc.scratch_size(classifier.lspc)
    )
    kernels = max(kernels, pnn.scratch_size(classifier.bank))
    sizes = metric.scratch_size(classifier.metric), len(classifier.metric.biases), kernels
    layers, point, values = (np.zeros(size, np.float32) for size in sizes)
    return Scratch(layers, point, values, np.zeros(len(classifier.faults)), np.zeros(len(classifier.faults)))


@step
def _softmax(values: F64, sharpness: float) -> None:
    top = -np.inf
    for at in range(len(values)):
        top = max(top, values[at])
    total = 0.0
    for at in range(len(values)):
        gap = sharpness * (values[at] - top)
        values[at] = np.exp(gap) if gap > -20.0 else 0.0
        total += values[at]
    for at in range(len(values)):
        values[at] /= total


@step
def classify(classifier: Classifier, inputs: F32, scratch: Scratch) -> None:
    """Fill `scratch.probabilities` from this sample alone. An LSPC with no answer leaves them all zero."""
    out = scratch.probabilities
    metric.embed(classifier.metric, inputs, scratch.layers, scratch.point)
    if len(classifier.svm.starts):
        svm.probabilities(classifier.svm, scratch.point, scratch.kernels, out)
        return
    if len(classifier.pnn.starts):
        pnn.log_densities(classifier.pnn, scratch.point, scratch.kernels, out)
        if len(classifier.bank.starts):
            variables = scratch.point[len(classifier.pnn.patterns.scales) :]
            likeliest = out[0]
            for at in range(len(out) - 1):
                likeliest = max(likeliest, out[at])
            out[-1] = likeliest - bank.log_odds(classifier.bank, variables, scratch.kernels, scratch.second)
        _softmax(out, 1.0)
    if len(classifier.lspc.coefficients):
        lspc.posteriors(classifier.lspc, scratch.point, scratch.kernels, scratch.second)
        for at in range(len(out)):
            first = out[at] if len(classifier.pnn.starts) else 0.0
            out[at] = first + classifier.lspc_share * (scratch.second[at] - first)


@step
def carry(classifier: Classifier, belief: F64, age: int, probabilities: F64) -> None:
    """Fold this sample's probabilities into the upset's average log probabilities, and replace them by those.

    `age` counts the upset's earlier samples. The last entry of `belief` is the weight gathered so far.
    """
    memory = min(classifier.memory, age / (age + 3.0))  # the first samples say least, and fade fastest
    weight = belief[-1] = memory * belief[-1] + 1.0
    floor = np.log(_LEAST)
    for at in range(len(probabilities)):
        belief[at] = memory * belief[at] + (
            np.log(probabilities[at]) if probabilities[at] > _LEAST else floor
        )
        probabilities[at] = belief[at] / weight
    _softmax(probabilities, classifier.sharpness)
