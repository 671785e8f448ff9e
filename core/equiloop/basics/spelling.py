"""A message names an option as its reader writes it: --max-edges, or `max_edges`.

Messages are written with flags. Python and the REST API turn them into fields.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from equiloop.basics.errors import InputError

_SINGULAR = {
    "graphs": "graph",
    "interventions": "intervene",
    "reagents": "reagent",
    "priors": "prior",
    "noises": "noise",
}
"""Flags that are given once for each item."""
_FIELDS = {"intervene": "interventions", "reagent": "reagents"}
"""Those of them that are no option's name too."""
_QUOTED = r"(?<!\w)'[^'\n]*'(?!\w)"
"""A user's own name, which stays as it is."""


def flag_name(field: str) -> str:
    return "--" + _SINGULAR.get(field, field).replace("_", "-")


def with_fields(message: str) -> str:
    def field(match: re.Match[str]) -> str:
        off, name = match.groups()
        if not name:
            return match[0]
        return f"`{_FIELDS.get(name, name).replace('-', '_')}`{' off' * bool(off)}"

    return re.sub(rf"{_QUOTED}|(?<![\w-])--(no-)?([a-z]+(?:-[a-z]+)*)", field, message)


def with_flags(message: str) -> str:
    def flag(match: re.Match[str]) -> str:
        name, off = match.groups()
        return flag_name(f"no_{name}" if off else name) if name else match[0]

    return re.sub(rf"{_QUOTED}|`([a-z_]+)`( off\b)?", flag, message)


@contextmanager
def naming_fields() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (with_fields(str(error)),)
        raise
