"""The privacy unit: what is protected, how its rows are capped, and what a run costs it."""

from dataclasses import dataclass, replace
from numbers import Integral

from veilgrid.core.errors import VeilgridError
from veilgrid.core.wording import Option, counted

MIN_EPSILON, MAX_EPSILON = 1e-4, 100.0
MAX_CAP = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Protection:
    """One of three promises of `epsilon`-differential privacy.

    - With `in_all`, a whole run makes it for each person. `max_per_person` is the most rows of theirs that
      the run counts, and with None the run chooses that.
    - With `max_per_period`, each period makes it for each person, and counts at most so many of their rows.
    - Otherwise each period makes it for each row.

    With `tallied`, a line of the file holds a count, and each thing that it counts is a row. `share` is
    the part of `epsilon` that one measurement may spend. `where` is the filter in words, if there is one.
    """

    epsilon: float
    max_per_period: int | None = None
    in_all: bool = False
    max_per_person: int | None = None
    tallied: bool = False
    where: str = ""
    share: float = 1.0

    def __post_init__(self) -> None:
        if not MIN_EPSILON <= self.epsilon <= MAX_EPSILON:
            raise VeilgridError(f"Epsilon must be from {MIN_EPSILON} to {MAX_EPSILON:g}, not {self.epsilon}.")
        for name, cap in (("max_per_period", self.max_per_period), ("max_per_person", self.max_per_person)):
            if cap is not None and not (isinstance(cap, Integral) and 1 <= cap <= MAX_CAP):
                raise VeilgridError(
                    Option(name), f" must be a whole number, at least 1 and at most {MAX_CAP:,}, not {cap!r}."
                )
        if (self.max_per_period if self.in_all else self.max_per_person) is not None:
            raise mixed_units()

    @property
    def unit(self) -> str:
        return "person" if self.in_all or self.max_per_period else "row"

    @property
    def unit_in_tables(self) -> str:
        return self.unit + ", in all" * self.in_all

    @property
    def sensitivity(self) -> int:
        """The most rows that one unit adds to a run's counts."""
        if self.in_all and self.max_per_person is None:
            raise RuntimeError("The cap has not been chosen yet.")
        return self.max_per_person or self.max_per_period or 1

    @property
    def scale(self) -> float:
        """The noise scale of a count that is given all of the share."""
        return self.sensitivity / (self.epsilon * self.share)

    def at(self, epsilon: float) -> "Protection":
        return replace(self, epsilon=epsilon)

    def part(self, share: float) -> "Protection":
        return replace(self, share=self.share * share)

    def charge(self, periods: int) -> float:
        """What a run of so many periods costs a unit that is in all of them."""
        return self.epsilon * (min(periods, 1) if self.in_all else periods)

    @property
    def promise(self) -> str:
        return (
            f"ε = {self.epsilon:g} {'in all of a run' if self.in_all else 'a period'}, for each {self.unit}"
        )

    @property
    def counted_rows(self) -> str:
        """What a released number is a count of."""
        rows = ("things tallied" if self.tallied else "rows") + (f" where {self.where}" if self.where else "")
        if self.in_all:
            return f"{rows}, scaled up from a sample of each person's"
        if self.max_per_period is None:
            return rows
        return f"{rows}, at most {counted(self.max_per_period, 'row')} of each person in a period"


def mixed_units() -> VeilgridError:
    return VeilgridError(
        "Give a budget either for the whole run (",
        Option("total_epsilon"),
        ", and perhaps ",
        Option("max_per_person"),
        ") or for each period (",
        Option("epsilon"),
        " and ",
        Option("max_per_period"),
        "), not both.",
    )
