"""Choosing the classifier's features: a swarm over groups of them, and then elimination one by one."""

import numpy as np
from numpy.typing import NDArray

from monitor.stages import features, residuals
from trainers.diagnosis.lessons import Lessons
from trainers.selection.pso_svm import PSOSVM
from trainers.selection.svm_rfe import SVMRFE

_MOST = 480
_SHARE = 0.55
_FEWEST = 100  # a small plant keeps them all
_POOL = 1500  # features that the swarm is shown
_ROWS = 5000
_C = 0.01


def select_features(lessons: Lessons, held_out: Lessons, seed: int) -> NDArray[np.intp]:
    total = lessons.inputs.shape[1]
    wanted = min(total, max(_FEWEST, min(_MOST, int(_SHARE * total))))
    if wanted == total:
        return np.arange(total)
    strides = [slice(None, None, len(part.classes) // _ROWS + 1) for part in (lessons, held_out)]
    x = np.vstack([lessons.inputs[strides[0]], held_out.inputs[strides[1]]])
    y = np.concatenate([lessons.classes[strides[0]], held_out.classes[strides[1]]])
    pool = np.sort(np.argsort(-x.var(axis=0))[:_POOL])
    x = x[:, pool] / np.sqrt(x[:, pool].var(axis=0) + 1)
    first = len(lessons.classes[strides[0]])
    swarm = PSOSVM(
        kernel="least-squares",
        C=_C,
        feature_groups=pool // (total // (features.KINDS * residuals.KINDS)),
        min_features=min(len(pool), int(1.25 * wanted)),
        size_penalty=0.005,
        budget=40,
        cv=[(np.arange(first), np.arange(first, len(y)))],
        random_state=seed,
    )
    kept = swarm.fit(x, y).get_support(indices=True)
    elimination = SVMRFE(kernel="least-squares", C=_C, step=0.1, n_features=wanted)
    return pool[kept[elimination.fit(x[:first, kept], y[:first]).get_support(indices=True)]]
