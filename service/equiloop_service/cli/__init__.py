"""The `equiloop` command. Commands import heavy libraries when they run, so `--help` is quick."""

import atexit
import gc
import io
import signal
import sys
from functools import partial
from typing import Any, NoReturn

import click

from equiloop import __version__
from equiloop.analyses import KINDS
from equiloop.basics.errors import InputError
from equiloop.basics.names import unknown
from equiloop.basics.spelling import with_flags
from equiloop.running.machine import ALLOCATIONS
from equiloop_service import admin
from equiloop_service.cli import analyses, drawing, jobs, serving, studies
from equiloop_service.cli.flags import Builder

REFUSED, INTERRUPTED = 2, 128 + signal.SIGINT

SECTIONS: dict[str, dict[str, click.Command | Builder]] = {
    "Analyses": {
        "run": analyses.run_command,
        **{k: partial(analyses.kind_command, k) for k in KINDS if k not in analyses.METHODS},
        "score": analyses.score_command,
        "draw": drawing.draw_command,
    },
    "Getting started": {
        "demo": serving.demo,
        "simulate": studies.simulate,
        "template": studies.template_command,
    },
    "The service": {
        "serve": serving.serve,
        "jobs": jobs.jobs,
        **{str(command.name): command for command in admin.COMMANDS},
    },
}
COMMANDS = {name: command for section in SECTIONS.values() for name, command in section.items()}


class Equiloop(click.Group):
    """Builds a command only when it is asked for, and ends every refusal in the same way."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in analyses.METHODS:
            raise InputError(f"The command for this is: equiloop run --method {cmd_name}")
        if cmd_name not in COMMANDS:
            raise InputError(unknown(cmd_name, COMMANDS, "a command"))
        command = COMMANDS[cmd_name]
        return command if isinstance(command, click.Command) else command()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl(
                    [(n, c.get_short_help_str(200)) for n, c in commands.items() if c]
                )

    def main(self, *args: Any, **settings: Any) -> NoReturn:
        settings["standalone_mode"] = False
        if isinstance(sys.stdout, io.TextIOWrapper):  # as Python has it for standard error
            sys.stdout.reconfigure(errors="backslashreplace")
        gc.set_threshold(ALLOCATIONS)
        atexit.register(gc.freeze)  # or Python's last collections take a fifth of a small run
        try:
            sys.exit(super().main(*args, **settings) or 0)
        except click.exceptions.NoArgsIsHelpError as error:
            _leave(error.format_message(), REFUSED)
        except click.ClickException as error:
            _leave(f"Error: {error.format_message()}", error.exit_code)
        except InputError as error:
            _leave(f"Error: {with_flags(str(error))}", REFUSED)
        except OSError as error:
            _leave(f"Error: {error}", 1)
        except click.Abort as error:
            _leave(" ".join(["Stopped.", *getattr(error.__cause__, "__notes__", ())]), INTERRUPTED)


def _leave(message: str, status: int) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(status)


@click.group(cls=Equiloop, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="equiloop")
def main() -> None:
    """Causal networks with feedback loops, learnt from cells under drugs and knockouts."""
