"""Sums over a store's periods."""

from collections.abc import Iterator

from veilgrid.core.answers.moments import Answers, Moments
from veilgrid.core.answers.sums import Period, Sums
from veilgrid.core.arrays import Ints
from veilgrid.core.store.published import MODEL_ASSISTED, answers_from
from veilgrid.core.store.store import Store


class StoredSums(Sums):
    """Of the periods that a store held when this was made, numbered as the rows of `Store.periods`."""

    def __init__(self, store: Store, *, measurements_only: bool = False) -> None:
        with store.contents() as contents:
            self.starts, self.ends = contents.periods().T[:2]
        self.basis = store.basis(measurements_only)

        def read(chosen: Ints) -> Iterator[Period]:
            for period in store.read(self.starts[chosen], measurements_only=measurements_only):
                yield Period(period.model, period.pool, period.sites)

        super().__init__(store.grid.side, len(self.starts), read)

    def answers(self, moments: Moments) -> Answers:
        """Estimates and intervals, as `veilgrid query` gives them for a sum."""
        return answers_from(moments, self.basis == MODEL_ASSISTED)
