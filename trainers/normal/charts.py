"""Control limits for the features, from channels on held-out normal data.

The charts on running averages get wide limits: a false positive there lasts, and becomes a false alarm.
The chart on each sample alone takes what is left of the false-positive rate. Its samples are nearly
independent, so a short record sets its limit well, and what it flags is too brief to raise an alarm.
"""

import numpy as np
from scipy import stats

from monitor.stages import charts, features
from monitor.stages.features import LONG_MEAN, NOW, PERSISTENCE
from monitor.stages.jit import F64
from monitor.stages.residuals import DYNAMIC, STATIC
from trainers.normal.baseline import Baseline
from trainers.normal.residuals import footprints
from trainers.normal.tails import RARE, dependence, doubt, upper_limit

# For each kind of feature: its standard deviation where the channel is white noise, and its limit in those.
_WHITE = np.array([1.0, 0.42, 0.16, 0.08, 0.2, 0.11, 0.025])
_LIMITS = np.array([3.7, 6.2, 7.0, np.inf, 8.5, 10.0, 7.5])
_HEADROOM = 1.3  # above the most that held-out data reached
_REFERENCE_RATE = 0.002
_MISFIT = 150.0
_EXTRAPOLATION = 1.5
_FURTHEST = 15.0
_OPTIMISM = 40.0


def _slack(baseline: Baseline, spans: F64) -> F64:
    """How far each channel may stray in normal running, in its standard deviations, through errors in its fit.

    Regressors were chosen on the whole record, so some fit by chance. And a drifting regressor will go
    beyond what the record shows, multiplying the error in its weight.
    """
    rows, tags = baseline.z.shape
    prints = footprints(baseline.residuals)
    beyond = np.repeat(4.5 * (doubt(baseline.z).clip(1, _FURTHEST) - 1), np.diff(prints.starts))
    error = np.minimum(np.abs(prints.bias), _EXTRAPOLATION * np.sqrt(spans[prints.channels] / rows))
    slack = np.sqrt(np.bincount(prints.channels, (error * beyond) ** 2))
    slack[: STATIC * tags] = 0
    return slack


def fit_charts(baseline: Baseline, others: F64, rate: float) -> tuple[charts.Charts, F64]:
    """Return the charts and the held-out scores. `others` are the same samples' scores from T² and SPE."""
    held_out, (rows, tags) = baseline.held_out, baseline.z.shape
    block = features.of_block(held_out)[0]
    centres = block.mean(axis=0)
    centres[: LONG_MEAN + 1] = 0
    block -= centres
    spreads = np.maximum(np.sqrt(np.mean(block**2, axis=0)), _WHITE[:, None])
    block /= spreads.astype(np.float32)

    spans = dependence(held_out)
    optimism = 1 + _OPTIMISM * np.sqrt(spans) / rows * (np.diff(baseline.residuals.starts) > 1)
    widening, slack = doubt(held_out) * optimism, _slack(baseline, spans)
    reached = np.quantile(np.abs(block), 0.999, axis=0)
    limits = np.maximum(_LIMITS[:, None] * widening, _HEADROOM * reached)
    limits[:PERSISTENCE] = np.hypot(limits[:PERSISTENCE], slack / spreads[:PERSISTENCE])
    limits[PERSISTENCE] += (_MISFIT / rows + slack**2) / spreads[PERSISTENCE]
    limits[PERSISTENCE, : DYNAMIC * tags] = np.inf  # only the dynamic channels are white
    limits *= stats.norm.isf(RARE * rate / _REFERENCE_RATE) / stats.norm.isf(RARE)

    now = np.abs(block[:, NOW])
    shape = np.maximum(np.quantile(now, 0.99, axis=0) / stats.norm.isf(0.005), 1.0) * widening
    shape = np.hypot(shape * np.where(spans > 3, 1.3, 1.0), slack / 3)  # a slow channel's excursions last
    limits[NOW] = np.inf
    block *= (1 / limits).astype(np.float32)
    lasting = np.maximum(np.abs(block).max(axis=(1, 2)) ** 2, others)
    brief = (now * optimism / shape).max(axis=1) ** 2
    brief_limit = max(upper_limit(brief, max(rate - float(np.mean(lasting > 1)), rate / 2)), 1e-6)
    limits[NOW] = shape * np.sqrt(brief_limit)
    stage = charts.Charts(
        *(np.ascontiguousarray(part, np.float32) for part in (centres, 1 / spreads, 1 / limits))
    )
    return stage, np.maximum(lasting, brief / brief_limit)
