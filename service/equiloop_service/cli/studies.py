"""The commands that write files to start from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import click

from equiloop import reading
from equiloop.basics.errors import InputError
from equiloop.basics.names import counted, listed
from equiloop.basics.options import InterventionType
from equiloop.basics.spelling import flag_name
from equiloop.reading.options import ReadOptions
from equiloop.running.arguments import parse
from equiloop_service.cli import flags, printing
from equiloop_service.cli.analyses import DATA_HELP
from equiloop_service.cli.flags import Command, Flag


def template_command() -> click.Command:
    parameters = [
        click.Argument(["data"], nargs=-1, required=True),
        Flag("--out", metavar="FILE", type=Path, help="A new CSV file. [default: print it]"),
        *flags.reading_flags(),
    ]
    text = f"Write a design to fill in, with a row for each condition.\n\n{DATA_HELP}"
    return Command("template", callback=_template, params=parameters, help=text)


def _template(data: Sequence[str], out: Path | None = None, **values: Any) -> None:
    how = parse(ReadOptions, values, flag_name)
    if out and out.exists():
        raise InputError(f"{out} exists already. Choose another name.")
    if out and (out.suffix.lower() != ".csv" or not out.parent.is_dir()):
        raise InputError(f"{out} should be a name that ends in .csv, in a folder that exists.")
    from equiloop.views.tables import to_csv

    found = reading.survey(list(data), how)
    if out is None:
        click.echo(to_csv(found.template), nl=False)
        return
    with out.open("xb") as file:
        file.write(to_csv(found.template))
    printing.paragraph(
        f"{out} lists {counted(len(found.cells), 'condition')}. Give each its target and type, "
        "with a row for each intervention. Leave both empty for a control, and delete the row of "
        "a condition that should be left out."
    )
    printing.paragraph(f"Targets: {listed(found.variables, 60)}.")
    printing.paragraph(f"Types: {listed(get_args(InterventionType))}.")
    printing.notes(found.notes)


@click.command(context_settings={"show_default": True})
@click.option("--out", metavar="FOLDER", type=Path, required=True, help="Where the files go.")
@click.option("--variables", type=click.IntRange(2, 2000), default=8)
@click.option("--edges", type=click.IntRange(min=0), show_default="1.25 a variable")
@click.option("--loops", type=click.IntRange(min=0), default=1, help="Edges that feed back.")
@click.option("--confounders", type=click.IntRange(0, 2000), default=0, help="Hidden causes.")
@click.option(
    "--targets", type=click.IntRange(min=0), show_default="all", help="One condition each."
)
@click.option("--type", "kind", type=click.Choice(get_args(InterventionType)), default="abundance")
@click.option("--cells", type=click.IntRange(min=1), default=500, help="In each condition.")
@click.option("--noise", type=click.Choice(["gaussian", "sech"]), default="gaussian")
@click.option("--seed", type=click.IntRange(min=0), default=0)
def simulate(
    out: Path,
    variables: int,
    targets: int | None,
    kind: InterventionType,
    cells: int,
    noise: Any,
    seed: int,
    **shape: Any,
) -> None:
    """Write a simulated study: its data, design and true graph."""
    from equiloop.simulate import System, screen, simulate

    if targets and targets > variables:
        raise InputError(f"--targets {targets} is more than the {variables} variables.")
    system = System.random(variables, seed=seed, **shape)
    design = screen(system.variables[:targets], kind)
    paths = simulate(system, design, cells=cells, noise=noise, seed=seed).write(out)
    click.echo("\n".join(map(str, paths)))
