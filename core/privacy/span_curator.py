"""One budget for a run of periods: parts of it count the whole span, and the rest goes to each period."""

from collections.abc import Callable
from typing import Protocol

from veilgrid.core.arrays import Ints
from veilgrid.core.privacy.noise import Curator
from veilgrid.core.privacy.protection import Protection

NewCurator = Callable[[Ints, Protection], Curator]


class SpanCounts(Protocol):
    """The raw counts of a run's periods."""

    @property
    def fine_side(self) -> int: ...

    def raster(self, index: int) -> Ints: ...

    def summed(self) -> Ints:
        """All periods together, on a grid of `fine_side`."""


class SpanCurator:
    """A row is counted by every part, and by its own period, so it is charged the sum of their shares."""

    def __init__(self, counts: SpanCounts, protection: Protection, new_curator: NewCurator) -> None:
        self.protection, self.fine_side = protection, counts.fine_side
        self._counts, self._new_curator = counts, new_curator
        self._left, self._released = 1.0, 0

    def whole(self, share: float) -> Curator:
        """Holds the sum of all periods, with a share of the budget."""
        if self._released or not 0 < share < self._left:
            raise RuntimeError("That much of the budget is not left.")
        self._left -= share
        return self._new_curator(self._counts.summed(), self.protection.part(share))

    def next_period(self) -> Curator:
        """Holds the next period, with all that is left."""
        self._released += 1
        return self._new_curator(self._counts.raster(self._released - 1), self.protection.part(self._left))
