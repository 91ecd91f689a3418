"""`veilgrid inspect`: what Veilgrid makes of a file."""

import json
from dataclasses import asdict

import click

from veilgrid.api.inspecting import inspect
from veilgrid.commands.options import files_argument, reading_options, timezone_option
from veilgrid.commands.spelling import as_flag
from veilgrid.core.reading import Inspection, ReadOptions
from veilgrid.core.reading.rows import Problem


@click.command("inspect")
@files_argument
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@timezone_option
@reading_options
def command(files: tuple[str, ...], as_json: bool, timezone: str | None, reading: ReadOptions) -> None:
    """Show the columns chosen, the rows usable and skipped, and a suggested area.

    The report describes the raw data. It is for the data's holder, not for publishing.
    """
    found = inspect(files, reading=reading, timezone=timezone)
    notes = [note.worded(as_flag) for note in found.notes]
    if as_json:
        report = asdict(found) | {"notes": notes}
        click.echo(json.dumps(report, default=lambda time: time.isoformat(), ensure_ascii=False))
    else:
        click.echo("\n".join(f"{label:<16}{text}" for label, text in _report(found, notes)))
    if not found.rows:
        reasons = "; ".join(f"{rows.rows:,} with {rows.reason}" for rows in found.skipped)
        raise click.ClickException(
            f"No row is usable: {reasons}. Check the columns chosen." if reasons else "The data has no rows."
        )


def _report(found: Inspection, notes: list[str]) -> list[tuple[str, str]]:
    lines = [
        ("Columns", ", ".join(f"{role}: {name}" for role, name in found.columns.items())),
        ("Usable rows", f"{found.rows:,}"),
    ]
    if found.bounds and found.extent:
        lines += [
            ("Times", f"{found.start} to {found.end}" if found.start else "none, so this is one period"),
            ("Extent", ", ".join(f"{edge:.5f}" for edge in found.extent)),
            ("Suggested area", "--bounds=" + ",".join(f"{edge:g}" for edge in found.bounds)),
        ]
    for rows in found.skipped:
        label = "Filtered out" if rows.reason == Problem.FILTERED.reason else "Skipped"
        lines.append((label, f"{rows.rows:,} with {rows.reason}"))
        lines += [("", f"  {example!r}") for example in rows.examples]
    return lines + [("Note", note) for note in notes]
