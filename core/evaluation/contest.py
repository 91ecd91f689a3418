"""Takes several methods through the same periods at several budgets, learning each history only once."""

import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import datetime

import numpy as np

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.forecast import Setting
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.paper import Paper
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.noise import Budget, PreviewCurator
from veilgrid.core.release import Release

# A method with no history, from its name, a setting and perhaps a forecaster's name: `catalog.create_method`.
CreateMethod = Callable[[str, Setting, str | None], Method]


class Contest:
    def __init__(
        self,
        create: CreateMethod,
        names: Sequence[str],
        setting: Setting,
        budgets: Sequence[Budget],
        seed: int,
        forecaster: str | None = None,
    ) -> None:
        if not names:
            raise VeilgridError("Choose at least one method.")
        self._seed = seed
        self._teams: dict[Hashable, list[tuple[Method, Budget]]] = {}
        for name in dict.fromkeys(names):
            for budget in budgets:
                method = create(name, setting, forecaster)
                self._teams.setdefault(_history_of(method, budget), []).append((method, budget))

    def play(
        self, period: int, when: datetime, counts: Ints, repeats: int
    ) -> Iterator[tuple[Method, Budget, int, Release]]:
        """Yields `repeats` releases by each method at each budget, and learns from the period."""
        for history, team in self._teams.items():
            learner, learning_budget = team[0]
            prepared = learner.prepare(when)
            for method, budget in team:
                for repeat in range(repeats):
                    yield (
                        method,
                        budget,
                        repeat,
                        method.release(prepared, self._curator(method, budget, counts, period, repeat)),
                    )
            if history is not None:
                curator = self._curator(learner, learning_budget, counts, period, 0)
                learner.learn(when, learner.release(prepared, curator), curator)

    def _curator(
        self, method: Method, budget: Budget, counts: Ints, period: int, repeat: int
    ) -> PreviewCurator:
        """Its noise does not depend on which other methods and budgets take part."""
        family = Veilgrid if isinstance(method, Veilgrid) else type(method)
        entrant = zlib.crc32(f"{family.name} {budget.scale}".encode())
        return PreviewCurator(counts, budget, np.random.default_rng([self._seed, entrant, period, repeat]))


def _history_of(method: Method, budget: Budget) -> Hashable:
    """Equal for entrants that would learn the same thing, and None for those that learn nothing."""
    if isinstance(method, Veilgrid):
        return Veilgrid, budget
    if isinstance(method, Paper):
        return Paper
    if method.forecaster or type(method).learn is not Method.learn:
        return type(method), budget
    return None
