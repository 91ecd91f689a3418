"""The latest periods, for the sequence networks: which nodes were split, and two small images."""

from datetime import datetime, timedelta

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Evidence
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import Tree, fours, total

CAPACITY = 768
SIDE, LEVEL = 16, 4  # of a frame, and of its pixels in the quadtree
PIXELS = SIDE**2 + quadtree.z_order(SIDE)  # the node of each
_MONDAY = datetime(2001, 1, 1)


def hours_of(when: datetime) -> float:
    """Hours since a Monday's midnight."""
    return (when - _MONDAY) / timedelta(hours=1)


def filled_down(nodes: Ints, values: Floats, shares: Floats) -> Floats:
    """A tree's values, indexed by node, and dealt on below its leaves by `shares`, also indexed by node."""
    filled = np.zeros(shares.size, np.float32)
    first, start, filled[1] = 1, 1, values[0]
    while 2 * first <= len(shares):
        level, end = slice(first, 2 * first), int(np.searchsorted(nodes, 8 * first))
        filled.reshape(-1, 4)[level] = filled[level, None] * shares[level]
        filled[nodes[start:end]] = values[start:end]
        first, start = 4 * first, end
    return filled


def level_frame(nodes: Ints, chance: Floats) -> Floats:
    """The mean structure matrix if `nodes` split with such chances, with a pixel's quarters as channels."""
    below = (quadtree.level(nodes) - LEVEL - 1).clip(0)
    gained = np.bincount(nodes >> 2 * below, chance / 4.0**below, 8 * SIDE**2)
    matrix = quadtree.inherited_sums(gained, 2 * SIDE)
    return matrix.reshape(SIDE, 2, SIDE, 2).swapaxes(1, 2).reshape(SIDE, SIDE, 4)


def uneven_nodes(evidence: Evidence) -> Ints:
    """The nodes that merging leaves split. A release shows only those above its own regions."""
    tree = Tree(evidence.splits)
    uneven, split = ~merging.is_uniform(fours(evidence.mean)), np.zeros(len(tree.nodes), bool)
    for rows, inner in reversed(tree.levels):
        split[inner] = uneven[rows] | total(fours(split)[rows])
    return tree.nodes[split]


def count_frame(evidence: Evidence, shares: Floats) -> Floats:
    """The period's counts in a frame's pixels. Inside a larger region they follow the usual `shares`."""
    return filled_down(quadtree.grow(evidence.splits), evidence.mean, shares[: SIDE**2 // 2])[PIXELS]


class SequenceMemory:
    """A ring of the last `CAPACITY` periods. `arrays` is all of it."""

    def __init__(self, side: int) -> None:
        self.periods = np.zeros(1, np.int64)
        self.split_bits = np.zeros((side**2 // 2, CAPACITY // 8), np.uint8)
        self.levels = np.zeros((CAPACITY, SIDE, SIDE, 4), np.float16)
        self.counts = np.zeros((CAPACITY, SIDE, SIDE), np.float32)
        self.hours, self.totals, self.noise = np.zeros((3, CAPACITY))
        self.clumping = np.zeros((CAPACITY, 2))

    def arrays(self) -> dict[str, Array]:
        return vars(self)

    def add(self, when: datetime, evidence: Evidence, shares: Floats) -> None:
        slot, nodes = int(self.periods[0] % CAPACITY), uneven_nodes(evidence)
        bits, bit = self.split_bits[:, slot // 8], np.uint8(128 >> slot % 8)
        bits &= ~bit
        bits[nodes] |= bit
        self.levels[slot] = level_frame(nodes, np.ones(len(nodes)))
        self.counts[slot] = count_frame(evidence, shares)
        self.hours[slot], self.totals[slot] = hours_of(when), evidence.mean[0]
        self.noise[slot], self.clumping[slot] = evidence.noise.min() ** 0.5, _clumping(evidence)
        self.periods += 1

    def ages(self) -> Floats:
        """How many periods came after each slot's. An empty slot is infinitely old."""
        ages = (self.periods[0] - 1 - np.arange(CAPACITY)) % CAPACITY
        return np.where(ages < self.periods[0], ages, np.inf)

    def times_split(self, nodes: Ints, weights: Floats) -> Floats:
        """For each node and each row of `weights`, the weight of the slots in which the node was split."""
        return np.unpackbits(self.split_bits[nodes], axis=1).astype(np.float32) @ weights.T.astype(np.float32)


def _clumping(evidence: Evidence) -> tuple[float, float]:
    """Two sums, whose ratio is the variance of a release's small counts over their mean."""
    expected = evidence.expected
    weight = expected / (evidence.noise + 3 * expected + 0.1 * expected**2 + 1) ** 2
    excess = (evidence.observed - expected) ** 2 - evidence.noise
    return weight @ np.minimum(excess, 30 * (evidence.noise + expected)), weight @ expected
