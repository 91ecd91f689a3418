"""The guarantee, in plain words."""

import math
from collections.abc import Sequence

import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.wording import counted

BUDGETS_ADD_UP = (
    "Budgets add up: every store made from the same data spends its ε on top of the others'. "
    "Give them one ledger to track and limit the total."
)
_MEANINGFUL_EPSILON = 10
_DAY = pd.Timedelta(days=1)


def describe_guarantee(parameters: Parameters, releases: Ints, caps: Sequence[int | None]) -> dict[str, str]:
    """Sentences by heading, for a store whose periods, in order, were each released so many times.

    Where a person is protected in all, `caps` has each run's cap, or None for a run that has yet to choose.
    """
    protection = parameters.protection
    if protection.in_all:
        return _in_all(protection, caps)
    if protection.unit == "row":
        unit, someone = "any one row in a period", "someone with one row in"
    else:
        unit, someone = "all of one person's rows in a period", "a person present in"
    # A day that begins inside a period ends inside another.
    touched = math.ceil(_DAY / parameters.period.nominal) + 1
    longer = " (more on a 25-hour day)" if _has_long_days(parameters) else ""

    def cost(periods: int, whose: str) -> str:
        """Of so many periods in a row, where the most were released again."""
        repeats = int(pd.Series(releases - 1).rolling(periods, min_periods=1).sum().max())
        epsilon = protection.charge(periods + repeats)
        again = f", counting {counted(repeats, 'repeated release')}" if repeats else ""
        return f"ε = {epsilon:g} for {whose}{again}. {_effect(epsilon)}"

    return {
        "Protected": _protected(protection),
        "Estimated": _estimated(protection),
        "Per period": cost(1, f"{unit} of {parameters.period}"),
        "Per day": cost(
            touched, f"{someone} each of the {touched:,} periods that any 24 hours can touch{longer}"
        ),
        "In all": cost(len(releases), f"{someone} every period released ({len(releases):,})"),
    }


def _in_all(protection: Protection, caps: Sequence[int | None]) -> dict[str, str]:
    epsilon, runs = protection.epsilon, len(caps)
    most = counted(caps[-1], "row") if caps[-1] else "a fixed number of rows"
    chosen = "" if protection.max_per_person else " Noisy counts choose that cap."
    return {
        "Protected": f"Each person, with all their rows in a run. {'A' if runs == 1 else 'The latest'} run "
        f"counts at most {most} of theirs, chosen at random, and the noise is scaled to that many.{chosen}",
        "Estimated": f"The number of {protection.counted_rows}. The intervals allow for that. "
        "A few very active people cannot be seen, so places that they alone frequent come out low.",
        "Per run": f"ε = {epsilon:g} for all of one person's rows in a run's span. {_effect(epsilon)}",
        "In all": f"ε = {epsilon * runs:g} for a person present in every run ({runs:,}). "
        f"{_effect(epsilon * runs)}",
    }


def _protected(protection: Protection) -> str:
    tally = " A row is one of the things tallied, not a whole line of the file." if protection.tallied else ""
    if protection.max_per_period is None:
        return (
            f"Each row, not each person.{tally} A row lies in one period, so it is charged for that period "
            "alone; someone with several rows is charged for each."
        )
    return (
        f"Each person. A period counts at most {counted(protection.max_per_period, 'row')} of theirs, "
        f"chosen at random, and the noise is scaled to that many.{tally}"
    )


def _estimated(protection: Protection) -> str:
    number = f"The number of {protection.counted_rows}."
    if protection.max_per_period is None:
        return number
    return f"{number} Estimates and intervals leave out rows over the cap, so the full count can be higher."


def _effect(epsilon: float) -> str:
    if epsilon > _MEANINGFUL_EPSILON:
        return "That is too large to promise real protection."
    factor = math.ceil(math.exp(epsilon) * 100) / 100 if epsilon < 4 else math.ceil(math.exp(epsilon))
    return f"Leaving that data out would change the chance of any result by a factor of at most {factor:,}."


def _has_long_days(parameters: Parameters) -> bool:
    seasons = parameters.start + pd.to_timedelta([0, 91, 182, 273], "D")
    return not parameters.period.on_clock and len({time.utcoffset() for time in seasons}) > 1
