"""Names from users' files, and probabilities, made fit for a picture or a document."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

LONGEST_LABEL = 32

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Characters that XML cannot hold are spelled out, as `\\x07`."""
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], text)


def label(name: object) -> str:
    """One line of bounded length. Names often differ only at an end, so the middle goes."""
    text = _line(name)
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def labels(names: Iterable[object]) -> list[str]:
    """A different label for each different name. Those that would agree show where they differ."""
    texts = list(map(str, names))
    groups = defaultdict(list)
    for name in dict.fromkeys(texts):
        groups[label(name)].append(name)
    found: dict[str, str] = {}
    for shared, group in groups.items():
        lines = [_line(name) for name in group]
        same = takewhile(lambda letters: len(set(letters)) == 1, zip(*lines, strict=False))
        start = len(list(same))
        own = [_from(line, start) for line in lines] if group[1:] else [shared]
        if len(set(own)) < len(own):
            own = [f"{text[: LONGEST_LABEL - 5]} #{n}" for n, text in enumerate(own, 1)]
        found |= zip(group, own, strict=True)
    return [found[name] for name in texts]


def in_hundredths(value: float) -> str:
    """A probability, rounded down so that an edge listed at a threshold is drawn at it."""
    nearest = round(100 * value)
    return f"{(nearest - (nearest / 100 > value)) / 100:.2f}"


def _line(name: object) -> str:
    return printable(" ".join(str(name).split()))


def _from(text: str, start: int) -> str:
    """Both ends of a long text, and its part around `start`."""
    middle = text[max(start - 4, 9) : start + 11]
    return text if len(text) <= LONGEST_LABEL else f"{text[:9]}…{middle}…{text[-6:]}"
