"""One period's published result, and the answers that follow from it."""

from dataclasses import dataclass
from functools import cached_property

from veilgrid.core.arrays import Array, Floats
from veilgrid.core.forecast import Evidence
from veilgrid.core.noise import Measurements
from veilgrid.core.partition import Partition
from veilgrid.core.summed_area import SummedArea


class Release:
    """Regions with their noisy counts, and a raster of expected counts to answer from.

    `density` defaults to the noisy counts spread evenly. `evidence` is for the method's own learning.
    """
