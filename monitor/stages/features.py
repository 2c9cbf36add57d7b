"""Running averages of every channel. Steps show in the means, sticking valves and noise in the powers,
and a faint wandering disturbance in the persistence.
"""

from typing import NamedTuple

import numpy as np

from monitor.stages.jit import F32, entry, step
from monitor.stages.residuals import KINDS as CHANNEL_KINDS

NOW, FAST_MEAN, SLOW_MEAN, LONG_MEAN, SWING, SLOW_POWER, PERSISTENCE = range(7)
NAMES = ("now", "fast mean", "slow mean", "long mean", "swing", "slow power", "persistence")
KINDS = len(NAMES)

FAST, MEDIUM, SLOW, SLOWEST = (np.float32(rate) for rate in (0.3, 0.15, 0.05, 0.007))
_ONE = np.float32(1)
_KNEE = np.float32(1 / 36)  # a channel is near linear within six standard deviations
_FIRST_CEILING = np.float32(4)  # so that one wild sample does not linger in the averages
_CARRY = np.float32(0.8)  # the share of an average that stands in for a reading that is not trusted


class Averages(NamedTuple):
    fast_mean: F32
    slow_mean: F32
    long_mean: F32
    swing: F32
    """The power of a channel about its slow mean."""
    slow_power: F32
    persistence: F32
    """The average product of a channel and its earlier fast mean."""


def new_averages(channels: int) -> Averages:
    return Averages(*(np.full(channels, start, np.float32) for start in (0, 0, 0, 1, 1, 0)))


@step
def eighth_root(value: np.float32) -> np.float32:
    """Stands in for a logarithm, which does not vectorise."""
    return np.sqrt(np.sqrt(np.sqrt(value)))


@step
def soften(value: np.float32, knee: np.float32) -> np.float32:
    """The identity near 0, and a fourth root far from it."""
    root = eighth_root(_ONE + knee * value * value)
    return value / (root * root * root)


@step
def forget(averages: Averages) -> None:
    for channel in range(len(averages.fast_mean)):
        averages.fast_mean[channel] = averages.slow_mean[channel] = 0.0
        averages.long_mean[channel] = averages.persistence[channel] = 0.0
        averages.swing[channel] = averages.slow_power[channel] = 1.0


@step
def update(averages: Averages, channels: F32, trust: F32, in_fault: bool, features: F32) -> None:
    """Fill `features` (kinds by channels)."""
    fast_mean, slow_mean, long_mean, swing, slow_power, persistence = averages
    now, ceiling = features[NOW], np.float32(np.inf) if in_fault else _FIRST_CEILING
    for at in range(len(channels)):
        now[at] = soften(trust[at] * channels[at], _KNEE)
    for at in range(len(channels)):
        value, carried = min(max(now[at], -ceiling), ceiling), (_ONE - trust[at]) * _CARRY
        power = value * value + (_ONE - trust[at]) - carried
        departure = value - trust[at] * slow_mean[at]
        swing[at] += MEDIUM * (
            departure * departure + (_ONE - trust[at]) - carried - (_ONE - carried) * swing[at]
        )
        persistence[at] += SLOWEST * (value * fast_mean[at] - (_ONE - carried) * persistence[at])
        fast_mean[at] += FAST * (value - (_ONE - carried) * fast_mean[at])
        slow_mean[at] += SLOW * (value - (_ONE - carried) * slow_mean[at])
        long_mean[at] += SLOWEST * (value - (_ONE - carried) * long_mean[at])
        slow_power[at] += SLOW * (power - (_ONE - carried) * slow_power[at])
        # It fades slowly, so bound it by the recent power, or the score would stay high as a plant settles.
        persistence[at] = min(persistence[at], slow_power[at])
    for at in range(len(channels)):
        features[FAST_MEAN, at], features[SLOW_MEAN, at] = fast_mean[at], slow_mean[at]
        features[LONG_MEAN, at] = long_mean[at]
    for at in range(len(channels)):
        features[SWING, at] = np.sqrt(swing[at]) - _ONE
    for at in range(len(channels)):
        features[SLOW_POWER, at] = np.sqrt(slow_power[at]) - _ONE
    for at in range(len(channels)):
        features[PERSISTENCE, at] = persistence[at] / np.sqrt(
            np.sqrt(_ONE + persistence[at] * persistence[at])
        )


@step
def quietness(averages: Averages, now: F32, trust: F32, raised: F32, so_far: float) -> float:
    """A CUSUM of the evidence that a fault has ended, to which a sample adds at most 1.

    It weighs each residual under normal running against the mean and spread that it has lately had, for the
    channels whose power is above `raised`.
    """
    odds = weight = np.float32(0)
    first = len(now) // CHANNEL_KINDS  # the tags themselves come back only as fast as the plant does
    slow_power, persistence = averages.slow_power[first:], averages.persistence[first:]
    now, trust, raised, slow_mean = now[first:], trust[first:], raised[first:], averages.slow_mean[first:]
    for at in range(len(now)):
        power, mean = max(slow_power[at], _ONE + persistence[at]), slow_mean[at]
        spread = max(power - mean * mean, _ONE)
        gain = (
            np.float32(8) * (_ONE - _ONE / eighth_root(spread))
            + (now[at] - mean) ** 2 / spread
            - now[at] ** 2
        )
        share = power * trust[at] if power > raised[at] else np.float32(0)
        odds += share * gain
        weight += share
    # An average, not a sum: the channels that one fault raises are nearly copies of each other.
    return max(so_far + min(max(float(odds / weight), -6.0), 1.0), 0.0) if weight > 0 else so_far


@entry
def _block(averages: Averages, channels: F32, trust: F32, features: F32, raised: F32, quiet: F32) -> None:
    so_far = 0.0
    for row in range(len(channels)):
        update(averages, channels[row], trust[row], row > 0, features[row])
        if len(quiet):
            quiet[row] = so_far = quietness(averages, features[row, NOW], trust[row], raised, so_far)


def of_block(channels: F32, trust: F32 | None = None, averages: Averages | None = None) -> F32:
    """The features (samples by kinds by channels) of a stretch of channels.

    It goes on from `averages`, and updates them, or else starts afresh.
    """
    rows, count = channels.shape
    features, nothing = np.empty((rows, KINDS, count), np.float32), np.empty(0, np.float32)
    trust = np.ones(channels.shape, np.float32) if trust is None else np.ascontiguousarray(trust, np.float32)
    channels = np.ascontiguousarray(channels, np.float32)
    _block(averages or new_averages(count), channels, trust, features, nothing, nothing)
    return features


def quietness_of_block(channels: F32, trust: F32, raised: F32) -> F32:
    rows, count = channels.shape
    quiet = np.empty(rows, np.float32)
    _block(new_averages(count), channels, trust, np.empty((rows, KINDS, count), np.float32), raised, quiet)
    return quiet
