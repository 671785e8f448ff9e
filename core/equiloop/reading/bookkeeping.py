"""Columns of numbers that measure no variable: what instruments and programs add to the cells."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from equiloop.basics.names import fold

ROW_NAMES = re.compile(r"|unnamed: \d+|\.\.\.1|__index_level_\d+__")

INSTRUMENT = "time, scatter or instrument channels"
LABELS = "labels (--condition-column takes one as the conditions)"
COMPUTED = "clusters, embeddings or quality measures"
REPEATS = "second readings of a channel"
COUNTERS = "they count the rows"

_NUMBER = r"[ _.]?(id|no|nr|num|number|#|index|idx)"
_CLUSTER = rf"(.*[ _.])?(meta)?cluster(s|ing|x)?({_NUMBER}|[ _.]?(\d+|labels?))?|.*_snn_res.*"
_GROUP = re.compile(
    rf"{_CLUSTER}|(flowsom|r?phenograph|leiden|louvain|k-?means)([^a-z].*)?|orig.ident"
    rf"|((omiq)?file|tube|experiment|sample)({_NUMBER})?"
)
_ANYWHERE = {
    INSTRUMENT: re.compile(
        r"(time|v?[fs]sc)([^a-z0-9].*)?|(acquisition|event|elapsed)?[ _.]?time(stamp)?"
        r"|(event|cell)[ _.]?length|bead[ _.]?dist|(bc_separation|mahalanobis)_dist"
    ),
    LABELS: re.compile(
        rf"index|id|#|row|(cell|(orig(inal)?[ _.]?)?row|original|object|image|omiqfile){_NUMBER}"
        r"|orig.ident|event[ _.]?count(er)?"
        rf"|(events?|file|tube|experiment|batch|replicate|sample|plate|lane|well|donor)({_NUMBER})?"
    ),
    COMPUTED: re.compile(
        rf"{_CLUSTER}"
        r"|(x_)?(flowsom|r?phenograph|leiden|louvain|k-?means|umap|(t|opt|vi|fit|bh)[-_.]?sne|phate"
        r"|trimap|pacmap|diffmap|embedsom|harmony|scvi|flowai|peacoqc)([^a-z].*|[xy])?"
        r"|(doublet|scrublet|s|g2m)[ _.]score|total_counts_.+|log1p_(total_counts|n_genes).*"
        r"|n(count|feature)_.*|n_(counts|genes.*)|(percent|pct)[_.](counts_.*|mt|mito|ribo)"
    ),
}
_ON_A_CYTOMETER = re.compile(
    r"(v?[fsb]sc|fs|ss|forward scatter|side scatter|time|hdr)([^a-z].*)?"
    r"|(pulse[ _])?width|doublet|center|offset|residual|amplitude"
)
_CYTOMETER = re.compile(
    r"(fsc|ssc)([-_. ].*)?|(event|cell)[ _.]?length|(fj)?comp-.*|[a-z]{1,2}\d{2,3}di([^a-z].*)?"
    r"|[fs]s (lin|log|int|peak).*"
)
_COMPONENT = re.compile(r"(?:x_)?pca?[ _.]?(\d+)")
_COMPENSATED = re.compile(r"(?:fj)?comp[-_.](.+)|<(.+)>")
_PULSE = re.compile(r"(.+[-._ ])([a-z]|(?<=-)(?:area|height|width))(?: \(.+\)| : .+)?")
_LEAST_COUNTED = 10
"""So many measured values do not rise in steps of 1 by chance."""


def is_compensated(channel: str) -> bool:
    return bool(_COMPENSATED.fullmatch(fold(channel)))


def numbers_groups(name: str) -> bool:
    """Whether a column of this name sorts the cells, even if it holds numbers."""
    return bool(_GROUP.fullmatch(fold(name)))


def by_name(names: Sequence[str], channels: Sequence[str] | None = None) -> dict[int, str]:
    """The reason to leave out each column whose name gives it away."""
    # FlowJo's tables have 'channel :: marker'.
    keys = [fold(name).partition(" :: ")[0] for name in channels or names]
    markers = [fold(name).rpartition(" :: ")[2] for name in names]
    cytometer = channels is not None or any(map(_CYTOMETER.fullmatch, keys))
    found = dict.fromkeys(_repeats(keys, markers, cytometer=cytometer), REPEATS)
    components = {j: match[1] for j, key in enumerate(keys) if (match := _COMPONENT.fullmatch(key))}
    if {"1", "2"} <= set(components.values()):  # PC1 or PC3 alone is a protein
        found |= dict.fromkeys(components, COMPUTED)
    for j, (key, marker) in enumerate(zip(keys, markers, strict=True)):
        if cytometer and _ON_A_CYTOMETER.fullmatch(key):
            found[j] = INSTRUMENT
        for reason, pattern in _ANYWHERE.items():
            if pattern.fullmatch(key) or (marker != key and pattern.fullmatch(marker)):
                found[j] = reason
    return found


def _repeats(keys: list[str], markers: list[str], *, cytometer: bool) -> list[int]:
    """A pulse's height and width beside its area, and a raw channel beside the compensated one."""
    done = {match[1] or match[2] for key in keys if (match := _COMPENSATED.fullmatch(key))}
    repeats = [j for j, key in enumerate(keys) if key in done]
    pulses: dict[str, dict[str, int]] = defaultdict(dict)
    for j, key in enumerate(keys):
        if match := _PULSE.fullmatch(key):
            pulses[match[1]][match[2][0]] = j
    for stem, parts in pulses.items():
        lettered = stem[:-1] == "hla" or not (cytometer or set(parts) <= set("ahw"))  # as genes are
        # Cyclin A and Cyclin H are proteins, unless scatter is written that way too.
        worded = stem[-1] in "_ " and "w" not in parts and f"fsc{stem[-1]}" not in pulses
        measures = [parts[letter] for letter in "ah" if letter in parts]
        if measures and not (lettered or worded):
            # Older cytometers measure the height, and name the marker there alone.
            kept = next((j for j in measures if markers[j] != keys[j]), measures[0])
            repeats += [j for letter, j in parts.items() if letter in "ahw" and j != kept]
    return repeats


def counts_rows(name: str, head: pd.Series) -> bool:
    """Whether a column's first values number the rows. R calls row numbers X, in any order."""
    if len(head) < _LEAST_COUNTED:
        return False
    values = pd.to_numeric(head.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    if not (values == values.round()).all():
        return False
    if re.fullmatch(r"X(\.\d+)?", name) and len(set(values)) == len(values):
        return True
    return bool(np.mean(np.diff(values) == 1) > 0.8)  # it may start anew with each sample
