"""Veilgrid's histories at a ladder of ε, learnt in the background with those that the screen needs first."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from veilgrid.core.evaluation.protocol import EPSILON_LADDER
from veilgrid.core.preview.history import History, LearntForecast, Standing
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Counts
from veilgrid.core.viewing.releases import periods_around
from veilgrid.core.viewing.task import Task

_KEPT_PERIODS = 168  # on either side of the one on show, in the histories at other ε than its own
_KEPT_BETWEEN_RUNGS = 2  # histories


class Ladder:
    """More budget teaches more, so a history learnt at one ε would flatter a release at any smaller one.

    `start` gives the model that has learnt under just that protection, perhaps from no period yet.
    """

    def __init__(self, start: Callable[[Protection], Standing], counts: Counts) -> None:
        self._start, self._counts = start, counts
        self._histories: dict[Protection, History] = {}
        self._needs: list[tuple[History, range]] = []
        self._near = range(0)
        self._lock = threading.Lock()
        self._idle = True
        self.task: Task[None] | None = None
        self.turn = (
            threading.Lock()
        )  # whoever holds it goes before all learning but that of the period on show

    def follow(self, period: int, protection: Protection) -> None:
        """Says what is on show, and so what to learn next."""
        now, always = range(period, period + 1), range(len(self._counts))
        rungs = [protection.at(epsilon) for epsilon in EPSILON_LADDER]
        below = [rung for rung in rungs if rung.epsilon <= protection.epsilon]
        # The lowest rung serves every ε. Those above the slider only improve on what is there already.
        wanted = below[:1] + below[::-1] + rungs[len(below) :]
        with self._lock:
            own = self._history(protection)
            self._needs = [(own, now), (own, periods_around(period, len(always)))]
            self._needs += [*((self._history(one), now) for one in wanted), (own, always)]
            self._near = range(period - _KEPT_PERIODS, period + _KEPT_PERIODS)
            between = [key for key in self._histories if key.epsilon not in EPSILON_LADDER]
            for key in between[:-_KEPT_BETWEEN_RUNGS]:
                del self._histories[key]
            if self._idle and next(self._unmet(), None):
                self._idle, self.task = False, Task(self._learn)

    def learnt(self, period: int, protection: Protection) -> LearntForecast | None:
        """The period's forecast from the nearest ε at or below the protection's, if any has reached it."""
        with self._lock:
            found = [
                history.forecasts.get(period)
                for at, history in self._histories.items()
                if at.epsilon <= protection.epsilon and protection.at(at.epsilon) == at
            ]
        return max(filter(None, found), key=lambda learnt: learnt.epsilon, default=None)

    @property
    def working(self) -> bool:
        return bool(self.task and self.task.running)

    @property
    def behind(self) -> float | None:
        """How far learning has come towards the period on show, as a share, while it has yet to arrive."""
        for own, now in self._needs[:1]:
            if not own.holds(now):
                return min(own.position / now.stop, 1)
        return None

    def stop(self) -> None:
        if self.task:
            self.task.stop()

    def _history(self, protection: Protection) -> History:
        """Moves it last, as the most recently used."""
        start = self._start(protection)
        history = self._histories.pop(protection, None) or History(start, self._counts, protection)
        history.start, self._histories[protection] = start, history
        return history

    def _unmet(self) -> Iterator[tuple[History, range]]:
        return (need for need in self._needs if not need[0].holds(need[1]))

    def _learn(self, task: Task[Any]) -> None:
        while True:
            with self._lock:
                for history in self._histories.values():
                    if history is not self._needs[0][0]:
                        history.keep(self._near)
                need = next(self._unmet(), None)
                if need is None:
                    self._idle = True
                    return
            need[0].advance(need[1])
            if self.behind is None:
                with self.turn:
                    pass
            task.report(0)
