"""Compiles every kernel, or loads it from the cache: `python -m equiloop.warm`."""

import numpy as np

from equiloop.analyses import options_model
from equiloop.basics.options import ModelOptions
from equiloop.data.prepare import prepare
from equiloop.data.study import Condition, Study
from equiloop.models.constraints import Constraints
from equiloop.running.seam import Job
from equiloop.simulate import System, simulate


def warm(*, everything: bool = True) -> None:
    """Or else only what the default search needs."""
    study, few = simulate(System.random(4), cells=60).study, {"subsamples": 1, "restarts": 1}
    lines = {"line": np.arange(60) % 2}
    resting = Study(study.variables, (Condition("all", study.conditions[0].cells, groups=lines),))
    jobs = (
        ("search", study, few),
        ("search", study, few | {"model": "paper"}),
        ("llc", study, {"subsamples": 1}),
        ("contrast", resting, few | {"by": "line"}),
    )
    for kind, cells, options in jobs if everything else jobs[:1]:
        job = Job.plan(kind, cells, options_model(kind).model_validate(options))
        job.combine([job.run(index) for index in range(len(job.units))])
    if everything:
        _warm_screens(resting)


def _warm_screens(resting: Study) -> None:
    from equiloop.structure.screen import ScreenProblem

    # With no experiment a screen rests on its covariance, which takes all of its kernels.
    usual, nothing = ModelOptions(), Constraints.none(len(resting.variables))
    ScreenProblem.of(prepare(resting, usual), usual, nothing, 0).judge(nothing.required)


if __name__ == "__main__":
    warm()
