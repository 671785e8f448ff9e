"""A result as HTML: the self-contained report, and the short form that a notebook shows."""

from functools import cache
from typing import Any

import jinja2
import pandas as pd

from equiloop.views.labels import in_hundredths
from equiloop.views.overview import Overview
from equiloop.views.tables import is_matrix
from equiloop.views.view import USUAL

_MOST_ROWS = 60


def _cell(value: Any, column: str = "") -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if pd.isna(value):
        return ""
    if column.rpartition("_")[2] == "probability" and isinstance(value, float):
        return in_hundredths(value)
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)


def _option(value: Any) -> str:
    match value:
        case None:
            return "not set"
        case dict() if value:
            return "; ".join(f"{name}: {_option(inner)}" for name, inner in value.items())
        case [dict(), *_]:
            return "\n".join(map(_option, value))
        case list() | dict():
            items = (" → ".join(v) if isinstance(v, list | tuple) else str(v) for v in value)
            return ", ".join(items) or "none"
    return _cell(value) if isinstance(value, bool) else str(value)


@cache
def _template(name: str) -> jinja2.Template:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("equiloop.views"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"cell": _cell, "option": _option}
    pages.tests["numeric"] = pd.api.types.is_any_real_numeric_dtype
    return pages.get_template(name)


def report(overview: Overview) -> str:
    result = overview.result
    listed = {name: t for name, t in result.tables.items() if not is_matrix(t)}
    if overview.network and overview.network.view != USUAL:
        del listed["edges"]
        listed = {"network": overview.network.edges} | listed
    return _template("report.html").render(
        overview.words,
        summary=result.summary,
        pictures=overview.pictures,
        about=overview.about,
        tables={name: table for name, table in listed.items() if len(table)},
        most_rows=_MOST_ROWS,
    )


def notebook_cell(overview: Overview) -> str:
    result = overview.result
    return _template("notebook.html").render(
        overview.words, summary=result.summary, pictures=overview.pictures[:2], tables=result.tables
    )
