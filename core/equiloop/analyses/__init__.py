"""The kinds of job. Each is a package with an `options` and a `job` module, imported when needed.

`options.OPTIONS` is its options model, whose docstring is its help; `job` is a `seam.Analysis`.
"""

from importlib import import_module

from equiloop.basics.options import Options

KINDS = ("search", "llc", "check", "curve", "compare", "predict", "validate", "contrast", "design")


def options_model(kind: str) -> type[Options]:
    return import_module(f"{__name__}.{kind}.options").OPTIONS
