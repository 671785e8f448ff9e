"""Users' files: data, designs and graphs.

The names below are imported on first use, so that `reading.options` stays quick to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from equiloop.reading.assemble import Survey, design_template, read_study, survey
    from equiloop.reading.options import STUDY_SUFFIX, Limits, ReadOptions
    from equiloop.reading.records import read_graph, read_renaming
    from equiloop.reading.storage import load_study, save_study

__all__ = [
    "STUDY_SUFFIX",
    "Limits",
    "ReadOptions",
    "Survey",
    "design_template",
    "load_study",
    "read_graph",
    "read_renaming",
    "read_study",
    "save_study",
    "survey",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for part in ("options", "storage", "records", "assemble"):
            if hasattr(module := import_module(f"{__name__}.{part}"), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
