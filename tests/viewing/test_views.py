"""The shades that a map gives its regions."""

import numpy as np

from veilgrid.core.estimation import merging
from veilgrid.core.space.partition import Partition
from veilgrid.core.viewing.views import Scale, difference

STRIP_AND_REST = Partition(np.array([[0, 0, 16, 1], [0, 1, 16, 16]]), 16)


def shades(*counts):
    return Scale(top=10, cell_km2=1).regions(STRIP_AND_REST, np.array(counts), "Count", {}).shade.tolist()


def test_shades_go_by_density_not_by_count():
    assert shades(16, 240) == [85, 85]  # a tenth of the top, on a scale of three decades
    assert shades(160, 160) == [127, 78]


def test_counts_of_zero_or_less_are_clear():
    assert shades(-3, 0) == [0, 0]


def test_a_difference_tiles_the_grid_and_says_which_partition_is_finer():
    corners = np.zeros((2, 16, 16), int)
    corners[0, 0, 0] = corners[1, -1, -1] = 100
    merged, predicted = (Partition.from_nodes(merging.merge(raster), 16) for raster in corners)
    view = difference(merged, predicted)
    regions = Partition(view.boxes, 16)
    assert regions.cells.sum() == 256
    assert np.sign(view.shade[regions.labels][[0, 0, -1], [0, -1, -1]]).tolist() == [-1, 0, 1]


def test_a_legend_writes_very_small_and_large_densities_as_powers_of_ten():
    def labels(cell_km2):
        return [label for _, label in Scale(2, cell_km2).cells(np.ones((2, 2)), "Rows").ticks]

    assert labels(1) == ["0.01", "0.1", "1"]
    assert labels(1e3) == ["10⁻⁵", "10⁻⁴", "0.001"]
    assert labels(1e-6) == ["10,000", "100,000", "10⁶"]
