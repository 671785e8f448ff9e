"""What the options leave to the data, settled before any analysis starts."""

from dataclasses import replace
from typing import TypeVar

from equiloop.analyses.check.options import CheckOptions
from equiloop.basics.errors import located
from equiloop.basics.names import counted, fold, listed
from equiloop.basics.options import DataOptions, Hyperparameters, Options
from equiloop.data import gaps, groups
from equiloop.data.study import Study
from equiloop.data.transforms import choice_notes, chosen

Settings = TypeVar("Settings", bound=Options)


def settled(study: Study, asked: Settings) -> tuple[Study, Settings]:
    """The study that the model can take, with notes of what was chosen, and the options to use."""
    if isinstance(asked, DataOptions):
        study = _chosen_cells(study, asked.where)
        study = (
            gaps.with_stand_ins(study) if _keeps_gaps(study, asked) else gaps.complete_rows(study)
        )
        study = _with_groups_sorted_out(study, asked)
    options, notes = asked, list(study.notes)
    if isinstance(asked, Hyperparameters) and asked.model == "paper":
        if own := asked.of_the_paper(dict(asked)):
            notes.append(f"The paper's model was used, since only it has this {own[0]}.")
        unknown = [c for c in study.conditions if any(i.type == "unknown" for i in c.interventions)]
        if unknown:
            names = listed(c.name for c in unknown)
            notes.append(
                f"The paper's model has no term for unknown targets, and leaves out {names}."
            )
            study = replace(
                study, conditions=tuple(c for c in study.conditions if c not in unknown)
            )
    if isinstance(asked, DataOptions):
        options = chosen(study, asked)
        notes += choice_notes(asked, options)
    return study if len(notes) == len(study.notes) else replace(study, notes=tuple(notes)), options


def _keeps_gaps(study: Study, options: Options) -> bool:
    if isinstance(options, Hyperparameters) and gaps.has_gaps(study):
        from equiloop.structure.posing import is_screen  # brings numba, which a check never needs

        return _is_full(options) and not is_screen(gaps.with_stand_ins(study), options)
    return isinstance(options, CheckOptions)


def _is_full(options: Options) -> bool:
    return isinstance(options, Hyperparameters) and options.model == "full"


def _chosen_cells(study: Study, where: list[str]) -> Study:
    if not where:
        return study
    with located("--where"):
        kept = groups.where(study, where)
    before, after = (sum(len(c.cells) for c in s.conditions) for s in (study, kept))
    note = f"Only {after:,} of {counted(before, 'cell')} are used: those with {listed(where)}."
    names = {c.name for c in kept.conditions}
    if gone := [c.name for c in study.conditions if c.name not in names]:
        note += f" There are none in {listed(gone)}."
    return replace(kept, notes=(*study.notes, note))


def _with_groups_sorted_out(study: Study, options: DataOptions) -> Study:
    """Only the groupings that differ stay, and one that the job goes `by`."""
    if not study.conditions or not study.conditions[0].groups:
        return study
    if by := fold(getattr(options, "by", "")):
        groups.column(study, getattr(options, "by", ""))  # a misspelling is told all the names
    within, between = groups.sorted_out(study)
    conditions = tuple(
        replace(
            c,
            labels={**c.labels, **{name: c.groups[name] for name in between}},
            groups={
                name: texts
                for name, texts in c.groups.items()
                if name in within or (fold(name) == by and name not in between)
            },
        )
        for c in study.conditions
    )
    notes = []
    if _is_full(options) and (names := sorted(within + between)):
        notes.append(
            f"The differences in mean between the groups of {listed(names)} are allowed for, and "
            "make no edges. If these groups are treatments, read them with --condition-column."
        )
    elif within:
        notes.append(
            f"The groups of {listed(within)} differ, and only the full model allows for that. "
            "Here they are pooled: choose one with --where."
        )
    return replace(study, conditions=conditions, notes=(*study.notes, *notes))
