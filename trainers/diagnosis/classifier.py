"""From examples of faults to the stages that name them: selection, a learnt metric, an MSSA-tuned PNN."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.stages import features
from monitor.stages.classifier import Classifier
from monitor.stages.jit import F32, F64
from monitor.stages.pipeline import Stages
from monitor.verdict import FIRST_FAULT, UNKNOWN_FAULT
from trainers.classifiers.mssa_pnn import MSSAPNN
from trainers.classifiers.pnn import PNN
from trainers.diagnosis import tuning, validation
from trainers.diagnosis.examples import Example
from trainers.diagnosis.lessons import Lessons, make_lessons
from trainers.diagnosis.network import MetricNetwork
from trainers.diagnosis.profiles import MARGIN, fit_profiles
from trainers.diagnosis.selection import select_features
from trainers.diagnosis.signatures import habits_of, signature_of
from trainers.diagnosis.variations import Workshop
from trainers.history import Mask

_HIDDEN = 96
_PATTERNS = 20  # for each class
_MEMORY = 0.996
_SHARPNESS = 1.5
_STEPS_PER_FAULT = 80
_COUNT = 110

Selector = Callable[[Lessons, Lessons, int], NDArray[np.intp]]


class Learnt(NamedTuple):
    stages: Stages
    validation: dict[str, Any]
    lessons: Lessons | None = None
    embed: Callable[[F32], F32] | None = None
    """Squashed features to the metric's space."""


@dataclass(frozen=True)
class Teacher:
    tags: tuple[str, ...]
    faults: Sequence[str]
    """The whole model's."""
    normal: F32
    """Channels of held-out normal data."""
    seed: int
    progress: Callable[[str], None]
    spread: float = 0.15
    """See `Workshop`."""
    margin: float = MARGIN
    select: Selector = select_features

    def teach(self, detector: Stages, examples: list[Example]) -> Learnt:
        """Fit on part of the examples, to choose and to validate, and then go on to all of them."""
        detector = tuning.with_stuck_valves(detector, examples, self.faults)
        moving = [e for e in examples if not tuning.is_stuck_valve(detector, e, self.faults)]
        detector = tuning.with_patience(detector, moving, self.faults)
        kept, held = validation.split(examples)
        named = [fault for fault in self.faults if any(example.fault == fault for example in moving)]
        if not named:
            return Learnt(detector, validation.validate(detector, self.tags, self.faults, examples, held))

        self.progress("Making variations on the faults")
        workshop, calm = (
            Workshop(self.normal, detector.residuals, self.spread),
            features.of_block(self.normal)[0],
        )
        focused = tuning.with_focus(detector, moving)

        groups = [[example for example in moving if example.fault == fault] for fault in named]
        habits = [habits_of(group, calm) for group in groups]
        reach = np.array([self.reach(habit.touched) for habit in habits])

        def lessons_from(source: list[Example], count: int, turn: int) -> Lessons:
            faults = [
                [signature_of(example, habit) for example in source if example.fault == fault]
                for fault, habit in zip(named, habits, strict=True)
            ]
            return make_lessons(workshop, focused.charts, faults, count, [self.seed, turn])

        first, tests = lessons_from(kept, _COUNT * 3 // 8, 0), lessons_from(held, _COUNT // 10, 1)
        self.progress("Selecting features")
        selected = self.select(first, tests, self.seed)
        self.progress("Learning a metric")
        steps = _STEPS_PER_FAULT * min(len(named) + 6, 40)
        network = MetricNetwork(first.inputs, selected, len(named) + 1, _HIDDEN, self.seed)
        network.train(first, steps // 2)
        self.progress("Tuning the PNN's widths by MSSA")
        tuned = MSSAPNN(budget=300, max_patterns=_PATTERNS, random_state=self.seed)
        tuned.fit(*network.points(first), validation=network.points(tests))
        self.progress("Validating on held-out examples")
        trial = self._assemble(detector, named, network, first, tuned.widths_, reach)
        figures = validation.validate(trial, self.tags, self.faults, examples, held)

        self.progress("Learning from all the examples")
        del first, tests
        lessons = lessons_from(moving, _COUNT, 2)
        network.train(lessons, steps)
        return Learnt(
            self._assemble(focused, named, network, lessons, tuned.widths_, reach), figures, lessons, network.embed
        )

    def reach(self, touched: Mask) -> Mask:
        """Every channel of each tag that a fault touches."""
        return np.tile(touched.reshape(-1, len(self.tags)).any(axis=0), len(touched) // len(self.tags))

    def _assemble(
        self, detector: Stages, named: list[str], network: MetricNetwork, lessons: Lessons, widths: F64, reach: Mask
    ) -> Stages:
        codes = [FIRST_FAULT + self.faults.index(fault) for fault in named]
        classifier = Classifier(
            np.array([*codes, UNKNOWN_FAULT], np.int32),
            network.freeze(),
            pnn=PNN(width=widths, max_patterns=_PATTERNS).fit(*network.points(lessons)).freeze(),
            memory=_MEMORY,
            sharpness=_SHARPNESS,
        )
        return detector._replace(
            classifier=classifier, profiles=fit_profiles(lessons, reach, self.margin)
        )
