"""The privacy unit: what is protected, how its rows are capped, and what a period costs it."""

from dataclasses import dataclass, replace
from numbers import Integral

from veilgrid.core.errors import VeilgridError
from veilgrid.core.wording import Option, counted

MIN_EPSILON, MAX_EPSILON = 1e-4, 100.0
MAX_CAP = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Protection:
    """Each period is `epsilon`-differentially private for one row or, given a cap, for one person.

    `max_per_period` is the most rows of one person that a period counts. With `tallied`, a line of the
    file holds a count, and each thing that it counts is a row.
    """

    epsilon: float
    max_per_period: int | None = None
    tallied: bool = False

    def __post_init__(self) -> None:
        if not MIN_EPSILON <= self.epsilon <= MAX_EPSILON:
            raise VeilgridError(f"Epsilon must be from {MIN_EPSILON} to {MAX_EPSILON:g}, not {self.epsilon}.")
        if not (isinstance(self.sensitivity, Integral) and 1 <= self.sensitivity <= MAX_CAP):
            raise VeilgridError(
                Option("max_per_period"),
                f" must be a whole number, at least 1 and at most {MAX_CAP:,}, not {self.max_per_period!r}.",
            )

    @property
    def unit(self) -> str:
        return "row" if self.max_per_period is None else "person"

    @property
    def sensitivity(self) -> int:
        """The most rows that one unit adds to a period."""
        return 1 if self.max_per_period is None else self.max_per_period

    @property
    def scale(self) -> float:
        """The noise scale of a count that is given the whole budget."""
        return self.sensitivity / self.epsilon

    def at(self, epsilon: float) -> "Protection":
        return replace(self, epsilon=epsilon)

    def charge(self, periods: int) -> float:
        """What so many periods cost a unit that is in all of them."""
        return self.epsilon * periods

    @property
    def promise(self) -> str:
        return f"ε = {self.epsilon:g} a period, for each {self.unit}"

    @property
    def counted_rows(self) -> str:
        """What a released number is a count of."""
        rows = "things tallied" if self.tallied else "rows"
        if self.max_per_period is None:
            return rows
        return f"{rows}, at most {counted(self.max_per_period, 'row')} of each person in a period"
