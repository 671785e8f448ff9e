"""The state of one reading: its options, what is left of its limits, and its notes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from equiloop.basics.errors import MOST_FAULTS, InputError, located
from equiloop.basics.names import natural
from equiloop.reading.options import Limits, ReadOptions


class NoTable(InputError):
    """A file or sheet that holds no cells, such as a page of notes."""


@dataclass
class Intake:
    options: ReadOptions
    limits: Limits
    scratch: Path
    notes: list[str] = field(default_factory=list)
    _used: Counter[str] = field(default_factory=Counter)
    _faults: list[str] = field(default_factory=list)

    def fault(self, message: str) -> None:
        """Keep a fault of the design for `refuse_faults`, so that one message names them all."""
        self._faults.append(message)
        if len(self._faults) == MOST_FAULTS:
            self.refuse_faults("There may be more.")

    @contextmanager
    def going_on(self) -> Iterator[None]:
        """A refusal inside becomes such a fault."""
        try:
            yield
        except InputError as error:
            self.fault(str(error))

    def refuse_faults(self, *ending: str) -> None:
        if self._faults:
            raise InputError("\n".join([*sorted(self._faults, key=natural), *ending]))

    def unpack(self, size: int) -> None:
        """Count bytes that are about to be read."""
        self._spend("the unpacked files", size)

    def hold(self, values: int) -> None:
        """Count numbers that are about to be put in memory."""
        self._spend("the values, at 8 bytes each,", 8 * values)

    def _spend(self, account: str, size: int) -> None:
        self._used[account] += max(size, 0)
        if self._used[account] > (limit := self.limits.decompressed_bytes):
            raise InputError(
                f"{account} exceed the limit of {limit:,} bytes. Use fewer cells or variables."
            )

    def admit_variables(self, count: int) -> None:
        if count > self.limits.variables:
            raise InputError(
                f"{count:,} variables exceed the limit of {self.limits.variables:,}. "
                "Choose some with --variables, or give raw counts, whose genes are chosen for you."
            )

    def admit_conditions(self, count: int, what: str = "conditions") -> None:
        if count > self.limits.conditions:
            raise InputError(
                f"{count:,} {what} exceed the limit of {self.limits.conditions:,}. Use fewer."
            )


@contextmanager
def intake_for(options: ReadOptions, limits: Limits) -> Iterator[Intake]:
    with TemporaryDirectory(prefix="equiloop-") as scratch:
        yield Intake(options, limits, Path(scratch))


@contextmanager
def parsing(where: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into a refusal that names it."""
    with located(where):
        try:
            yield
        except (InputError, MemoryError, ImportError):
            raise
        except UnicodeError as error:
            raise InputError("this is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
        except Exception as error:
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise InputError(
                f"cannot be read ({cause[:200]}). Check that the file is whole, and of the "
                "format that its name says."
            ) from error
