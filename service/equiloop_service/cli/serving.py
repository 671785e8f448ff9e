"""The commands that start the service."""

from typing import Any

import click
from pydantic import SecretStr

from equiloop.arguments import bare, parse
from equiloop_service.cli import flags
from equiloop_service.cli.flags import Command
from equiloop_service.schemas import Limits


def serve_command() -> click.Command:
    from equiloop_service.settings import Settings

    # Other users of a machine can read a command line, so secrets come from the environment alone.
    fields = {n: f for n, f in Settings.model_fields.items() if bare(f.annotation) is not SecretStr}
    limits = {name: fields.pop(name) for name in Limits.model_fields}

    def serve(**values: Any) -> None:
        settings = parse(Settings, values, flags.flag_name)
        from equiloop_service import server

        server.serve(settings)

    text = (
        "Run the lab's service: the REST API, the dashboard and Ray.\n\n"
        "Each flag can be set in the environment too, as EQUILOOP_DATA_DIR and so on. The first "
        "token comes from EQUILOOP_TOKEN, or is made and printed. EQUILOOP_DATABASE_URL names a "
        "PostgreSQL database to use in place of SQLite."
    )
    parameters = [*flags.model_flags(fields, "Options"), *flags.model_flags(limits, "Limits")]
    return Command("serve", callback=serve, params=list(parameters), help=text)


@click.command()
@click.option(
    "--stay", is_flag=True, help="Keep the service up until Ctrl-C, to try the dashboard."
)
def demo(stay: bool) -> None:
    """Find a simulated pathway on a temporary service, and compare it with the truth."""
    from equiloop_service.demo import run_demo

    run_demo(stay=stay)
