"""The command line. Each command is imported when it is called, so that none pays for the others."""

from pkgutil import resolve_name
from typing import Any

import click

from veilgrid.commands.spelling import as_flag
from veilgrid.core.errors import VeilgridError

COMMANDS = ("app", "inspect", "publish", "query", "export", "ledger", "compare")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"veilgrid.commands.{cmd_name}:command") if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except VeilgridError as error:
            raise click.ClickException(error.sentence.worded(as_flag)) from error


@click.group(cls=_Commands)
@click.version_option(package_name="veilgrid")
def main() -> None:
    """Publish differentially private count maps of location data, period after period."""
