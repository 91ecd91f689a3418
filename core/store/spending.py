"""What a ledger shows."""

from dataclasses import dataclass

import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.paths import expanded
from veilgrid.core.privacy.limits import Limits, window_totals
from veilgrid.core.store.database import connect, tables
from veilgrid.core.store.ledger import Ledger
from veilgrid.core.store.store import PathLike, Store
from veilgrid.core.time.spans import from_seconds
from veilgrid.core.wording import counted


@dataclass(frozen=True)
class Spending:
    """`charges` has a row for each release of each store, and `stores` their sums. For a person in all, a
    whole run is one charge, and counts as one of `periods`.

    `busiest_window` is the most spent in any one window, wherever it begins, where there is a window budget.
    """

    unit: str
    limits: Limits
    spent: float
    busiest_window: float | None
    stores: pd.DataFrame
    charges: pd.DataFrame

    @property
    def remaining(self) -> float | None:
        cap = self.limits.lifetime_budget
        return None if cap is None else max(0.0, round(cap - self.spent, 9))

    def describe(self) -> list[str]:
        limits, charges = self.limits, counted(len(self.charges), "charge")
        lines = [f"Spent: ε = {self.spent:g} in {charges}, by {counted(len(self.stores), 'store')}."]
        if repeats := int((self.charges.edition > 1).sum()):
            lines.append(f"That includes {counted(repeats, 'charge')} for periods that were released again.")
        if limits.lifetime_budget:
            lines.append(
                f"Lifetime budget: ε = {limits.lifetime_budget:g}, of which {self.remaining:g} is left."
            )
        if limits.window:
            which = " that begins where a period does" if limits.aligned else ""
            lines.append(
                f"Window budget: ε = {limits.window_budget:g} in any {limits.window}{which}. "
                f"The most spent in any {limits.window} is {self.busiest_window:g}."
            )
        if limits == Limits():
            lines.append("No window or lifetime budget is set.")
        return lines


def read_spending(source: Store | PathLike) -> Spending:
    """From a store, whose ledger may be in another file, or from a shared ledger itself."""
    store = source if isinstance(source, Store) else store_at(source)
    path = store.ledger_path if store else expanded(str(source))
    if not path.is_file():
        raise VeilgridError(f"The store's ledger is not at {path}.")
    with connect(path) as database:
        database.execute("BEGIN")
        ledger = Ledger(database)
        if not ledger.id or (store and ledger.id != store.identity.ledger_id):
            raise VeilgridError(f"{path} is not the ledger of {store.path if store else 'any store'}.")
        unit, limits, spent, charges = ledger.unit, ledger.limits, ledger.spent, ledger.charges()
    busiest = round(float(window_totals(charges, limits.window).max()), 9) if limits.window else None
    for column in ("start", "end"):
        charges[column] = from_seconds(charges[column], store.timezone if store else "UTC")
    charges = charges.rename(columns={"name": "store"})
    stores = charges.groupby("store_id", sort=False).agg(
        store=("store", "first"),
        start=("start", "min"),
        end=("end", "max"),
        periods=("start", "nunique"),
        epsilon=("epsilon", "first"),
        spent=("epsilon", "sum"),
    )
    charges = charges[["store", "start", "end", "epsilon", "edition"]]
    return Spending(
        unit, limits, round(spent, 9), busiest, stores.reset_index(drop=True).round({"spent": 9}), charges
    )


def store_at(source: PathLike) -> Store | None:
    """None where the file is a shared ledger."""
    path = expanded(source)
    if path.is_file():
        with connect(path) as database:
            if "ledger" in tables(database) and "store" not in tables(database):
                return None
    return Store(path)
