"""Plain PCA, with the textbook limits."""

import numpy as np

from trainers.normal import pca
from trainers.recipes.recipe import Fitted, Job, stage

TEXTBOOK_RATE = 0.01


def fit(job: Job) -> Fitted:
    job.progress("Fitting PCA")
    z, components = job.baseline.z, job.components
    limits = pca.textbook(z, components, job.options.false_positive_rate or TEXTBOOK_RATE)
    flagged = (pca.held_out_statistics(z, components) > [limits.t2_limit, limits.spe_limit]).any(axis=1)
    if job.faults:
        job.notes.append("The pca recipe only detects: it calls every fault unknown.")
    summary = stage(
        "pca",
        "PCA, textbook limits for T² and SPE",
        components,
        t2_limit=limits.t2_limit,
        spe_limit=limits.spe_limit,
    )
    stages = job.baseline.plain_stages(limits, len(job.faults))
    return Fitted(stages, [summary], {"false_positives": float(np.mean(flagged))})
