"""What a forecaster learns from, what it returns, and the interface between the two."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from veilgrid.core.answers.belief import Belief
from veilgrid.core.arrays import Array, Bools, Floats, Ints
from veilgrid.core.space import quadtree
from veilgrid.core.space.grid import DEFAULT_SIDE
from veilgrid.core.space.tree import Tree

UNKNOWN_LOOSENESS = 0.15  # of a split that the forecast says nothing about
_SURVEYED_LOOSENESS = 0.03  # of one that only a survey has seen


@dataclass(frozen=True)
class Setting:
    """The public facts that a method may know. `support` marks the cells where a point can lie."""

    side: int = DEFAULT_SIDE
    period_hours: float = 1.0
    support: Bools | None = None


@dataclass(frozen=True)
class Forecast:
    """A distribution over one period's counts: a total, then four-way splits down a quadtree.

    The total is negative binomial. Each of the sorted `splits` deals its count to its children by a
    Dirichlet-multinomial with mean `shares`; `looseness` is 1 / (1 + concentration), so 0 means that the
    shares are certain and 1 that one child takes all. Nodes that are not split are even inside.
    A forecaster that predicts borders directly puts its structure matrix in `structure`. `age` counts the
    periods learnt from, and makes successive partitions differ. `masses`, indexed by node, say how the
    nodes that are not split divide, where a survey has shown that.
    """

    side: int
    total: float
    total_variance: float
    splits: Ints
    shares: Floats
    looseness: Floats
    structure: Array | None = None
    age: int = 0
    masses: Floats | None = None
    binding: bool = True  # whether a private method measures `structure`, or plans from the counts and ε

    @classmethod
    def from_raster(
        cls, expected: Floats, side: int, *, error: float, structure: Array | None = None
    ) -> "Forecast":
        """From positive expected counts on a grid of `side` or coarser, with a relative `error`."""
        sums = quadtree.node_sums(expected)
        splits = quadtree.ancestors(np.arange(expected.size, 2 * expected.size))
        shares = sums[quadtree.children(splits)] / sums[splits, None]
        looseness = np.full(len(splits), error**2 / (3 + error**2))
        return cls(side, sums[1], sums[1] + (error * sums[1]) ** 2, splits, shares, looseness, structure)

    @cached_property
    def memo(self) -> dict[type, Any]:
        """What others have worked out from this forecast, by its type."""
        return {}

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.splits)

    @cached_property
    def mean(self) -> Floats:
        """The expected count of each of the tree's nodes."""
        return self.tree.deal(self.total, self.shares)

    def density(self) -> Floats:
        """A raster of expected counts."""
        return self.tree.spread(self.mean, self.side)

    def within(self, support: Bools) -> "Forecast":
        """The same total, dealt only to the cells in `support`."""
        cells = quadtree.node_sums(support)
        partial = np.flatnonzero(cells[: support.size])
        partial = partial[cells[partial] < (self.side >> quadtree.level(partial)) ** 2]
        splits = np.union1d(self.splits[cells[self.splits] > 0], partial)
        shares, looseness = self.splitting(splits)
        room = cells[quadtree.children(splits)]
        # What the forecaster has learnt already allows for partial cover, so only even splits go by area.
        shares = np.where((shares == 0.25).all(1, keepdims=True), room, shares * (room > 0))
        return replace(self, splits=splits, shares=shares / shares.sum(1, keepdims=True), looseness=looseness)

    def splitting(self, splits: Ints) -> tuple[Floats, Floats]:
        """The shares and looseness of any sorted nodes, foreseen or not."""
        shares, looseness = np.full((len(splits), 4), 0.25), np.full(len(splits), UNKNOWN_LOOSENESS)
        if self.masses is not None:
            weights = self.masses[quadtree.children(splits)] + 1e-30
            shares, looseness[:] = weights / weights.sum(1, keepdims=True), _SURVEYED_LOOSENESS
        _, asked, known = np.intersect1d(splits, self.splits, assume_unique=True, return_indices=True)
        shares[asked], looseness[asked] = self.shares[known], self.looseness[known]
        return shares, looseness


@dataclass(frozen=True)
class Evidence:
    """What one period's measurements say about each node of the tree that was measured.

    `observed` is a reading of the node's count from the measurements at and under it, with the variance
    `noise`; it may be negative. `expected` and `expected_variance` are the forecast's, and `mean` is the
    two combined. All follow `Tree(splits).nodes`.
    """

    side: int
    splits: Ints
    observed: Floats
    noise: Floats
    expected: Floats
    expected_variance: Floats
    mean: Floats

    @classmethod
    def from_exact(cls, counts: Ints) -> "Evidence":
        """From counts that are public, or that only a comparison will see."""
        sums = quadtree.node_sums(counts)
        splits = np.flatnonzero(sums[: counts.size])
        exact = sums[Tree(splits).nodes].astype(float)
        return cls(len(counts), splits, exact, np.zeros_like(exact), exact, exact + 1, exact)

    def density(self) -> Floats:
        """A raster of `mean`, even inside each measured region."""
        return Tree(self.splits).spread(self.mean, self.side)


class Forecaster(ABC):
    """Predicts a period from earlier ones. Times are period starts on the local clock, in order."""

    version: ClassVar[str] = "1"  # changes whenever an older `state` would be misread
    takes_surveys: ClassVar[bool] = False
    smallest_split = 0.02  # expected points a period, below which a node may be left even inside
    frozen = False  # while set, `learn` takes the period in and leaves any weights as they are

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    @abstractmethod
    def forecast(self, when: datetime) -> Forecast:
        """Must work with no history, and must not change the forecaster."""

    @abstractmethod
    def learn(self, when: datetime, evidence: Evidence) -> None: ...

    def learn_survey(self, when: datetime, periods: int, survey: Belief) -> None:
        """From the sum of so many periods, the first of which starts at `when`."""
        raise NotImplementedError

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """Everything learnt, as plain arrays of bounded size."""

    @abstractmethod
    def restore(self, state: dict[str, Array]) -> None: ...
