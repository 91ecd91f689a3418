"""A simulation as the source of sums and answers, for any stretch of time."""

from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from veilgrid.core.answers.moments import Answers, Moments
from veilgrid.core.answers.sums import Sums
from veilgrid.core.arrays import Ints
from veilgrid.core.preview.released import Feed, Run, estimated, sums_of
from veilgrid.core.preview.rival_sums import RivalSums
from veilgrid.core.preview.shape_answers import answer_for, true_counts
from veilgrid.core.preview.simulation import Learnt, Simulation, Trial
from veilgrid.core.viewing.brush import Stretch, Timetable
from veilgrid.core.viewing.drawing import MAX_SHAPES
from veilgrid.core.viewing.inquiry import Source
from veilgrid.core.viewing.laid_shape import LaidShape
from veilgrid.core.viewing.visit import Layout, Visit


class Showing:
    """One user's look at a simulation. `shown` is Veilgrid's trial for the first period on show."""

    shown: Trial

    def __init__(self, simulation: Simulation) -> None:
        self.simulation, dataset = simulation, simulation.dataset
        self.timetable, self.rivals = Timetable.of(dataset.periods), RivalSums(simulation)
        self.visit = Visit(Layout(dataset.grid, None, MAX_SHAPES))
        self._used: dict[Stretch, Learnt | Feed] = {}
        self._truths: WeakKeyDictionary[LaidShape, Ints] = WeakKeyDictionary()
        self._alone = lru_cache(1)(self._one_period)

    def follow(self, shown: Trial) -> None:
        self.shown, self._used = shown, {}
        self.simulation.follow(shown)

    def stop(self) -> None:
        self.visit.stop()
        self.simulation.stop()

    def basis(self, stretch: Stretch) -> Learnt | Feed:
        """What a stretch's numbers rest on, from one `follow` to the next. A sum's is None while pending."""
        if stretch not in self._used:
            self._used[stretch] = self._nearest(stretch)
        return self._used[stretch]

    @property
    def outdated(self) -> bool:
        """Whether something nearer to the trial on show has arrived since."""
        return any(self._nearest(stretch) != basis for stretch, basis in list(self._used.items()))

    @property
    def final(self) -> bool:
        return all(self.is_final(stretch) for stretch in self._used)

    def is_final(self, stretch: Stretch) -> bool:
        basis: Any = self.basis(stretch)
        if basis is None or basis.epsilon != self.shown.epsilon:
            return False
        if isinstance(basis, Run) and len(basis.periods) < len(self.timetable):
            return False
        return not isinstance(basis, Run | Feed) or basis.seed == self.shown.draw

    def source(self, stretch: Stretch) -> Source | None:
        basis: Any = self.basis(stretch)
        if stretch.is_sum and basis is None:
            return None
        sums = (
            basis.estimates
            if stretch.is_sum
            else self._alone(self.shown._replace(period=stretch.first), basis)
        )
        # A feed's period is released at the slider's ε whatever its history, but a whole run has its own.
        epsilon = basis.epsilon if isinstance(basis, Run | Feed) else self.shown.epsilon
        about = f"at ε = {epsilon:g}" + " (a stand-in)" * (not self.is_final(stretch))
        unit, rows = self.shown.protection.unit, self.simulation.dataset.name
        origin = f", for each {unit} of {rows}, in draw {self.shown.draw + 1}"
        columns = partial(self.columns, basis=basis)
        return Source(sums, Moments.answers, _each, about, columns, self.truth, origin)

    def columns(self, stretch: Stretch, basis: Any) -> dict[str, Any]:
        """For a table of answers."""
        protection, dataset = self.shown.protection, self.simulation.dataset
        about = {
            "epsilon": protection.epsilon,
            "unit": protection.unit_in_tables,
            "model": self.simulation.forecaster,
            "history_epsilon": basis and basis.epsilon,
            "paper_model": self.simulation.training.paper.about,
        }
        about |= dataset.subject(range(stretch.first, stretch.stop)).columns()
        return about | (stretch.columns() if stretch.is_sum else {})

    def truth(self, shape: LaidShape, periods: Ints) -> Ints:
        points = self.simulation.dataset.points
        if len(periods) == 1:
            return true_counts(shape, points, range(periods[0], periods[0] + 1))
        if shape not in self._truths:
            self._truths[shape] = true_counts(shape, points, range(len(self.timetable)))
        return self._truths[shape][periods]

    def every_method(self, table: pd.DataFrame, shapes: list[LaidShape], stretch: Stretch) -> pd.DataFrame:
        """Veilgrid's answers for shapes, with the others' beside them. Sums are blank while `pending`."""
        others: dict[str, list[float]] = {}
        for name in self.simulation.methods[1:]:
            trial = self.shown._replace(method=name)
            release = self.rivals.known(trial, stretch) if stretch.is_sum else self.simulation.release(trial)
            others[name] = [
                round(answer_for(one, release)) if release and not one.outside else np.nan for one in shapes
            ]
        table = table.rename(columns={"truth": "true", "estimate": self.shown.method}).assign(**others)
        if stretch.is_sum:
            trials = (self.shown._replace(method=name) for name in others)
            table["pending"] = " ".join(one.method for one in trials if not self.rivals.known(one, stretch))
        first = ["name", "true", self.shown.method, "low", "high", *others, "note"]
        return table[[*first, *table.columns.drop(first)]].astype({"true": "Int64"})

    def _nearest(self, stretch: Stretch) -> Learnt | Feed:
        if stretch.is_sum:
            return self.simulation.ladder.released(stretch.periods, self.shown.protection, self.shown.draw)
        return self.simulation.learnt(self.shown._replace(period=stretch.first))

    def _one_period(self, trial: Trial, learnt: Learnt) -> Sums:
        return sums_of(
            self.simulation.dataset.counts, lambda _: estimated(self.simulation.recent(trial, learnt))
        )


def _each(series: Moments, periods: Ints) -> Answers:
    return series.answers()
