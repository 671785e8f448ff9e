"""The commands that analyse a study, on this machine or on a server."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from equiloop import __version__
from equiloop.analyses import KINDS, options_model
from equiloop.basics.errors import InputError
from equiloop.basics.spelling import flag_name
from equiloop.running.arguments import WITHOUT_DATA, ScoreOptions, parse_with_reading
from equiloop.running.folders import result_folder
from equiloop_service.cli import flags, jobs, printing
from equiloop_service.cli.flags import Command, Flag

METHODS = tuple(kind for kind in ("search", "llc") if kind in KINDS)
"""The kinds that `run` chooses between. Every other kind is a command of its name."""
DATA_HELP = (
    "DATA are files, folders or zips of CSV, TSV, Excel, FCS, Parquet or AnnData: one file a "
    "condition, or one table with a condition column."
)


def run_command() -> click.Command:
    fields = {method: options_model(method).model_fields for method in METHODS}
    common = {n: f for n, f in fields[METHODS[0]].items() if all(n in o for o in fields.values())}
    own = [
        flag
        for method, its in fields.items()
        for flag in flags.model_flags(
            {name: field for name, field in its.items() if name not in common},
            f"With --method {method}",
        )
    ]
    choices = " ".join(f"{m}: {flags.help_of(options_model(m)).splitlines()[0]}" for m in METHODS)
    method = Flag("--method", type=click.Choice(METHODS), help=f"{choices} [default: {METHODS[0]}]")
    return _command(
        "run",
        "Learn the network, with the probability of each edge.",
        _run,
        [method, *flags.model_flags(common, "The analysis"), *own],
    )


def kind_command(kind: str) -> click.Command:
    model = options_model(kind)
    own = flags.model_flags(model.model_fields, "The analysis")
    return _command(kind, flags.help_of(model), partial(_analyse, kind), own)


def _command(name: str, text: str, callback: Any, own: Sequence[Flag]) -> click.Command:
    where = "Where it runs"
    parameters = [
        *flags.data_parameters(required=name not in WITHOUT_DATA),
        Flag("--out", metavar="FOLDER", type=Path, help="Where the result's files go. [required]"),
        *own,
        *flags.reading_flags(),
        Flag(
            "--workers",
            type=click.IntRange(min=1),
            section=where,
            help="How many of this machine's cores to use. [default: all]",
        ),
        Flag("--server", metavar="URL", section=where, help="Run there, with EQUILOOP_TOKEN."),
        Flag("--label", section=where, help="With --server: the job's name in lists."),
        Flag(
            "--detach",
            is_flag=True,
            section=where,
            help="With --server, and in place of --out: print the job's id and do not wait.",
        ),
        Flag("--quiet", is_flag=True, section=where, help="No progress bar and no summary."),
    ]
    return Command(name, callback=callback, params=parameters, help=f"{text}\n\n{DATA_HELP}")


def _run(method: str = METHODS[0], **values: Any) -> None:
    for other in METHODS:
        foreign = options_model(other).model_fields.keys() - options_model(method).model_fields
        if stray := [name for name in values if name in foreign]:
            raise InputError(f"{flag_name(stray[0])} goes with --method {other}, not {method}.")
    _analyse(method, **values)


def _analyse(
    kind: str,
    *,
    data: Sequence[str] = (),
    design: str | None = None,
    out: Path | None = None,
    workers: int | None = None,
    server: str | None = None,
    label: str = "",
    detach: bool = False,
    quiet: bool = False,
    **values: Any,
) -> None:
    if server is None and (detach or label):
        raise InputError(f"{'--detach' if detach else '--label'} goes with --server.")
    if server is not None and workers:
        raise InputError("--workers is for this machine. A server shares out its own.")
    if detach == (out is not None):
        raise InputError(
            "--detach writes no files: leave out --out, and use `equiloop jobs download` later."
            if detach
            else "Say where the result goes, with --out FOLDER."
        )
    options, how = parse_with_reading(options_model(kind), values, flag_name)
    source = (list(data) or None, design)
    checked = options.model_dump(exclude_unset=True) | dict(how)
    if out is None:
        with jobs.connected(server) as client:
            click.echo(client.submit(kind, *source, name=label, **checked).id)
        return
    with result_folder(out, data) as folder:
        if server is None:
            from equiloop.running.api import HERE

            result = HERE.run(kind, *source, workers=workers, progress=not quiet, **checked)
            result.save(folder.staging)
        else:
            with jobs.connected(server) as client:
                job = client.submit(kind, *source, name=label, **checked)
                client.fetch(client.follow(job, progress=not quiet), folder.staging)
    printing.report(folder, quiet=quiet)


def score_command() -> click.Command:
    parameters = [
        *flags.data_parameters(required=True),
        Flag("--json", "as_json", is_flag=True, help="Print an object with neg_log_evidence."),
        *flags.model_flags(ScoreOptions.model_fields, "The graph and the model"),
        *flags.reading_flags(),
    ]
    text = f"{flags.help_of(ScoreOptions)}\n\n{DATA_HELP}"
    return Command("score", callback=_score, params=parameters, help=text)


def _score(
    data: Sequence[str], design: str | None = None, as_json: bool = False, **values: Any
) -> None:
    options, how = parse_with_reading(ScoreOptions, values, flag_name)
    from equiloop.running import api

    study = api.as_study(list(data), design, how)
    value = api.score(study, **dict(options))
    if as_json:
        record = {
            "neg_log_evidence": value,
            "options": options.model_dump(mode="json"),
            "data_hash": study.fingerprint,
            "version": __version__,
            "notes": study.notes,
        }
        click.echo(json.dumps(record, allow_nan=False))
    else:
        click.echo(f"Negative log evidence: {value:.2f}")
        printing.notes(study.notes)
