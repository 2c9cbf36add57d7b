"""Recursive feature elimination with an SVM."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, RealNotInt

from trainers.folds import thin
from trainers.labelled import encode
from trainers.selection.machines import CONSTRAINTS, machine
from trainers.selection.selector import Selector


class SVMRFE(Selector):
    """SVM-RFE: fit an SVM, drop the features that add least to its weights, and repeat. Scale features first.

    Parameters
    ----------
    n_features : How many to keep.
    kernel : "linear", "rbf", or "least-squares" for a linear least-squares SVM, which is far quicker.
    step : Features dropped in each round: a number or, below 1, a share of those that remain.
    C, gamma : As in scikit-learn's `SVC`.
    max_samples : The most samples to fit on.

    Attributes
    ----------
    order_ : Every feature's index, most important first. Elimination goes on until one is left.
    ranking_ : Each feature's place in that order, from 1.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = CONSTRAINTS | {
        "n_features": [Interval(Integral, 1, None, closed="left")],
        "step": [Interval(Integral, 1, None, closed="left"), Interval(RealNotInt, 0, 1, closed="neither")],
    }

    def __init__(
        self,
        *,
        n_features: int = 5,
        kernel: str = "linear",
        step: float = 1,
        C: float = 1.0,
        gamma: float | str = "scale",
        max_samples: int | None = None,
    ) -> None:
        self.n_features = n_features
        self.kernel = kernel
        self.step = step
        self.C = C
        self.gamma = gamma
        self.max_samples = max_samples

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        samples, codes = encode(self, X, y, min_classes=2)
        rows = thin(np.arange(len(codes)), codes, self.max_samples)
        svm = machine(self.kernel, self.C, self.gamma, samples[rows], codes[rows])
        order, left = np.arange(samples.shape[1]), samples.shape[1]
        while left > 1:
            order[:left] = order[np.argsort(-svm.importances(order[:left]), kind="stable")]
            dropped = max(int(self.step if self.step >= 1 else self.step * left), 1)
            left = max(left - dropped, self.n_features if left > self.n_features else 1)
        self.order_, self.ranking_ = order, np.argsort(order) + 1
        self.support_ = self.ranking_ <= self.n_features
        return self
