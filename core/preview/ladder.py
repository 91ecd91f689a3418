"""Veilgrid's histories at a ladder of ε, learnt in the background with those that the screen needs first."""

import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from veilgrid.core.arrays import Ints
from veilgrid.core.evaluation.protocol import EPSILON_LADDER
from veilgrid.core.preview.history import History, LearntForecast, Standing
from veilgrid.core.preview.released import Feed, stands_in
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Counts
from veilgrid.core.viewing.brush import periods_around
from veilgrid.core.viewing.task import Task

_KEPT_PERIODS = 168  # on either side of the one on show, in the histories at other ε than its own
_KEPT_BETWEEN_RUNGS = 2  # histories
_KEPT_FEEDS = 3


class _Learning(NamedTuple):
    history: History
    periods: range

    @property
    def met(self) -> bool:
        return self.history.holds(self.periods)

    @property
    def share(self) -> float:
        return min(self.history.position / self.periods.stop, 1)

    def advance(self, task: Task[Any]) -> None:
        self.history.advance(self.periods)


class _Releasing(NamedTuple):
    history: History
    feed: Feed
    periods: Ints

    @property
    def met(self) -> bool:
        return bool(self.feed.done[self.periods].all())

    @property
    def share(self) -> float:
        learning = _Learning(self.history, range(self.periods[-1] + 1))
        return float(learning.share + self.feed.done[self.periods].mean()) / 2

    def advance(self, task: Task[Any]) -> None:
        self.feed.advance(self.history, self.periods)
        if self.feed.done.all():
            self.feed.estimates.warm(task.report_stage)


class Ladder:
    """More budget teaches more, so a history learnt at one ε would flatter a release at any smaller one.

    `start` gives the model that has learnt under just that protection, perhaps from no period yet.
    """

    def __init__(self, start: Callable[[Protection], Standing], counts: Counts) -> None:
        self._start, self._counts = start, counts
        self._histories: dict[Protection, History] = {}
        self._feeds: dict[tuple[Protection, int], Feed] = {}
        self._on_show: list[_Learning | _Releasing] = []
        self._later: list[_Learning | _Releasing] = []
        self._near = range(0)
        self._lock = threading.Lock()
        self._idle = True
        self.task: Task[None] | None = None
        self.turn = (
            threading.Lock()
        )  # whoever holds it goes before all learning but that of the period on show

    def follow(self, period: int, protection: Protection, draw: int = 0) -> None:
        """Says what is on show, and so what to learn next."""
        now, always = range(period, period + 1), range(len(self._counts))
        rungs = [protection.at(epsilon) for epsilon in EPSILON_LADDER]
        below = [rung for rung in rungs if rung.epsilon <= protection.epsilon]
        # The lowest rung serves every ε. Those above the slider only improve on what is there already.
        wanted = below[:1] + below[::-1] + rungs[len(below) :]
        with self._lock:
            own = self._history(protection)
            feed = self._feeds.pop((protection, draw), None) or Feed(self._counts, protection, draw)
            self._feeds = dict([*self._feeds.items(), ((protection, draw), feed)][-_KEPT_FEEDS:])
            self._whole = _Releasing(own, feed, np.array(always))
            self._on_show = [_Learning(own, now)]
            self._later = [_Learning(own, periods_around(period, len(always)))]
            self._later += [
                *(_Learning(self._history(one), now) for one in wanted),
                self._whole,
                _Learning(own, always),
            ]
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
                if stands_in(at, protection)
            ]
        return max(filter(None, found), key=lambda learnt: learnt.epsilon, default=None)

    def released(self, periods: Ints, protection: Protection, draw: int) -> Feed | None:
        """The feed that has released them at the nearest ε at or below the protection's.

        The one that is followed releases them next.
        """
        with self._lock:
            if not (wanted := self._whole._replace(periods=periods)).met and not any(
                need.periods is periods for need in self._on_show
            ):
                self._on_show.append(wanted)
            found = [
                feed
                for feed in self._feeds.values()
                if stands_in(feed.protection, protection) and feed.done[periods].all()
            ]
        return max(found, key=lambda feed: (feed.epsilon, feed.seed == draw), default=None)

    def has_learnt(self, periods: range, protection: Protection) -> bool:
        return protection in self._histories and self._histories[protection].holds(periods)

    @property
    def working(self) -> bool:
        return bool(self.task and self.task.running)

    @property
    def behind(self) -> float | None:
        """How far the work for what is on show has come, as a share, while it is unfinished."""
        unmet = [need.share for need in self._on_show if not need.met]
        return min(unmet, default=None)

    def stop(self) -> None:
        if self.task:
            self.task.stop()

    def _history(self, protection: Protection) -> History:
        """Moves it last, as the most recently used."""
        start = self._start(protection)
        history = self._histories.pop(protection, None) or History(start, self._counts, protection)
        history.start, self._histories[protection] = start, history
        return history

    def _unmet(self) -> Iterator[_Learning | _Releasing]:
        return (need for need in (*self._on_show, *self._later) if not need.met)

    def _learn(self, task: Task[Any]) -> None:
        while True:
            with self._lock:
                for history in self._histories.values():
                    if history is not self._whole.history:
                        history.keep(self._near)
                need = next(self._unmet(), None)
                if need is None:
                    self._idle = True
                    return
            need.advance(task)
            if self.behind is None:
                with self.turn:
                    pass
            task.report(0)
