"""Names from users' files, made fit for a picture or a document."""

import re

LONGEST_LABEL = 32

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Characters that XML cannot hold are spelled out, as `\\x07`."""
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], text)


def label(name: object) -> str:
    """One line of bounded length. Names often differ only at an end, so the middle goes."""
    text = printable(" ".join(str(name).split()))
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"
