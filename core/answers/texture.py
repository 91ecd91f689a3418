"""Where a surveyed run's rows lie inside its periods' regions."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.moments import Moments
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.space import quadtree
from veilgrid.core.space.summed_area import SummedArea

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from veilgrid.core.space.shares import NodeShares

_STEPS = 1 << 16  # in a doubling. Neighbouring cells round alike, so a sum keeps their relative error
_MANY_BOXES = 2000  # from here on, a table of the fine raster is quicker than a walk for each


@dataclass(frozen=True, eq=False)
class Texture:
    """The survey's shape inside each cell, with a weight for the cell. `levels` are the weights' logarithms
    over the survey's own, in whole steps, which is how a store keeps them.
    """

    survey: Belief
    levels: Ints

    @classmethod
    def of(cls, survey: Belief, weights: Floats) -> "Texture":
        ratio = weights / quadtree.coarsened(_floored(survey), len(weights)).clip(1e-300)
        levels = np.rint(_STEPS * np.log2(ratio.clip(2.0**-40, 2.0**40)))
        return cls(survey, levels.astype(np.int64))

    @cached_property
    def fine(self) -> Floats:
        """A raster on the survey's grid."""
        return _floored(self.survey) * quadtree.refined(np.exp2(self.levels / _STEPS), self.survey.zoom)

    @cached_property
    def coarse(self) -> Floats:
        return quadtree.coarsened(self.fine, len(self.levels))

    @cached_property
    def table(self) -> SummedArea:
        return SummedArea(self.fine)

    @cached_property
    def masses(self) -> Floats:
        """Indexed by node, down to the grid's cells."""
        return quadtree.node_sums(self.coarse)

    @cached_property
    def running(self) -> Floats:
        return quadtree.running_sums(self.fine)


@dataclass(frozen=True, kw_only=True)
class TexturedBelief(Belief):
    """A period whose leaves are spread by a texture. Its `side` and `zoom` are the survey's."""

    texture: Texture

    @cached_property
    def density(self) -> Floats:
        return self._rates * self.texture.coarse

    @cached_property
    def table(self) -> SummedArea:
        return SummedArea(quadtree.refined(self._rates, self.zoom) * self.texture.fine)

    def room(self, nodes: Ints) -> Floats:
        return self.texture.masses[nodes]

    def box_means(self, boxes: Floats) -> Floats:
        return super().box_means(boxes) if len(boxes) > _MANY_BOXES else self.box_moments(boxes).mean

    def box_moments(self, boxes: Floats) -> Moments:
        return self._moments(*self._walk(boxes, self.texture.table, self._masses, coarsest=0))

    def _taken(self, shares: "NodeShares", leaves: Ints) -> "csr_array":
        return shares.of(leaves, self.texture.running)

    @cached_property
    def _masses(self) -> Floats:
        return self.room(self.tree.nodes)

    @cached_property
    def _rates(self) -> Floats:
        rates, leaf = self.mean / self._masses.clip(1e-300), self.tree.leaf
        return quadtree.paint(self.tree.nodes[leaf], rates[leaf], self.side // self.zoom)


def _floored(survey: Belief) -> Floats:
    """A cell that the survey found empty is even inside."""
    floor = 1e-6 * max(survey.mean[0], 1) / survey.side**2
    return survey.raster + floor * (1 if survey.support is None else survey.support)
