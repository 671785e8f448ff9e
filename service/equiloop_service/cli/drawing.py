"""The command that draws a saved result again."""

from pathlib import Path
from typing import Any

import click

from equiloop.basics.errors import InputError
from equiloop.basics.spelling import flag_name
from equiloop.running.arguments import parse
from equiloop.running.folders import result_folder
from equiloop.views.view import View, in_address
from equiloop_service.cli import flags
from equiloop_service.cli.flags import Command, Flag


def draw_command() -> click.Command:
    fields = {name: field for name, field in View.model_fields.items() if name != "moved"}
    parameters = [
        click.Argument(["result"], type=Path),
        Flag("--out", metavar="FOLDER", type=Path, required=True, help="Where the files go."),
        *flags.model_flags(fields, "The network"),
        Flag(
            "--view",
            metavar="ADDRESS",
            section="The network",
            help="Start from the view in this address of the dashboard, with its moved nodes.",
        ),
    ]
    text = "Draw a result's pictures, exports and report again.\n\nRESULT is a result's folder."
    return Command("draw", callback=_draw, params=parameters, help=text)


def _draw(result: Path, out: Path, view: str = "", **values: Any) -> None:
    shown = parse(View, (in_address(view) if view else {}) | values, flag_name)
    if (out / "result.json").exists():
        raise InputError(f"{out} holds a result, which should stay whole. Choose another folder.")
    from equiloop.result import Result

    drawings = Result.load(result).drawings(shown)
    with result_folder(out) as folder:
        for name, make in drawings.items():
            (folder.staging / name).write_bytes(make())
    if folder.earlier:
        click.echo(f"The earlier drawings are now in {folder.earlier}.")
    click.echo(f"The drawings are in {folder.path}. Start with report.html.")
