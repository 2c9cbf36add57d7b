"""From runs to a frozen model."""

from collections.abc import Callable, Sequence

import numpy as np

from monitor.labels import NORMAL
from monitor.model import Model
from monitor.stages.pca import Pca
from monitor.stages.pipeline import Stages
from trainers.options import Options
from trainers.runs import Run


def train(
    runs: Sequence[Run], options: Options | None = None, progress: Callable[[str], None] = lambda step: None
) -> Model:
    """Fit a recipe. `progress` hears the name of each step as it begins."""
    options = options or Options()
    progress("Fitting PCA")
    tags = runs[0].tags
    normal = np.vstack([run.with_tags(tags).values[run.truth == NORMAL] for run in runs])
    centre, scale = np.nanmean(normal, axis=0), np.nanstd(normal, axis=0, ddof=1) + 1e-12
    z = np.nan_to_num((normal - centre) / scale)
    _, singular, vectors = np.linalg.svd(z, full_matrices=False)
    k = options.components or min(9, len(tags) - 1)
    variances, loadings = singular[:k] ** 2 / (len(z) - 1), np.ascontiguousarray(vectors[:k])
    scores = z @ loadings.T
    t2, spe = (scores**2 / variances).sum(axis=1), ((z - scores @ loadings) ** 2).sum(axis=1)
    pca = Pca(loadings, variances, float(np.quantile(t2, 0.995)), float(np.quantile(spe, 0.995)))
    times = runs[0].times
    return Model(
        tags=tags,
        faults=(),
        modes={options.mode: Stages(centre, scale, pca)},
        cadence=None if times is None else float(np.median(np.diff(times))),
        plant=options.plant,
        delays=options.delays,
        record={
            "recipe": options.recipe,
            "seed": options.seed,
            "trained_on": [{"name": run.name, "samples": len(run)} for run in runs],
            "stages": [{"stage": "pca", "method": "PCA T² and SPE", "size": k}],
            "validation": {},
            "notes": [],
        },
    )
