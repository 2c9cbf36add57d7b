"""Fitting each tag's regressions on normal data, and their residuals on samples that they have not seen."""

from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from monitor.stages.isolation import Footprints
from monitor.stages.jit import F32, F64
from monitor.stages.residuals import DYNAMIC, KINDS, STATIC, Residuals
from trainers.history import Mask
from trainers.normal.regression import stepwise
from trainers.normal.tails import dependence, doubt

FOLDS = 5
_MOST_REGRESSORS = 32
_REACH = 120
_RIDGE = 1e-9
_TIGHTEST = 1e-4  # standard deviations; an exact relation still allows for rounding
_LEAST_ROWS = 60  # complete rows for a regression
_MOST_DRIFT = 12.0
_TAGS_PER_JOB = 64

Terms = NDArray[np.intp]


class Fit(NamedTuple):
    stage: Residuals
    held_out: F32
    """Samples by channels, each from a fit that left its block out. NaN where a reading was bad."""


def lags_for(tags: int) -> int:
    return 4 if tags <= 600 else 2 if tags <= 1200 else 1


def lagged(z: F64, breaks: Mask, lags: int) -> F64:
    """Each sample beside its predecessors, with NaN for those from before a break."""
    rows = np.arange(len(z))
    age = rows - np.maximum.accumulate(np.where(breaks, rows, 0))
    return np.hstack(
        [np.where((age >= lag)[:, None], np.roll(z, lag, axis=0), np.nan) for lag in range(lags + 1)]
    )


def filled(z: F64) -> F64:
    """Bad readings interpolated. This serves to choose regressors and components, never to score."""
    z, rows = z.copy(), np.arange(len(z))
    for column in z.T:
        if (bad := np.isnan(column)).any():
            column[bad] = np.interp(rows[bad], rows[~bad], column[~bad]) if not bad.all() else 0.0
    return z


def choose_terms(z: F64, breaks: Mask) -> list[Terms]:
    """For each channel, its own tag and then its regressors, as columns of `lagged`."""
    tags = z.shape[1]
    table = lagged(filled(z), breaks, lags_for(tags))
    usable = np.ones(table.shape[1], bool)
    whole = ~np.isnan(table).any(axis=1) & (np.isnan(lagged(z, breaks, lags_for(tags))).mean(axis=1) < 0.15)
    if whole.sum() < _LEAST_ROWS:  # too broken up to learn how one sample follows another
        whole, usable[tags:] = np.ones(len(z), bool), False
    table = np.nan_to_num(table[whole], copy=False)
    covariance = np.cov(table, rowvar=False) + _RIDGE * np.eye(table.shape[1])
    missing = np.isnan(z[whole]).mean(axis=0)
    usable &= np.resize((missing < 0.2) & (np.diag(covariance)[:tags] > 1e-6), len(usable))
    # Each regressor loses the rows in which it is bad: keep about a third of them.
    most = int(min(_MOST_REGRESSORS, len(table) / 12, 1 / max(missing[usable[:tags]].sum() / tags, 1e-9)))
    # Two drifting tags seem related whether or not they are, so a drifting regressor must earn more.
    drift = np.resize(doubt(filled(z)).clip(1, _MOST_DRIFT), len(usable))
    prices = np.where(usable, max(2 * np.log(len(usable)), 10.0), np.inf)
    jobs = np.array_split(np.arange(tags, KINDS * tags), -(-tags // _TAGS_PER_JOB))
    found = Parallel(-1, prefer="threads")(
        delayed(_choose)(covariance, job, tags, prices, drift, len(table), most) for job in jobs
    )
    return [np.array([tag]) for tag in range(tags)] + [terms for job in found for terms in job]


def _choose(
    covariance: F64, channels: Terms, tags: int, prices: F64, drift: F64, rows: int, most: int
) -> list[Terms]:
    terms = []
    for channel in channels:
        kind, tag = divmod(int(channel), tags)
        own = prices * drift
        own[tag::tags] = prices[tag::tags] if kind == DYNAMIC else np.inf
        own[tag] = np.inf
        chosen = stepwise(covariance, tag, own, samples=rows, most=most, reach=min(_REACH, rows // 6))
        terms.append(np.append(tag, chosen))
    return terms


def fit_residuals(z: F64, breaks: Mask, terms: list[Terms]) -> Fit:
    tags = z.shape[1]
    table = np.asfortranarray(lagged(z, breaks, lags_for(tags)))
    held_out = np.full((len(z), len(terms)), np.nan, np.float32)
    columns, weights, offsets = [], [], []
    for channel, own in enumerate(terms):
        while (whole := ~np.isnan(table[:, own]).any(axis=1)).sum() < _LEAST_ROWS and len(own) > 1:
            own = own[:-1]
        slopes, offset, errors = _regress(table[:, own][whole])
        # A tag that never moved keeps the scale that it was given.
        floor = 1.0 if not np.any(table[whole, own[0]] - table[whole, own[0]][:1]) else _TIGHTEST
        scale = max(float(np.sqrt(np.mean(errors**2))), floor)
        held_out[whole, channel] = errors / scale
        columns.append(own)
        weights.append(np.append(1.0, -slopes) / scale)
        offsets.append(-offset / scale)
    pairs = np.nan_to_num(table[:, :tags] - table[:, tags : 2 * tags]) ** 2
    counts = (~np.isnan(table[:, :tags] + table[:, tags : 2 * tags])).sum(axis=0)
    memory = np.where(counts > 0, 1 - 0.5 * pairs.sum(axis=0) / np.maximum(counts, 1), 0.0)
    stage = Residuals(
        starts=np.cumsum([0, *map(len, columns)]).astype(np.uint32),
        columns=np.concatenate(columns).astype(np.uint32),
        weights=np.concatenate(weights),
        offsets=np.array(offsets),
        memory=memory.clip(0.0, 0.9995),
        lasting=(2 * dependence(np.nan_to_num(held_out[:, STATIC * tags : DYNAMIC * tags])))
        .clip(2, 30)
        .astype(float),
        lags=lags_for(tags),
    )
    return Fit(stage, held_out)


def _regress(table: F64) -> tuple[F64, float, F64]:
    """Regress the first column on the rest. Return the slopes, the offset and the held-out errors."""
    design = np.column_stack([table[:, 1:], np.ones(len(table))])
    blocks = list(zip(np.array_split(design, FOLDS), np.array_split(table[:, 0], FOLDS), strict=True))
    grams, moments = np.array([x.T @ x for x, _ in blocks]), np.array([x.T @ y for x, y in blocks])
    gram, moment = grams.sum(axis=0) + _RIDGE * len(table) * np.eye(design.shape[1]), moments.sum(axis=0)
    others = np.linalg.solve(gram - grams, (moment - moments)[..., None])[..., 0]
    errors = np.concatenate([y - x @ slopes for (x, y), slopes in zip(blocks, others, strict=True)])
    solution = np.linalg.solve(gram, moment)
    return solution[:-1], float(solution[-1]), errors


def footprints(stage: Residuals) -> Footprints:
    tags = len(stage.memory)
    channels = np.repeat(np.arange(KINDS * tags), np.diff(stage.starts))
    pairs, which = np.unique(stage.columns.astype(int) % tags * KINDS * tags + channels, return_inverse=True)
    return Footprints(
        starts=np.searchsorted(pairs, np.arange(tags + 1) * KINDS * tags).astype(np.int32),
        channels=(pairs % (KINDS * tags)).astype(np.int32),
        bias=np.bincount(which, stage.weights).astype(np.float32),
        noise=np.bincount(which, stage.weights**2).astype(np.float32),
    )
