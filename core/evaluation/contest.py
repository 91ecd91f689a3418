"""Takes several methods through the same periods at several budgets, learning each history only once."""

import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import datetime

import numpy as np

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.paper import Paper
from veilgrid.core.methods.release import Release
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection

# A method with no history, from its name, a setting and perhaps a forecaster's name: `catalog.create_method`.
CreateMethod = Callable[[str, Setting, str | None], Method]


class Contest:
    def __init__(
        self,
        create: CreateMethod,
        names: Sequence[str],
        setting: Setting,
        protections: Sequence[Protection],
        seed: int,
        forecaster: str | None = None,
    ) -> None:
        if not names:
            raise VeilgridError("Choose at least one method.")
        self._seed = seed
        self._teams: dict[Hashable, list[tuple[Method, Protection]]] = {}
        for name in dict.fromkeys(names):
            for protection in protections:
                method = create(name, setting, forecaster)
                self._teams.setdefault(_history_of(method, protection), []).append((method, protection))

    def play(
        self, period: int, when: datetime, counts: Ints, repeats: int
    ) -> Iterator[tuple[Method, Protection, int, Release]]:
        """Yields `repeats` releases by each method at each budget, and learns from the period."""
        for history, team in self._teams.items():
            learner, learning_protection = team[0]
            prepared = learner.prepare(when)
            for method, protection in team:
                for repeat in range(repeats):
                    yield (
                        method,
                        protection,
                        repeat,
                        method.release(prepared, self._curator(method, protection, counts, period, repeat)),
                    )
            if history is not None:
                curator = self._curator(learner, learning_protection, counts, period, 0)
                learner.learn(when, learner.release(prepared, curator), curator)

    def _curator(
        self, method: Method, protection: Protection, counts: Ints, period: int, repeat: int
    ) -> PreviewCurator:
        """Its noise does not depend on which other methods and budgets take part."""
        family = Veilgrid if isinstance(method, Veilgrid) else type(method)
        entrant = zlib.crc32(f"{family.name} {protection.scale}".encode())
        return PreviewCurator(
            counts, protection, np.random.default_rng([self._seed, entrant, period, repeat])
        )


def _history_of(method: Method, protection: Protection) -> Hashable:
    """Equal for entrants that would learn the same thing, and None for those that learn nothing."""
    if isinstance(method, Veilgrid):
        return Veilgrid, protection
    if isinstance(method, Paper):
        return Paper
    if method.forecaster or type(method).learn is not Method.learn:
        return type(method), protection
    return None
