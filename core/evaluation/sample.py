"""The rows that a simulated run counts: all of them, or those that a cap on each person's keeps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilgrid.core.answers.pool import ScaleUp
from veilgrid.core.arrays import Bools, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation.capping import choose_cap
from veilgrid.core.privacy.people_curator import PeopleCurator
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.privacy.span_curator import NewCurator
from veilgrid.core.reading.counts import Counts, Points, tally
from veilgrid.core.space import quadtree
from veilgrid.core.wording import Option


@dataclass(frozen=True, eq=False)
class Sample:
    """`protection` is what is left for counting the `kept` points, with its cap settled."""

    points: Points
    kept: Bools
    periods: range
    protection: Protection
    scale_up: ScaleUp | None = None

    def counts(self, periods: range) -> Counts:
        """All other periods are empty."""
        part = rows_of(self.points, periods)
        return _subset(_subset(self.points, part), self.kept[part]).counts()

    def raster(self, periods: range, side: int) -> Ints:
        points, part = self.points, rows_of(self.points, periods)
        zoom, kept = side / points.grid.side, self.kept[part]
        x, y = ((axis[part][kept] * zoom).astype(np.intp) for axis in (points.x, points.y))
        return quadtree.cell_counts(x, y, side)


class Sampler:
    """Draws samples of the rows in a run of `periods`."""

    def __init__(self, points: Points, periods: range) -> None:
        self.periods, self.points = periods, _subset(points, rows_of(points, periods))
        self._places: dict[bool, tuple[Ints, Ints, Ints]] = {}

    def sample(self, protection: Protection, seed: int = 0) -> Sample:
        """As a release does it: for a person in all, noisy counts choose the cap and the scale-up."""
        rng, scale_up = noise_for("sample", protection, seed), None
        if protection.in_all:
            protection, scale_up = choose_cap(PeopleCurator(*self.rows_per_person, protection, curators(rng)))
        kept = self.kept(protection, rng)
        return Sample(self.points, kept, self.periods, protection, scale_up)

    def kept(self, protection: Protection, rng: np.random.Generator) -> Bools:
        """Of a person's n rows, `cap` are kept at even steps from a random start."""
        if protection.unit == "row":
            return np.ones(len(self.points), bool)
        group, place, size = self._grouped(protection.in_all)
        cap, start = protection.sensitivity, rng.integers(1 << 40, size=group.max() + 1)
        return (place * cap + start[group]) % size < cap

    @cached_property
    def rows_per_person(self) -> tuple[Ints, Ints]:
        """The numbers of rows that people have, and how many people have each."""
        return tally(np.bincount(self._grouped(True)[0]))

    def _grouped(self, in_all: bool) -> tuple[Ints, Ints, Ints]:
        """For each row: the group that a cap applies to, the row's place in it, and its size."""
        if in_all not in self._places:
            points = self.points
            if points.person is None:
                raise VeilgridError("To protect a person, name the column of ids: ", Option("person"), ".")
            key = points.person.astype(np.int64)
            if not in_all:
                key = key * len(points.periods) + points.period
            order = np.lexsort((points.x.astype(np.int16), points.y.astype(np.int16), points.period, key))
            first = np.flatnonzero(np.diff(key[order], prepend=key[order[0]] - 1))
            sizes = np.diff(first, append=len(key))
            group, place = np.empty((2, len(key)), np.int64)
            group[order] = np.arange(len(first)).repeat(sizes)
            place[order] = np.arange(len(key)) - first.repeat(sizes)
            self._places[in_all] = group, place, sizes[group]
        return self._places[in_all]


def noise_for(purpose: str, protection: Protection, seed: int) -> np.random.Generator:
    """It does not depend on what else is simulated, or in which order."""
    return np.random.default_rng([seed, *f"{purpose} {float(protection.epsilon)}".encode()])


def curators(rng: np.random.Generator) -> NewCurator:
    return lambda counts, protection: PreviewCurator(counts, protection, rng)


def rows_of(points: Points, periods: range) -> slice:
    return slice(
        *np.searchsorted(points.period, np.array([periods.start, periods.stop], points.period.dtype))
    )


def _subset(points: Points, rows: slice | Bools) -> Points:
    person = None if points.person is None else points.person[rows]
    return replace(points, period=points.period[rows], x=points.x[rows], y=points.y[rows], person=person)
