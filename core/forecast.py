"""What a forecaster learns from, what it returns, and the interface between the two."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from veilgrid.core import quadtree
from veilgrid.core.arrays import Array, Bools, Floats, Ints
from veilgrid.core.grid import DEFAULT_SIDE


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
    A forecaster that predicts borders directly puts its structure matrix in `structure`.
    """

    side: int
    total: float
    total_variance: float
    splits: Ints
    shares: Floats
    looseness: Floats
    structure: Array | None = None

    @classmethod
    def from_raster(cls, expected: Floats, side: int, *, error: float, structure: Array | None = None) -> "Forecast":
        """From positive expected counts on a grid of `side` or coarser, with a relative `error` at each split."""
        sums = quadtree.node_sums(expected)
        splits = quadtree.ancestors(np.arange(expected.size, 2 * expected.size))
        shares = sums[quadtree.children(splits)] / sums[splits, None]
        looseness = np.full(len(splits), error**2 / (3 + error**2))
        return cls(side, sums[1], sums[1] + (error * sums[1]) ** 2, splits, shares, looseness, structure)

    @cached_property
    def nodes(self) -> Ints:
        return quadtree.grow(self.splits)

    @cached_property
    def mean(self) -> Floats:
        """The expected count of each of `nodes`."""
        mean = np.full(len(self.nodes), float(self.total))
        parents = np.searchsorted(self.nodes, self.splits)
        for rows in quadtree.level_slices(self.splits):
            mean[1:].reshape(-1, 4)[rows] = mean[parents[rows], None] * self.shares[rows]
        return mean

    def density(self) -> Floats:
        """A raster of expected counts."""
        leaf = ~np.isin(self.nodes, self.splits)
        cells = (self.side >> quadtree.level(self.nodes[leaf])) ** 2
        return quadtree.paint(self.nodes[leaf], self.mean[leaf] / cells, self.side)


@dataclass(frozen=True)
class Evidence:
    """What one period's measurements say about each node of the tree that was measured.

    `observed` is a reading of the node's count from the measurements at and under it, with the variance
    `noise`; it may be negative. `expected` and `expected_variance` are the forecast's, and `mean` is the
    two combined. All follow `quadtree.grow(splits)`.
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
        exact = sums[quadtree.grow(splits)].astype(float)
        return cls(len(counts), splits, exact, np.zeros_like(exact), exact, exact + 1, exact)

    def density(self) -> Floats:
        """A raster of `mean`, even inside each measured region."""
        nodes = quadtree.grow(self.splits)
        leaf = ~np.isin(nodes, self.splits)
        cells = (self.side >> quadtree.level(nodes[leaf])) ** 2
        return quadtree.paint(nodes[leaf], self.mean[leaf] / cells, self.side)


class Forecaster(ABC):
    """Predicts a period from earlier ones. Times are period starts on the local clock, in order."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    @abstractmethod
    def forecast(self, when: datetime) -> Forecast:
        """Must work with no history, and must not change the forecaster."""

    @abstractmethod
    def learn(self, when: datetime, evidence: Evidence) -> None: ...

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """Everything learnt, as plain arrays of bounded size."""

    @abstractmethod
    def restore(self, state: dict[str, Array]) -> None: ...
