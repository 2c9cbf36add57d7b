"""The default: PCA limits and residual charts detect, and an MSSA-tuned PNN on selected features names."""

import numpy as np

from trainers.diagnosis.classifier import Teacher
from trainers.diagnosis.examples import examples_of
from trainers.diagnosis.validation import weaknesses
from trainers.normal import pca
from trainers.normal.detector import DEFAULT_RATE, fit_detector
from trainers.recipes.pca import TEXTBOOK_RATE
from trainers.recipes.recipe import Fitted, Job, stage


def fit(job: Job) -> Fitted:
    job.progress("Setting limits on held-out normal data")
    rate, components = job.options.false_positive_rate or DEFAULT_RATE, job.components
    stages, scores = fit_detector(
        job.baseline, job.history.tags, len(job.faults), job.options.plant, components, rate
    )
    textbook = pca.textbook(job.baseline.z, components, TEXTBOOK_RATE)
    summary = [
        stage("residuals", "sparse regression on other tags and lags", len(stages.residuals.weights)),
        stage("features", "running means, powers and persistence", stages.charts.centres.size),
        stage(
            "pca",
            "PCA, limits for T² and SPE calibrated on held-out normal data",
            components,
            t2_limit=stages.pca.t2_limit,
            spe_limit=stages.pca.spe_limit,
            textbook_t2_limit=textbook.t2_limit,
            textbook_spe_limit=textbook.spe_limit,
        ),
        stage("charts", "control limits on the features", np.count_nonzero(stages.charts.tightness)),
        stage("isolation", "a sensor's footprint in the residuals", len(job.history.tags)),
    ]
    figures = {"false_positives": float(np.mean(scores > 1))}
    examples = examples_of(job.history, stages)
    if not examples:
        return Fitted(stages, summary, figures)
    teacher = Teacher(job.history.tags, job.faults, job.baseline.held_out, job.options.seed, job.progress)
    learnt = teacher.teach(stages, examples)
    job.notes.extend(weaknesses(learnt.validation))
    return Fitted(learnt.stages, summary, figures | learnt.validation)
