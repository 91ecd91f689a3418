"""What the methods that exist only to be compared with have in common."""

from abc import abstractmethod
from typing import Any

from veilgrid.core.arrays import Array, Ints
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.noise import Curator
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.space import quadtree
from veilgrid.core.space.partition import Partition


class Baseline(Method):
    """A published method that reads exact counts and draws its own noise, so only a preview can run it."""

    private = True
    rival = True

    def release(self, prepared: Any, curator: Curator) -> Release:
        counts = curator.exact()
        assert isinstance(curator, PreviewCurator)  # no other curator gives exact counts
        return self._evenly(*self.count(counts, curator))

    @abstractmethod
    def count(self, counts: Ints, curator: PreviewCurator) -> tuple[Partition, Array]:
        """Regions and their noisy counts."""

    def _evenly(self, partition: Partition, noisy: Array) -> Release:
        """Rivals get the public mask too."""
        support = self.setting.support
        return Release(partition, noisy, None if support is None else partition.spread(noisy, support))


def count_leaves(
    leaves: Ints, sums: Ints, side: int, curator: PreviewCurator, share: float
) -> tuple[Partition, Ints]:
    """Quadtree leaves and their counts, from `quadtree.node_sums`, with noise for a share of the budget."""
    noise = curator.noise(len(leaves), curator.protection.scale / share)
    return Partition(quadtree.boxes(leaves, side), side), sums[leaves] + noise
