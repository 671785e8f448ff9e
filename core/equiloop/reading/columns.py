"""Which columns are the variables, under which names, and where each table keeps them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

from equiloop.basics.errors import InputError
from equiloop.basics.names import fold, listed, natural, quoted, repeated, tidy, unknown
from equiloop.reading import bookkeeping
from equiloop.reading.annotations import Annotations, annotate, is_depth
from equiloop.reading.intake import Intake, parsing
from equiloop.reading.table import Table

_WORD = re.compile(r"[^\s_:;,|/()\[\]]+")
_MOST_WORDS = 8


@dataclass(frozen=True)
class Selection:
    variables: list[str]
    positions: list[list[int]]
    """For each table, the column of each variable."""
    aliases: dict[str, str]
    """The variable behind each folded name of a channel, or of a column before renaming."""
    unchosen: dict[str, str]
    """The other columns, by their folded names."""
    aside: list[set[int]]
    """For each table, the columns that are excluded, or that describe the cells."""
    annotations: list[Annotations]
    """For each table."""
    advice: Callable[[str], str]
    """How to read the data so that a name which is no column becomes one."""
    guides: dict[str, str] = field(default_factory=dict)
    """Each guide's gene, where the files state it."""

    @cached_property
    def inside(self) -> dict[str, list[int]]:
        return _parts(self.variables)

    @cached_property
    def spellings(self) -> set[str]:
        """Of all columns, chosen or not."""
        return {*self.variables, *self.unchosen.values()}

    def has(self, name: str) -> bool:
        return name in self.spellings

    def columns(self, name: str) -> list[str]:
        """The column that has this name or alias, or else the variables that have it as a part."""
        if self.has(name):
            return [name]
        if found := self.aliases.get(fold(name)) or self.unchosen.get(fold(name)):
            return [found]
        return [self.variables[j] for j in self.inside.get(_words(name), [])]

    def only(self, places: Sequence[int]) -> "Selection":
        """For loading some of the variables."""
        positions = [[own[j] for j in places] for own in self.positions]
        return replace(self, variables=[self.variables[j] for j in places], positions=positions)


def _words(name: str) -> str:
    return " ".join(_WORD.findall(fold(name)))


def _parts(names: Sequence[str]) -> dict[str, list[int]]:
    """The names in which each run of words stands: '150Nd_pMEK' and 'pMEK-A' both have 'pmek'."""
    found = defaultdict(list)
    for position, name in enumerate(names):
        words = _WORD.findall(fold(name))[:_MOST_WORDS]
        runs = {" ".join(words[i:j]) for i, j in combinations(range(len(words) + 1), 2)}
        runs |= {run.removesuffix("-a") for run in runs if not run.endswith("hla-a")}
        for run in runs:
            if len(run) > 1 and not run.isdecimal():
                found[run].append(position)
    return found


def admit_header(names: list[str], intake: Intake) -> None:
    """Refuse too many columns of numbers before the rows are read. Counts may have more."""
    if not intake.options.variables:
        options = intake.options
        others = options.condition_column, *options.exclude, *options.batch_column
        aside = set(map(fold, [*others, *options.covariates]))
        keys = [key for key in map(fold, names) if key not in aside and not is_depth(key)]
        named = [key for key in keys if not bookkeeping.ROW_NAMES.fullmatch(key)]
        intake.admit_variables(len(named) - len(bookkeeping.by_name(named)))


class _Columns:
    """A table's columns, to be found by their new names, their own, or their channels'."""

    def __init__(self, table: Table, rename: dict[str, str]) -> None:
        self.table, self.names = table, list(table.columns)
        self.exact: dict[str, list[int]] = {}
        self.folded: dict[str, list[int]] = {}
        self._learn(table.channels or [])
        self._learn(table.columns)
        self.renamed = {old: self.named(old) for old in rename}
        for old, positions in self.renamed.items():
            for position in positions:
                self.names[position] = tidy(rename[old])
        if rename:
            self._learn(self.names)

    def _learn(self, names: list[str]) -> None:
        exact, folded = defaultdict(list), defaultdict(list)
        for position, name in enumerate(names):
            if position != self.table.condition_index:
                exact[name].append(position)
                folded[fold(name)].append(position)
        self.exact |= exact
        self.folded |= folded

    def named(self, name: str) -> list[int]:
        return self.exact.get(tidy(name)) or self.folded.get(fold(name), [])

    @cached_property
    def bookkeeping(self) -> dict[int, str]:
        return bookkeeping.by_name(self.names, self.table.channels) | self.table.not_variables

    @cached_property
    def inside(self) -> dict[str, list[int]]:
        return _parts(self.names)

    def meant(self, name: str) -> list[int]:
        """The columns of this name, or else the measurements that have it as a part of theirs."""
        return self.named(name) or [
            j for j in self.inside.get(_words(name), []) if j not in self.bookkeeping
        ]

    def asked_for(self, name: str) -> int:
        positions = self.meant(name)
        if not positions:
            raise InputError(unknown(name, self.names, "a column") + self.table.advice(name))
        if len(names := {self.names[j] for j in positions}) > 1:
            raise InputError(f"{quoted(name)} fits {listed(sorted(names))}. Give one in full.")
        if len(positions) > 1:
            raise InputError(f"{quoted(name)} fits {len(positions)} columns. Rename all but one.")
        return positions[0]

    def excluded(self, names: list[str], annotations: Annotations) -> set[int]:
        return {j for name in names for j in self.named(name)} | annotations.positions(self.table)

    def aside(self, names: list[str], annotations: Annotations) -> set[int]:
        numbered = (j for j, n in enumerate(self.names) if bookkeeping.ROW_NAMES.fullmatch(fold(n)))
        others = {*numbered, *self.bookkeeping, self.table.condition_index}
        return self.excluded(names, annotations) | {j for j in others if j is not None}

    def measurements(self, excluded: set[int], left_out: dict[str, set[str]]) -> list[int]:
        """The columns that are variables by default. `left_out` gets the others, by reason."""
        table = self.table
        keys = [fold(name) for name in table.channels or table.columns]
        chosen = []
        for position, (key, name) in enumerate(zip(keys, self.names, strict=True)):
            if position in excluded or position == table.condition_index:
                continue
            if bookkeeping.ROW_NAMES.fullmatch(key):
                if any(keys[:position]) and not key and table.holds_numbers(position):
                    raise InputError(
                        f"column {position + 1} has numbers but no name. Name or remove it; "
                        "if commas mark decimals, separate the fields with semicolons."
                    )
            elif position in self.bookkeeping:
                left_out[self.bookkeeping[position]].add(name)
            elif not table.holds_numbers(position):
                left_out["they hold no numbers"].add(name)
            else:
                chosen.append(position)
        return chosen


def select(tables: Sequence[Table], intake: Intake) -> Selection:
    options = intake.options
    if not all(map(tidy, options.rename.values())):
        raise InputError("A column cannot be renamed to an empty name.")
    every = [_Columns(table, options.rename) for table in tables]
    absent = [old for old in options.rename if not any(c.renamed[old] for c in every)]
    obs = [_Columns(t.about_cells, {}) for t in tables if t.about_cells is not t]
    excluded = [name for name in options.exclude if not is_depth(name)]
    absent += [name for name in excluded if not any(c.named(name) for c in every + obs)]
    if absent:
        raise InputError(unknown(absent[0], tables[0].columns, "a column to rename or exclude"))
    left_out: dict[str, set[str]] = defaultdict(set)
    annotations = annotate(tables, intake)
    chosen = [_choose(*pair, left_out, intake) for pair in zip(every, annotations, strict=True)]
    if options.variables:
        _join_by_request(every, chosen, options.variables)
    else:
        _leave_out_counters(tables, chosen, left_out)
    for reason, names in left_out.items():
        intake.notes.append(f"Columns left out, as {reason}: {listed(sorted(names, key=natural))}.")

    # Letter case tells variables apart only where one table has both spellings.
    exact = {key for names in chosen for key in repeated(map(fold, names))}
    keyed = [
        {name if fold(name) in exact else fold(name): (name, at) for name, at in names.items()}
        for names in chosen
    ]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for found in keyed:
        for key, (name, _) in found.items():
            spellings[key][name] += 1
    spelt = {key: max(sorted(seen), key=seen.__getitem__) for key, seen in spellings.items()}
    order = sorted(spelt, key=lambda key: natural(spelt[key]))
    aliases: dict[str, str] = {}
    for columns, found in zip(every, keyed, strict=True):
        if absent := [key for key in order if key not in found]:
            other = next(t for t, has in zip(tables, keyed, strict=True) if absent[0] in has)
            raise InputError(
                f"{columns.table.where} has no numbers for {listed(spelt[k] for k in absent)}, "
                f"unlike {other.where}. Choose columns that all have with --variables, or give "
                "them one name with --rename."
            )
        variable = {at: spelt[key] for key, (_, at) in found.items()}
        for key, at in columns.folded.items():
            if len(at) == 1 and at[0] in variable:
                aliases[key] = variable[at[0]]
    taken = {*aliases, *map(fold, spelt.values())}
    unchosen = {
        key: columns.names[at[0]]
        for columns in every
        for key, at in columns.folded.items()
        if key not in taken and at[0] not in columns.table.not_variables
    }
    return Selection(
        [spelt[key] for key in order],
        [[found[key][1] for key in order] for found in keyed],
        aliases,
        unchosen,
        [c.aside(options.exclude, own) for c, own in zip(every, annotations, strict=True)],
        annotations,
        tables[0].advice,
        {guide: gene for table in tables for guide, gene in table.guides.items()},
    )


def _join_by_request(every: list[_Columns], chosen: list[dict[str, int]], asked: list[str]) -> None:
    """A channel that the files give different markers, or none, keeps the name it was asked by."""
    for name in asked:
        own = [columns.names[columns.asked_for(name)] for columns in every]
        if len(set(map(fold, own))) > 1:
            for found, old in zip(chosen, own, strict=True):
                if old in found:
                    found[tidy(name)] = found.pop(old)


def _leave_out_counters(
    tables: Sequence[Table], chosen: list[dict[str, int]], left_out: dict[str, set[str]]
) -> None:
    """The longest table decides for all, as a few rows show nothing."""
    table, found = max(zip(tables, chosen, strict=True), key=lambda pair: pair[0].length)
    with parsing(table.where):
        counters = {
            name
            for name, j in found.items()
            if table.may_be_whole(j) and bookkeeping.counts_rows(name, table.head(j))
        }
    if 0 < len(counters) < len(found):
        left_out[bookkeeping.COUNTERS] = counters
        keys = set(map(fold, counters))
        chosen[:] = [{n: j for n, j in own.items() if fold(n) not in keys} for own in chosen]


def _choose(
    columns: _Columns, annotations: Annotations, left_out: dict[str, set[str]], intake: Intake
) -> dict[str, int]:
    """The position of each of a table's variables."""
    options = intake.options
    with parsing(columns.table.where):
        excluded = columns.excluded(options.exclude, annotations)
        if options.variables:
            positions = sorted(set(map(columns.asked_for, options.variables)) - excluded)
        else:
            positions = columns.measurements(excluded, left_out)
        if not positions:
            raise InputError("no column of measurements is left. Choose some with --variables.")
        if twice := repeated(columns.names[position] for position in positions):
            raise InputError(f"several columns are named {listed(twice)}. Rename all but one.")
    return {columns.names[position]: position for position in positions}
