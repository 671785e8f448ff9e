"""Flags, defaults and help, made from options models."""

from collections.abc import Callable, Iterable, Mapping
from inspect import getdoc
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from click.core import ParameterSource
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from equiloop.basics.spelling import flag_name
from equiloop.reading.options import ReadOptions
from equiloop.running.arguments import bare, is_graph, is_record, item_type, split_commas

Builder = Callable[[], click.Command]

_SCALARS: dict[Any, Any] = {int: int, float: float, Path: click.Path(path_type=Path)}


class Flag(click.Option):
    """An option that is listed under a heading of the help."""

    def __init__(self, *names: str, section: str = "Options", **settings: Any) -> None:
        super().__init__(names, **settings)
        self.section = section


class Command(click.Command):
    """Calls its function with only what the user gave, so that the models supply the defaults."""

    def invoke(self, ctx: click.Context) -> Any:
        given = {
            name: value
            for name, value in ctx.params.items()
            if ctx.get_parameter_source(name) is not ParameterSource.DEFAULT
        }
        assert self.callback is not None
        return self.callback(**given)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [param for param in self.params if isinstance(param, Flag)]
        order = list(dict.fromkeys(flag.section for flag in flags))
        flags.sort(key=lambda flag: order.index(flag.section))
        for title, group in groupby(flags, lambda flag: flag.section):
            with formatter.section(title):
                formatter.write_dl([row for flag in group if (row := flag.get_help_record(ctx))])


def help_of(model: type[BaseModel]) -> str:
    return getdoc(model) or ""


def model_flags(fields: Mapping[str, FieldInfo], section: str) -> list[Flag]:
    return [_flag(name, field, section) for name, field in fields.items()]


def data_parameters(*, required: bool) -> list[click.Parameter]:
    return [
        click.Argument(["data"], nargs=-1, required=required),
        Flag("--design", metavar="FILE", help="The table of condition, target and type."),
    ]


def reading_flags() -> list[Flag]:
    return model_flags(ReadOptions.model_fields, "Reading the data")


def _flag(name: str, field: FieldInfo, section: str) -> Flag:
    flag, text = flag_name(name), field.description or ""
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    if bare(field.annotation) is bool:
        text += " [default: on]" * bool(default)
        both = f"{flag}/--no-{flag[2:]}" if default else flag
        return Flag(both, name, is_flag=True, section=section, help=text)
    settings, hint = _values(field.annotation)
    if default not in (None, "", [], {}):
        hint += f" [default: {','.join(default) if isinstance(default, list) else default}]"
    return Flag(flag, name, section=section, help=text + hint, **settings)


def _values(annotation: Any) -> tuple[dict[str, Any], str]:
    """How click takes a value of this type, and what the help adds about it."""
    kind, item = bare(annotation), item_type(annotation)
    if get_origin(kind) is Literal:
        return {"type": click.Choice(get_args(kind), case_sensitive=False)}, ""
    if item is None:
        return {"type": _SCALARS.get(kind, str)}, ""
    if is_graph(kind):
        return {"metavar": "FILE", "multiple": True, "callback": _joined_graphs}, ""
    several = {"multiple": True}
    if is_graph(item):
        return several | {"metavar": "FILE"}, " Repeat it for each."
    if is_record(item):
        return several | {"metavar": ":".join(item.model_fields).upper()}, " May be repeated."
    if get_origin(kind) is dict:
        return several | {"metavar": "OLD=NEW|FILE"}, " Or a table with the header column,name."
    choices = "|".join(get_args(item))
    return several | {
        "metavar": f"[{choices}],..." if choices else "A,B,...",
        "callback": _split,
    }, ""


def _split(ctx: click.Context, param: click.Parameter, texts: Iterable[str]) -> list[str]:
    return [name for text in texts for name in split_commas(text)]


def _joined_graphs(ctx: click.Context, param: click.Parameter, paths: Iterable[str]) -> list[Any]:
    """Every file's edges, so that a second `--forbid` does not silently replace the first."""
    from equiloop import reading

    return list(dict.fromkeys(edge for path in paths for edge in reading.read_graph(path)))
