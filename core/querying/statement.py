"""A one-page statement of what a store published and what it promises."""

from html import escape

from veilgrid.core.errors import VeilgridError
from veilgrid.core.store.published import MODEL_ASSISTED
from veilgrid.core.store.spending import read_spending
from veilgrid.core.store.store import Store
from veilgrid.core.wording import counted

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
@page {{ margin: 14mm; }}
body {{ font: 15px/1.4 system-ui, sans-serif; color: #1c2430; max-width: 50em; margin: 2em auto;
       padding: 0 1em; overflow-wrap: anywhere; }}
h1 {{ font-size: 1.6em; margin: 0; }}
h2 {{ font-size: 1.1em; color: #1f5f8b; border-bottom: 1px solid #c9d3dd; margin: 1.1em 0 .4em; }}
p {{ color: #55606e; margin: .2em 0; }}
dl {{ display: grid; grid-template-columns: 9em 1fr; gap: .25em 1em; margin: 0; }}
dt {{ font-weight: 600; }}
dd {{ margin: 0; }}
@media print {{ body {{ font-size: 9pt; max-width: none; margin: 0; padding: 0; }} }}
</style>
<h1>{title}</h1>
<p>Privacy statement for count maps published with Veilgrid, under pure ε-differential privacy.</p>
{sections}
</html>
"""
_LIMITS = {
    "Other releases": "Anything published from the same data outside this ledger adds to these figures.",
    "Groups": "Patterns that many people share are meant to show. A group costs the sum of its members' ε.",
    "Public choices": "The area, periods, filter, cap, maps and outages are taken as public, not protected.",
}
_OUTAGES_LISTED = 3


def statement_sections(store: Store) -> dict[str, dict[str, str]]:
    return {
        "What was published": describe_store(store),
        "What it promises": store.guarantee() | {"Ledger": _ledger(store)},
        "What it does not promise": _LIMITS,
    }


def statement_html(store: Store, title: str | None = None) -> str:
    sections = statement_sections(store) | {"How to read the figures": _reading(store)}
    body = "\n".join(f"<h2>{escape(heading)}</h2>\n{_list(facts)}" for heading, facts in sections.items())
    return _PAGE.format(title=escape(title or store.path.name), sections=body)


def describe_store(store: Store) -> dict[str, str]:
    kept, periods = store.parameters, store.periods()
    gaps, again = len(store.gaps()), int((periods.releases > 1).sum())
    span = f"{kept.start:%Y-%m-%d %H:%M} to {periods.end.iloc[-1]:%Y-%m-%d %H:%M} ({kept.timezone})"
    facts = {
        "Periods": f"{len(periods):,} of {kept.period} each, from {span}"
        + (f", with {counted(gaps, 'gap')}." if gaps else ".")
        + (f" Released again, and charged again: {again:,}." if again else ""),
        "Area": "West {}, south {}, east {}, north {}.".format(*kept.grid.bounds),
        "Counts": f"Noisy counts of about {periods.regions.mean():,.0f} regions a period, on a grid of "
        f"{kept.grid.side} by {kept.grid.side} cells of {kept.grid.cell_km2 * 1e6:,.0f} m².",
        "Method": f"{kept.method}, whose forecaster ({kept.forecaster}) learns only from what is public.",
    }
    if where := kept.protection.where:
        facts["Filter"] = f"Only rows where {where} are counted."
    if sites := store.latest_sites():
        facts["Sites"] = (
            f"Rows are counted at the sites of {len(sites.cells):,} public zones or stations. "
            "A place counts all the rows of each site that it holds."
        )
    elif store.support is not None:
        facts["Maps"] = f"Public maps confine counts to {counted(int(store.support.sum()), 'cell')}."
    with store.contents() as contents:
        history, outages = contents.history_span(), contents.outages()
    if history:
        facts["Public history"] = f"Exact counts from {history.describe(kept.timezone)} were declared public."
    if outages:
        latest = "; ".join(outage.describe(kept.timezone) for outage in outages[-_OUTAGES_LISTED:])
        facts["Outages"] = (
            f"Rows were missing in {counted(int(periods.outage.sum()), 'period')}. Latest: {latest}."
        )
    return facts


def _ledger(store: Store) -> str:
    try:
        return " ".join(read_spending(store).describe())
    except VeilgridError:
        return "This store shares a ledger that was not at hand, so other stores' spending is not shown."


def _reading(store: Store) -> dict[str, str]:
    protection = store.parameters.protection
    estimate = "The noisy counts alone, spread evenly inside each region."
    if store.basis() == MODEL_ASSISTED:
        estimate = (
            "Model-assisted: the noisy counts combined with a forecast. A forecast can hide a real change, "
            "so answers from the measurements alone can be asked for too."
        )
    return {
        "noisy_count": "A measurement: the rows counted in a region, plus discrete Laplace noise whose scale "
        "is in the column noise_scale. It can be negative.",
        "estimate": f"The number of {protection.counted_rows}. {estimate}",
        "low, high": f"A 90% interval for that number, which was published with {protection.promise}.",
    }


def _list(facts: dict[str, str]) -> str:
    rows = (f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in facts.items())
    return "\n".join(["<dl>", *rows, "</dl>"])
