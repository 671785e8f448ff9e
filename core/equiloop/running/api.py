"""The library's calls. `equiloop.search` and the rest are those of `HERE`, this machine."""

from abc import ABC, abstractmethod
from inspect import Parameter, Signature, getdoc
from typing import Any, Protocol

import pandas as pd
from threadpoolctl import threadpool_limits

from equiloop import reading
from equiloop.analyses import KINDS, options_model
from equiloop.basics.errors import InputError
from equiloop.basics.names import unknown
from equiloop.basics.options import Options
from equiloop.basics.spelling import naming_fields
from equiloop.data.study import Study
from equiloop.reading.options import ReadOptions
from equiloop.result import Result
from equiloop.running import local
from equiloop.running.arguments import WITHOUT_DATA, ScoreOptions, parse, parse_with_reading
from equiloop.running.settling import settled

Data = Any
"""A `Study`; paths of files, folders or zips; a DataFrame or AnnData; or a dict of those."""
Design = Any
"""A path or a DataFrame with the columns condition, target and type."""

_ARGUMENTS = """
`data` is a Study; paths of files, folders or zips; a DataFrame or AnnData with a `condition`
column; or a dict of those by condition. `design` is a file or DataFrame with the columns
condition, target and type. The options of `read_study` may be given here too, and so may
`progress=False` and, on this machine, `workers`. Gives a `Result`; bad input raises `InputError`.
"""


class Call(Protocol):
    def __call__(self, data: Data = None, design: Design = None, **options: Any) -> Result: ...


class _Kind:
    """A method that runs the kind of job of its name, with that kind's signature and help."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.kind = name

    def __get__(self, place: "Analyses", owner: type) -> Call:
        def call(data: Data = None, design: Design = None, **options: Any) -> Result:
            return place.run(self.kind, data, design, **options)

        model = options_model(self.kind)
        fields = model.model_fields.items()
        defaults = {
            name: Parameter.empty if f.is_required() else f.get_default(call_default_factory=True)
            for name, f in fields
        }
        data, design, others = Signature.from_callable(call).parameters.values()
        own = [Parameter(n, Parameter.KEYWORD_ONLY, default=d) for n, d in defaults.items()]
        signature = Signature([data, design, *own, others], return_annotation=Result)
        vars(call)["__signature__"] = signature
        call.__name__ = call.__qualname__ = self.kind
        entries = (f"{name}\n    {field.description}" for name, field in fields)
        call.__doc__ = "\n".join([getdoc(model) or "", _ARGUMENTS, *entries])
        return call


class Analyses(ABC):
    """Every kind of job, for a place that can run one: this machine, or a server."""

    search = _Kind()
    llc = _Kind()
    check = _Kind()
    curve = _Kind()
    compare = _Kind()
    predict = _Kind()
    validate = _Kind()
    contrast = _Kind()
    design = _Kind()

    @abstractmethod
    def run(self, kind: str, data: Data = None, design: Design = None, **options: Any) -> Result:
        """Run a job of any kind, and wait for its result."""


class ThisMachine(Analyses):
    @naming_fields()
    def run(
        self,
        kind: str,
        data: Data = None,
        design: Design = None,
        *,
        workers: int | None = None,
        progress: bool = True,
        **options: Any,
    ) -> Result:
        if workers is not None and workers < 1:
            raise InputError("workers: it should be 1 or more; leave it out to use every core.")
        settings, how = job_options(kind, data, options)
        study = as_study(data, design, how)
        return local.run(kind, study, settings, workers=workers, progress=progress)


HERE: Analyses = ThisMachine()


@naming_fields()
def job_options(kind: str, data: Data, values: dict[str, Any]) -> tuple[Options, ReadOptions]:
    if kind not in KINDS:
        raise InputError(unknown(kind, KINDS, "a kind of job"))
    if data is None and kind not in WITHOUT_DATA:
        raise InputError(f"{kind} needs data: a study, files, a DataFrame or an AnnData.")
    return parse_with_reading(options_model(kind), values)


@naming_fields()
def as_study(data: Data, design: Design, how: ReadOptions) -> Study:
    """The study that some arguments stand for; an empty one for a job that needs no data."""
    if data is not None and not isinstance(data, Study):
        return reading.read_study(data, design, how)
    refuse_reading(design, how, "no data" if data is None else "a study that is read already")
    return Study() if data is None else data


def refuse_reading(design: Design, how: ReadOptions, data: str) -> None:
    """Where nothing is read, a design or a reading option would be ignored in silence."""
    if unused := how.changes() + ["design"] * (design is not None):
        raise InputError(f"{unused[0]!r} applies to reading data, and cannot go with {data}.")


def read_study(data: Data, design: Design = None, **options: Any) -> Study:
    """Read cells and their design once, for any number of analyses.

    `data` is one or several paths of files, folders or zips; a DataFrame or AnnData with a
    `condition` column; or a dict of those by condition. `design` is a file or DataFrame with the
    columns condition, target and type. The options are those of `equiloop.reading.ReadOptions`,
    such as `variables`, `rename`, `condition_column`, `intervention_type` and `layer`.
    """
    return as_study(data, design, parse(ReadOptions, options))


@naming_fields()
def design_template(data: Data, **options: Any) -> pd.DataFrame:
    """A design to fill in, with a row for each condition. The options are `read_study`'s."""
    return reading.design_template(data, parse(ReadOptions, options))


@naming_fields()
def score(data: Data, design: Design = None, *, graph: Any, **options: Any) -> float:
    """The negative log evidence of `graph`; lower is better.

    `graph` is a list of (cause, effect), a file or DataFrame with those columns, a networkx graph
    or the result of a search. The options are those of the model, such as `model`,
    `transform` and `standardize`, and those of `read_study`.
    """
    settings, how = parse_with_reading(ScoreOptions, {"graph": graph, **options})
    study, settings = settled(as_study(data, design, how), settings)
    from equiloop.structure.posing import score_graph  # brings numba

    with threadpool_limits(1):
        return score_graph(study, settings.graph, settings)
