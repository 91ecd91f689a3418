"""What the measurements alone say of each node, with no model."""

from dataclasses import dataclass

import numpy as np

from veilgrid.core.arrays import Bools, Floats
from veilgrid.core.privacy.measurements import Measurements, noise_variance
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import Tree, fours, total


@dataclass(frozen=True)
class Tallies:
    """Each node's best unbiased `count` from the measurements at and under it, with variance `noise`."""

    tree: Tree
    count: Floats
    noise: Floats
    looked: Bools

    @classmethod
    def of(cls, measurements: Measurements) -> "Tallies":
        tree = Tree(quadtree.ancestors(measurements.nodes[measurements.final]))
        at, size = tree.find(measurements.nodes), len(tree.nodes)
        count, noise, looked = np.zeros(size), np.full(size, np.inf), np.zeros(size, bool)
        count[at], looked[at] = measurements.noisy, ~measurements.final
        noise[at] = noise_variance(measurements.scale) + 1e-6
        for rows, inner in reversed(tree.levels):
            below = total(fours(noise)[rows])
            trust = below / (below + noise[inner])
            count[inner] = trust * count[inner] + (1 - trust) * total(fours(count)[rows])
            noise[inner] = below * (1 - trust)
        return cls(tree, count, noise, looked)
