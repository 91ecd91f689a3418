"""Limits on spending, and the arithmetic that checks charges against them."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.time.length import Length
from veilgrid.core.time.spans import from_seconds, to_seconds
from veilgrid.core.wording import Option

_ROUNDING = 1 + 1e-9  # three periods at 0.1 fit a budget of 0.3


@dataclass(frozen=True, kw_only=True)
class Limits:
    """At most `window_budget` in any `window` of time (w-event privacy), and `lifetime_budget` in all.

    With `aligned`, the budget binds only the windows that begin where a period does. Ledgers of format 1
    promised that much, and a limit cannot be raised, so holding them to more could stop them for good.
    """

    window: Length | None = None
    window_budget: float | None = None
    lifetime_budget: float | None = None
    aligned: bool = False

    def __post_init__(self) -> None:
        if (self.window is None) != (self.window_budget is None):
            raise VeilgridError(
                "Give ", Option("window"), " and ", Option("window_budget"), " together, as in 24h and 10."
            )
        for budget in (self.window_budget, self.lifetime_budget):
            if budget is not None and not 0 < budget < math.inf:
                raise VeilgridError(f"A budget must be a positive number, not {budget}.")

    def tightened(self, asked: "Limits") -> "Limits":
        """These limits with the `asked` ones. A limit is a promise: it may be added or lowered only."""
        if self.window is not None and asked.window not in (None, self.window):
            raise VeilgridError(f"The ledger's window is {self.window}, and cannot change.")
        return replace(
            self,
            window=self.window or asked.window,
            window_budget=_lowered("window", self.window_budget, asked.window_budget),
            lifetime_budget=_lowered("lifetime", self.lifetime_budget, asked.lifetime_budget),
        )

    def check(self, bill: pd.DataFrame, nearby: pd.DataFrame, spent: float, timezone: str) -> None:
        """Refuses the charges in `bill`, given those `nearby` in time and all that is `spent`."""
        self._check_lifetime(spent, bill.epsilon.sum())
        self._check_windows(pd.concat([nearby.assign(new=0), bill.assign(new=1)]), timezone)

    def _check_lifetime(self, spent: float, wanted: float) -> None:
        if self.lifetime_budget and spent + wanted > self.lifetime_budget * _ROUNDING:
            raise VeilgridError(
                f"These periods need ε = {wanted:g}, but {spent:g} of the lifetime budget of "
                f"{self.lifetime_budget:g} is spent. No noise was drawn for them."
            )

    def _check_windows(self, charges: pd.DataFrame, timezone: str) -> None:
        if self.window is None or self.window_budget is None:
            return
        totals = window_totals(charges, self.window, self.aligned)
        # Windows that were overspent before the limit was set bar only the periods that they hold.
        touched = window_totals(charges.assign(epsilon=charges.new), self.window, self.aligned)
        over = totals[(touched.to_numpy() > 0) & (totals > self.window_budget * _ROUNDING)]
        if len(over):
            opens = from_seconds(over.index, timezone)[0].isoformat()
            why = "" if self.aligned else " A window pays for every period that it touches, even in part."
            raise VeilgridError(
                f"The {self.window} from {opens} would spend ε = {over.iloc[0]:g}, over the window budget "
                f"of {self.window_budget:g}.{why} No noise was drawn for these periods."
            )


def window_totals(charges: pd.DataFrame, window: Length, aligned: bool = False) -> "pd.Series[float]":
    """By the second in which it opens, the epsilon of all charges that a window touches.

    The costliest windows open in a period's last second, so those are the ones listed, or with `aligned`
    those that open in its first. `charges` has start and end in seconds, epsilon, and the `clock` that its
    periods keep to, on which the window is measured: a week touches eight days, even if the clocks change.
    """
    charges = charges.sort_values("start", ignore_index=True)
    edges = charges.start if aligned else charges.end
    closes = np.zeros(len(charges), np.int64)
    for clock, own in edges.groupby(charges.clock):
        wall = from_seconds(own, str(clock)).tz_localize(None) + window.times(1)
        summer = np.ones(len(wall), bool)
        closes[own.index] = to_seconds(wall.tz_localize(str(clock), summer, "shift_forward"))
    opens, ended = edges - (not aligned), charges.sort_values("end")
    begun_by, ended_by = (np.concatenate([[0], rows.epsilon.cumsum()]) for rows in (charges, ended))
    totals = begun_by[np.searchsorted(charges.start, closes)]
    return pd.Series(totals - ended_by[np.searchsorted(ended.end, opens, "right")], opens)


def _lowered(kind: str, budget: float | None, asked: float | None) -> float | None:
    if budget and asked and asked > budget:
        raise VeilgridError(f"The ledger's {kind} budget is {budget:g}. It can be lowered, but not raised.")
    return asked or budget
