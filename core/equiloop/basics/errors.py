"""The error that users can act on."""

from collections.abc import Iterator
from contextlib import contextmanager

MOST_FAULTS = 20
"""One refusal names up to this many."""


class InputError(ValueError):
    """A refusal. The message names the file, column or condition, and says what to do."""


@contextmanager
def located(where: str) -> Iterator[None]:
    """Say where the refusals raised inside arose."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{where}: {error}") from error.__cause__
