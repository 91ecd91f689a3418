"""The guarantee, in plain words."""

import math

import pandas as pd

from veilgrid.core.store.parameters import Parameters
from veilgrid.core.time.spans import describe_length
from veilgrid.core.wording import counted

BUDGETS_ADD_UP = (
    "Budgets add up: every store made from the same data spends its ε on top of the others'. "
    "Give them one ledger (--ledger) to track and limit the total."
)
_MEANINGFUL_EPSILON = 10
_DAY = pd.Timedelta(days=1)


def describe_guarantee(parameters: Parameters, periods: int) -> dict[str, str]:
    """Sentences by heading, for a store that has released so many periods."""
    epsilon, cap = parameters.epsilon, parameters.max_per_period
    if cap is None:
        protected = (
            "Each row, not each person. A row lies in one period, so it is charged once; "
            "someone with several rows is charged for each."
        )
        unit, someone = "any one row in a period", "someone with one row in"
    else:
        protected = (
            f"Each person. A period counts at most {counted(cap, 'row')} of theirs, chosen at random, "
            "and the noise is scaled to that many."
        )
        unit, someone = "all of one person's rows in a period", "a person present in"
    per_day = math.ceil(_DAY / parameters.period)
    in_a_day = f"each of a day's {per_day:,} periods" if per_day > 1 else "a day's one period"
    longer = " (more on a 25-hour day)" if _has_long_days(parameters) else ""
    return {
        "Protected": protected,
        "Per period": f"ε = {epsilon:g} for {unit} of {describe_length(parameters.period)}. "
        f"{_effect(epsilon)}",
        "Per day": f"ε = {epsilon * per_day:g} for {someone} {in_a_day}{longer}. "
        f"{_effect(epsilon * per_day)}",
        "In all": f"ε = {epsilon * periods:g} for {someone} every period released ({periods:,}). "
        f"{_effect(epsilon * periods)}",
    }


def _effect(epsilon: float) -> str:
    if epsilon > _MEANINGFUL_EPSILON:
        return "That is too large to promise real protection."
    factor = math.ceil(math.exp(epsilon) * 100) / 100 if epsilon < 4 else math.ceil(math.exp(epsilon))
    return f"Leaving that data out would change the chance of any result by a factor of at most {factor:,}."


def _has_long_days(parameters: Parameters) -> bool:
    seasons = parameters.start + pd.to_timedelta([0, 91, 182, 273], "D")
    return parameters.clock == "UTC" and len({time.utcoffset() for time in seasons}) > 1
