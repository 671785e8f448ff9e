"""The names that users give to variables and conditions: matching, ordering and listing them."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from equiloop.basics.errors import InputError

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")


def tidy(value: object) -> str:
    """A name without stray spaces, or the apostrophe that keeps it text in a spreadsheet."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, bytes):
        value = value.decode()
    text = " ".join(_INVISIBLE.sub("", str(value)).split())
    return _FORMULA_GUARD.sub("", unicodedata.normalize("NFC", text))


@lru_cache(2**16)
def fold(name: str) -> str:
    """What is the same in all spellings of a name."""
    text = unicodedata.normalize("NFKC", tidy(name)).casefold().removesuffix(".")
    return re.sub(r"^(\d+)\.0+$", r"\1", text)


@lru_cache(2**16)
def natural(name: str) -> tuple[tuple[str | tuple[int, str], ...], str]:
    """The key that sorts x2 before x10, whatever the letter case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    digits = [part.lstrip("0") for part in parts]
    key = ((len(digits[i]), digits[i]) if i % 2 else part for i, part in enumerate(parts))
    return tuple(key), name


def quoted(name: str) -> str:
    return repr(name if len(name) <= 80 else name[:77] + "...")


def listed(names: Iterable[str], most: int = 8) -> str:
    """'a', 'b' and 'c', for a message."""
    names = list(names)
    shown = [quoted(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(name: str, names: Iterable[str], what: str) -> str:
    """The sentences that say that `name` is not `what`, and offer the nearest names."""
    spelling = {fold(known): known for known in names}
    sentence = f"{quoted(name)} is not {what}."
    key = fold(name)[:200]
    near = difflib.get_close_matches(key, spelling, cutoff=0.5)
    near += [known for known in spelling if len(key) > 2 and key in known and known not in near]
    if near:
        return f"{sentence} The nearest: {listed(spelling[known] for known in near[:4])}."
    return f"{sentence} Choose from {listed(spelling.values(), 12)}." if spelling else sentence


def find(name: str, names: Sequence[str], what: str) -> int:
    """The position of `name`, in any spelling that fits only one of `names`."""
    if name in names:
        return names.index(name)
    key = fold(name)
    matches = [i for i, known in enumerate(names) if fold(known) == key]
    if len(matches) > 1:
        choices = listed(names[i] for i in matches)
        raise InputError(f"{quoted(name)} fits {choices}. Spell it exactly.")
    if not matches:
        raise InputError(unknown(name, names, what))
    return matches[0]


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
