"""New occurrences of known faults, and of faults never seen, made from the few that training has.

Channels are linear in the readings, so a fault's can be scaled, mirrored and mixed, and given new noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from monitor.stages import features, residuals
from monitor.stages.jit import F32
from trainers.diagnosis.signatures import Signature

_LENGTH = 450  # samples in a variation of a fault that swings
_SENSOR_LENGTH = 160
_MISMATCH = np.float32(0.12)  # between new normal data and the record, in standard deviations
_LOG_GAINS = (-1.1, 0.0, 0.9)
_LOG_PACES = (-0.1, 1.2)
_SPREADS = {False: 0.15, True: 0.3}  # of each channel's own log gain
_LATITUDES = {False: 0.0, True: 0.6}
_KNOCK_ON = 0.9
_ALTERED = 0.7
_WIDER = 1.5
_STRONG = 8.0
_JITTER = 1.0
_KEPT = [0.8, {False: 0.35, True: 0.6}]
_CLEAR = 3.0
_KIND_SPREAD = 0.2
_JOLT, _JOLT_LENGTH = 0.35, 6
_PATTERNS = 12  # of bad readings


@dataclass(frozen=True)
class Workshop:
    normal: F32
    """Channels of held-out normal data."""
    stage: residuals.Residuals
    borrowed: bool
    """The examples come from another mode, so this one's faults may differ from them much more."""

    @property
    def tags(self) -> int:
        return len(self.stage.memory)

    @cached_property
    def _noises(self) -> F32:
        """Blends of the normal record. New data is never quite like it, so each is off in size and level."""
        rng, ring = np.random.default_rng(0), np.vstack([self.normal[:5000], self.normal[:5000][::-1]])
        rows, pieces = np.arange(_LENGTH), []
        for _ in range(48):
            first, second = (ring.take(rows + rng.integers(len(ring)), 0, mode="wrap") for _ in range(2))
            size, level, wander, pace = rng.normal(size=(4, ring.shape[1])).astype(np.float32)
            slow = np.sin(rows[:, None].astype(np.float32) * (0.04 * pace) + 9 * level)
            blend = _blend(rng, first, second) * np.exp(_MISMATCH * size)
            pieces.append(blend + _MISMATCH * (0.7 * level * np.abs(level) + 1.5 * wander * slow))
        return np.vstack(pieces)

    @cached_property
    def _trusts(self) -> list[F32]:
        """What scattered bad readings, or a dead tag, do to the trust in each channel."""
        rng, trusts = np.random.default_rng(1), []
        for number in range(_PATTERNS):
            z = np.where(rng.random((_LENGTH, self.tags)) < 0.06 * (number % 3 > 0), np.nan, 0.0)
            z[:, rng.integers(self.tags)] += np.nan if number % 3 == 0 else 0
            trusts.append(residuals.of_block(self.stage, z)[1])
        return trusts

    @cached_property
    def _pasts(self) -> list[features.Averages]:
        rng, pasts = np.random.default_rng(2), []
        for rows in rng.integers(1, _LENGTH, 100):
            pasts.append(features.new_averages(self.normal.shape[1]))
            features.of_block(self.noise(rng, int(rows)), None, pasts[-1])
        return pasts

    def past(self, rng: Generator) -> features.Averages:
        """The averages as some stretch of normal running left them."""
        return features.Averages(*map(np.copy, self._pasts[rng.integers(len(self._pasts))]))

    def noise(self, rng: Generator, rows: int) -> F32:
        first, second = (
            self._noises.take(np.arange(rows) + _LENGTH * rng.integers(48), 0, mode="wrap") for _ in range(2)
        )
        return _blend(rng, first, second[::-1])

    def trust(self, rng: Generator, rows: int) -> F32 | None:
        if rng.random() > 0.25:
            return None
        return self._trusts[rng.integers(_PATTERNS)].take(np.arange(rows), 0, mode="wrap")

    def known(self, rng: Generator, signature: Signature, longest: int | None = None) -> F32:
        """Another occurrence of the signature's fault: larger or smaller and, if it swings, to another tune."""
        channels, pace, abrupt = signature.channels, 1.0, False
        if signature.habits.swings:
            pace, rows = np.exp(rng.uniform(*_LOG_PACES)), longest or _LENGTH
            channels = _replay(rng, channels, pace, rng.random() < 0.6, rows) * np.float32(
                rng.choice([-1, 1])
            )
            if rng.random() < 0.3:
                channels = _blend(rng, channels, _replay(rng, signature.channels, pace, False, rows))
        elif rng.random() < 0.15:  # a stream that starts, or comes back from a gap, in the midst of it
            channels = channels[rng.integers(len(channels) * 3 // 4 + 1) :]
        else:
            abrupt = True
        channels = channels[:longest]
        # A faint channel is part effect and part noise. Were it always kept, that noise would be learnt.
        size = np.sqrt(np.mean(channels**2, axis=0))
        touched = rng.random(len(size)) < np.where(signature.habits.touched, _KEPT[0], _KEPT[1][self.borrowed])
        touched |= signature.habits.touched & (size > min(_CLEAR, 0.8 * size[signature.habits.touched].max(initial=0)))
        by_kind = rng.normal(0, _KIND_SPREAD, residuals.KINDS)
        by_kind[residuals.DYNAMIC] += 0.5 * np.log(pace)
        by_channel = 0.7 * (rng.normal(size=self.tags) + rng.normal(size=(residuals.KINDS, self.tags)))
        log_gain = (
            rng.triangular(*_LOG_GAINS) + (by_kind[:, None] + _SPREADS[self.borrowed] * by_channel).ravel()
        )
        gain = (
            np.exp(np.maximum(signature.latitude, _LATITUDES[self.borrowed]) * log_gain) * touched
        ).astype(np.float32)
        fresh = np.sqrt(np.maximum(1 - gain**2, 0))
        channels = gain * channels + fresh * self.noise(rng, len(channels))
        return _jolted(rng, channels) if abrupt else channels

    def with_knock_on(self, rng: Generator, signature: Signature, signatures: list[Signature]) -> F32:
        """In another mode, a fault may also upset the wider plant, as one that reaches further does."""
        channels = self.known(rng, signature)
        if not self.borrowed or rng.random() > _ALTERED:
            return channels
        size = np.sqrt(np.mean(channels**2, axis=0))
        channels += np.float32(rng.uniform(0, _JITTER)) * (size - 1).clip(0) * self.noise(rng, len(channels))
        reach = _WIDER * signature.habits.touched.sum()
        wider = [other for other in signatures if other.habits.swings and other.habits.touched.sum() > reach]
        if not wider or size.max() < _STRONG:
            return channels
        other = self.known(rng, wider[rng.integers(len(wider))])
        other = other.take(np.arange(len(channels)).clip(0, len(other) - 1), 0)
        own_size, other_size = (np.sqrt(np.mean(part**2, axis=0)).max() for part in (channels, other))
        return (
            channels
            + np.float32(rng.uniform(-_KNOCK_ON, _KNOCK_ON) * min(own_size / other_size, 1.0)) * other
        )

    def unknown(self, rng: Generator, signatures: list[Signature]) -> F32:
        """A faulty sensor, a false positive, or a process fault that is none of these."""
        kind = rng.random() * (0.75 if self.borrowed else 1)
        if kind < 0.7:
            return self._misread(rng, 1 if kind < 0.6 else int(rng.integers(2, 8)))
        if kind < 0.75:
            return self.noise(rng, _SENSOR_LENGTH)
        channels = self.known(rng, signatures[rng.integers(len(signatures))])[:250]
        channels = channels.reshape(len(channels), residuals.KINDS, self.tags)
        # Some tags change places, among them the one that the fault moves most.
        reach = np.abs(channels).mean(axis=0).max(axis=0)
        moved = np.flatnonzero(rng.random(self.tags) < rng.uniform(0.3, 1.3))
        moved = rng.permutation(np.union1d(moved, [reach.argmax(), reach.argmin()]))
        channels[:, :, moved] = channels[:, :, np.roll(moved, 1)]
        return channels.reshape(len(channels), -1)

    def stalled(self, rng: Generator, signatures: list[Signature]) -> tuple[F32, int] | None:
        """A swinging fault held at one moment, and from which sample that shows it to be another fault."""
        swinging = [signature for signature in signatures if signature.habits.swings]
        if self.borrowed or not swinging:
            return None
        signature = swinging[rng.integers(len(swinging))]
        leading = signature.channels[:, np.abs(signature.channels).mean(axis=0).argmax()]
        longest = np.diff(np.flatnonzero(np.diff(leading > 0, prepend=leading[0] <= 0, append=leading[-1] <= 0))).max()
        if 2 * longest > _LENGTH - _SENSOR_LENGTH:
            return None
        channels = self.known(rng, signature)
        held = channels[(at := rng.integers(len(channels) // 4, len(channels))) - 3 : at + 1].mean(axis=0)
        return held * (np.abs(held) > 2) + self.noise(rng, _LENGTH), 2 * int(longest)

    def _misread(self, rng: Generator, count: int) -> F32:
        """Errors in a few tags: a bias, a drift or noise."""
        lead, time = self.stage.lags + 1, np.arange(_SENSOR_LENGTH)
        error = np.zeros((lead + len(time), self.tags))
        for tag in rng.choice(self.tags, min(count, self.tags), replace=False):
            shapes = (
                np.ones(len(time)),
                np.minimum(time / rng.uniform(20, 400), 1),
                rng.normal(size=len(time)),
            )
            error[lead:, tag] = shapes[rng.integers(3)] * rng.choice([-1, 1]) * np.exp(rng.uniform(0.3, 3))
        effect = residuals.of_block(self.stage, error)[0][lead:] - self.stage.offsets.astype(np.float32)
        return effect + self.noise(rng, len(time))


def _blend(rng: Generator, first: F32, second: F32) -> F32:
    """A mixture of two independent stretches, with the power of either."""
    angle = rng.uniform(0, 2 * np.pi)
    return np.float32(np.cos(angle)) * first + np.float32(np.sin(angle)) * second


def _jolted(rng: Generator, channels: F32) -> F32:
    """An abrupt start briefly breaks relations that the fault then leaves alone, and a record may not show it."""
    start = channels[:_JOLT_LENGTH]
    size = np.abs(start).max(axis=0)
    stray = (rng.random(len(size)) < rng.uniform(0, 0.4)) * min(size.max(), 15) * rng.uniform(0, _JOLT)
    fading = np.linspace(1, 0.3, len(start))[:, None]
    start += rng.normal(size=start.shape) * fading * np.maximum(stray, size * rng.uniform(0, _JOLT))
    return channels


def _replay(rng: Generator, channels: F32, pace: float, from_start: bool, rows: int) -> F32:
    """The same swings at another pace, to and fro, from the fault's start or faded in from elsewhere."""
    last, settled = len(channels) - 1, len(channels) // 8
    places = np.arange(rows) * pace + (0 if from_start else rng.integers(last + 1))
    lap = max(last - settled, 1)
    places = np.where(places <= last, places, settled + np.abs((places - last) % (2 * lap) - lap))
    replayed = channels[places.astype(int).clip(0, last)]
    if not from_start:
        fade = np.linspace(0, 1, rng.integers(12, 40), dtype=np.float32)[1:]
        replayed[: len(fade)] *= fade[:rows, None]
    return replayed
