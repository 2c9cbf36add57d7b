"""From runs to a frozen model."""

from collections.abc import Callable, Sequence

from threadpoolctl import threadpool_limits

from monitor.errors import InputError
from monitor.model import Model
from trainers.history import gather
from trainers.normal.baseline import fit_baseline
from trainers.options import Options
from trainers.recipes import RECIPES
from trainers.recipes.recipe import Job
from trainers.runs import Run


def train(
    runs: Sequence[Run], options: Options | None = None, progress: Callable[[str], None] = lambda step: None
) -> Model:
    """Fit a recipe. `progress` hears the name of each step as it begins."""
    options = options or Options()
    if options.recipe not in RECIPES:
        raise InputError(f"there is no recipe {options.recipe!r}. Choose from {', '.join(RECIPES)}.")
    notes: list[str] = []
    history = gather(runs, options.cadence, notes)
    progress("Learning normal running")
    with threadpool_limits(1):  # sums then run in one order, so the model's id does not depend on the cores
        job = Job(history, history.faults, fit_baseline(history, notes), options, progress, notes)
        fitted = RECIPES[options.recipe](job)
    return Model(
        tags=history.tags,
        faults=history.faults,
        modes={options.mode: fitted.stages},
        cadence=history.cadence,
        plant=options.plant,
        delays=options.delays,
        record={
            "recipe": options.recipe,
            "seed": options.seed,
            "trained_on": [{"name": run.name, "samples": len(run)} for run in runs],
            "stages": fitted.summary,
            "validation": fitted.validation,
            "notes": notes,
        },
    )
