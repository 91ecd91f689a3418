"""The command line. Each command is imported when it is called, so that none pays for the others."""

import errno
import os
import sys
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import click

from veilgrid.commands.spelling import as_flag
from veilgrid.core.errors import VeilgridError

COMMANDS = ("app", "inspect", "publish", "query", "export", "report", "ledger", "compare")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"veilgrid.commands.{cmd_name}:command") if cmd_name in COMMANDS else None

    def main(self, *args: Any, **options: Any) -> Any:
        if sys.stdout is None:  # closed, so a command that prints must fail, and any other work as usual
            sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
        try:
            return super().main(*args, **options)
        except OSError as error:
            cause = "it is closed" if error.errno == errno.EBADF else error.strerror or error
            if error.filename:
                sys.exit(f"Error: {error.filename} cannot be used: {cause}.")
            # Python would try what is still buffered again at exit, with a traceback.
            with suppress(OSError):
                sys.stdout.close()
            sys.exit(f"Error: The output cannot be written: {cause}.")

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except VeilgridError as error:
            raise click.ClickException(error.sentence.worded(as_flag)) from error


@click.group(cls=_Commands)
@click.version_option(package_name="veilgrid")
def main() -> None:
    """Publish differentially private count maps of location data, period after period."""
