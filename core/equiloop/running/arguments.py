"""From what users pass, in Python or as flags, to checked options. Imports nothing heavy."""

import csv
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from numbers import Real
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from equiloop import reading
from equiloop.basics.errors import MOST_FAULTS, InputError
from equiloop.basics.names import repeated, unknown
from equiloop.basics.options import Edge, Graph, ModelOptions
from equiloop.reading.options import ReadOptions

Model = TypeVar("Model", bound=BaseModel)
WITHOUT_DATA = ("design",)
"""The kinds of job that can do without data."""
Spelling = Callable[[str], str]
"""How the user writes an option's name: as it is, or as a flag."""


class ScoreOptions(ModelOptions):
    """Give the negative log evidence of one graph. Lower is better."""

    graph: Graph
    """The graph to score."""


def bare(annotation: Any) -> Any:
    """A field's type without its constraints, and without `| None`."""
    arguments = get_args(annotation)
    if get_origin(annotation) is Annotated:
        return bare(arguments[0])
    if get_origin(annotation) in (Union, UnionType):
        return bare(next(argument for argument in arguments if argument is not NoneType))
    return annotation


def item_type(annotation: Any) -> Any:
    """What a list or a dict holds; None for any other type."""
    outer = bare(annotation)
    return bare(get_args(outer)[-1]) if get_origin(outer) in (list, dict) else None


def is_graph(annotation: Any) -> bool:
    return item_type(annotation) == Edge


def is_record(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def graph_from(source: Any) -> Any:
    """The edges of a graph file, a DataFrame, a networkx graph or a search's best graph."""
    if isinstance(source, str | PathLike) or hasattr(source, "columns"):
        return reading.read_graph(source)
    if hasattr(source, "best_graph"):
        return source.best_graph
    if hasattr(source, "is_directed"):
        if not source.is_directed():
            raise InputError("This graph's edges have no direction. Give a networkx DiGraph.")
        return list(source.edges())
    return source


def _named(sources: Any) -> Mapping[str, Any]:
    """Files are named by their stems, or where those agree by their whole paths."""
    if isinstance(sources, Mapping):
        return sources
    paths = _several(sources)
    if not all(isinstance(path, str | PathLike) for path in paths):
        raise InputError("Give the graphs as a list of files, or as a dict by name.")
    shared = repeated(Path(path).stem for path in paths)
    return {str(path) if Path(path).stem in shared else Path(path).stem: path for path in paths}


def _renaming(sources: Any) -> Mapping[str, str]:
    """From a dict, or from any number of `old=new` and tables of names."""
    if isinstance(sources, Mapping):
        return sources
    renaming: dict[str, str] = {}
    for source in _several(sources):
        if isinstance(source, str) and "=" in source and not Path(source).is_file():
            renaming.update([source.rpartition("=")[::2]])
        else:
            renaming |= reading.read_renaming(source)
    return renaming


def _record(model: type[BaseModel], value: Any) -> Any:
    """A small model's fields, from `TARGET:TYPE:STRENGTH`, a tuple or a dataclass."""
    if isinstance(value, str):
        value = tuple(part.strip() for part in value.rsplit(":", len(model.model_fields) - 1))
    if isinstance(value, tuple | list) and len(value) <= len(model.model_fields):
        return dict(zip(model.model_fields, value, strict=False))
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value


def _several(value: Any) -> list[Any]:
    """One value may stand for a list of one."""
    is_list = isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) == 1
    return list(value) if is_list else [value]


def _converted(annotation: Any, value: Any) -> Any:
    item = item_type(annotation)
    if item is None or value is None:
        return value
    if is_graph(annotation):
        return graph_from(value)
    if is_graph(item):
        return {name: graph_from(source) for name, source in _named(value).items()}
    if get_origin(bare(annotation)) is dict:
        return _renaming(value)
    if not is_record(item):
        return _several(value)
    is_one = isinstance(value, tuple) and any(isinstance(part, Real) for part in value)
    return [_record(item, one) for one in ([value] if is_one else _several(value))]


def split_commas(text: str) -> list[str]:
    """`Raf,Mek` is two names. One that holds a comma goes in double quotes."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def _refuse_unknown(names: Iterable[str], known: Collection[str], spell: Spelling) -> None:
    if stray := [name for name in names if name not in known]:
        raise InputError(unknown(spell(stray[0]), map(spell, known), "an option here"))


def parse(model: type[Model], values: Mapping[str, Any], spell: Spelling = str) -> Model:
    """The options, with graph files read, or an `InputError` that names every fault."""
    fields = model.model_fields
    _refuse_unknown(values, fields, spell)
    try:
        return model(**{n: _converted(fields[n].annotation, v) for n, v in values.items()})
    except ValidationError as error:
        raise InputError(in_words(error.errors(), spell)) from None


def in_words(faults: Sequence[Mapping[str, Any]], spell: Spelling) -> str:
    """Pydantic's errors, a sentence each."""
    return " ".join(dict.fromkeys(_sentence(fault, spell) for fault in faults[:MOST_FAULTS]))


def _sentence(fault: Mapping[str, Any], spell: Spelling) -> str:
    reason = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    if not (path := [part for part in fault["loc"] if not isinstance(part, int)]):
        return f"{reason}."
    where = ", ".join([spell(path[0]), *path[1:]])
    if fault["type"] == "missing":
        return f"{where} is missing."
    given = f", not {fault['input']!r:.80}" if reason.startswith("Input should") else ""
    return f"{where}: {reason.replace('Input should', 'it should')}{given}."


def parse_with_reading(
    model: type[Model], values: Mapping[str, Any], spell: Spelling = str
) -> tuple[Model, ReadOptions]:
    """A model's options, and those among `values` that say how to read the data."""
    _refuse_unknown(values, model.model_fields | ReadOptions.model_fields, spell)
    own = {name: value for name, value in values.items() if name in model.model_fields}
    others = {name: value for name, value in values.items() if name not in own}
    options, how = parse(model, own, spell), parse(ReadOptions, others, spell)
    if by := getattr(options, "by", None):  # what a job goes by is not pooled
        how = how.model_copy(update={"group_column": [*how.group_column, by]})
    return options, how
