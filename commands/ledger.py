"""`veilgrid ledger`"""

import json
import sys

import click

import veilgrid
from veilgrid.commands.store_options import store_argument
from veilgrid.core.querying.statement import describe_store
from veilgrid.core.querying.writing import with_iso_times, write_csv
from veilgrid.core.store.spending import Spending, store_at


@click.command("ledger")
@store_argument
@click.option("--json", "form", flag_value="json", help="Print the totals as JSON.")
@click.option("--charges", "form", flag_value="charges", help="Print every charge as CSV.")
def command(store: str, form: str | None) -> None:
    """Show what a store promises and what has been spent. STORE may also be a shared ledger."""
    spending = veilgrid.ledger(store)
    if form == "charges":
        write_csv(spending.charges, sys.stdout.buffer)
    elif form == "json":
        click.echo(json.dumps(_totals(spending), indent=2))
    else:
        if opened := store_at(store):
            facts = describe_store(opened) | veilgrid.guarantee(opened)
            facts["Size"] = f"{opened.bytes_per_period():,.0f} bytes a period."
            click.echo("".join(f"{heading}: {text}\n" for heading, text in facts.items()))
        click.echo(
            "\n".join([*spending.describe(), "", with_iso_times(spending.stores).to_string(index=False)])
        )


def _totals(spending: Spending) -> dict[str, object]:
    limits = spending.limits
    return {
        "unit": spending.unit,
        "spent": spending.spent,
        "lifetime_budget": limits.lifetime_budget,
        "remaining": spending.remaining,
        "window_hours": limits.window and limits.window.hours,
        "window_budget": limits.window_budget,
        "busiest_window": spending.busiest_window,
        "stores": with_iso_times(spending.stores).to_dict("records"),
    }
