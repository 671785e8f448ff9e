"""The commands that start the service."""

from typing import Any

import click
from pydantic import SecretStr

from equiloop.basics.spelling import flag_name
from equiloop.running.arguments import bare, parse
from equiloop_service.cli import flags
from equiloop_service.cli.flags import Command


class _Serve(Command):
    """Its flags are made late: the settings' library would double the time of `equiloop --help`."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        from equiloop_service.schemas import Limits
        from equiloop_service.settings import Settings

        if not self.params:
            # Other users of a machine can read a command line, so no secret is a flag.
            every = Settings.model_fields.items()
            fields = {name: f for name, f in every if bare(f.annotation) is not SecretStr}
            limits = {name: fields.pop(name) for name in Limits.model_fields}
            self.params += flags.model_flags(fields, "Options")
            self.params += flags.model_flags(limits, "Limits")
        return super().get_params(ctx)


@click.command(cls=_Serve)
def serve(**values: Any) -> None:
    """Run the lab's service: the REST API, the dashboard and Ray.

    Each flag can be set in the environment too, as EQUILOOP_DATA_DIR and so on. The first token
    comes from EQUILOOP_TOKEN, or is made and printed. EQUILOOP_DATABASE_URL names a PostgreSQL
    database to use in place of SQLite.
    """
    from equiloop_service.settings import Settings

    settings = parse(Settings, values, flag_name)
    from equiloop_service import server

    server.serve(settings)


@click.command()
@click.option(
    "--stay", is_flag=True, help="Keep the service up until Ctrl-C, to try the dashboard."
)
def demo(stay: bool) -> None:
    """Find a simulated pathway on a temporary service, and compare it with the truth."""
    from equiloop_service.demo import run_demo

    run_demo(stay=stay)
