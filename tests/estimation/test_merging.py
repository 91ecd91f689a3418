import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.space import quadtree


def cover(leaves, side):
    times = np.zeros((side, side), int)
    for x0, y0, x1, y1 in quadtree.boxes(leaves, side):
        times[y0:y1, x0:x1] += 1
    return times


def merged_by_recursion(raster, node=1):
    half = len(raster) // 2
    if not half:
        return [node]
    parts = [raster[y : y + half, x : x + half] for y in (0, half) for x in (0, half)]
    leaves = [
        leaf for index, part in enumerate(parts) for leaf in merged_by_recursion(part, 4 * node + index)
    ]
    sums = np.array([part.sum() for part in parts])
    even = not sums.any() or ((sums - sums.mean()) ** 2 / sums.mean()).sum() <= 7.815
    return [node] if even and len(leaves) == 4 else leaves


@pytest.mark.parametrize("seed", range(5))
def test_merge_follows_its_definition_and_survives_encoding(seed):
    rng = np.random.default_rng(seed)
    raster = rng.poisson(rng.gamma(0.3, 3, (4, 4)).repeat(8, 0).repeat(8, 1))
    leaves = merging.merge(raster)
    assert leaves.tolist() == sorted(merged_by_recursion(raster))
    assert np.array_equal(merging.decode(merging.encode(leaves, 32), 32), leaves)


@pytest.mark.parametrize("value", [0, 7, 0.01, -3.0])
def test_an_even_raster_is_one_region(value):
    assert merging.merge(np.full((16, 16), value)).tolist() == [1]


def test_a_hot_cell_stays_fine_and_its_empty_surroundings_merge():
    raster = np.zeros((64, 64))
    raster[40, 3] = 20.5
    leaves = merging.merge(raster)
    matrix = merging.encode(leaves, 64)
    assert (len(leaves), matrix[40, 3], matrix[0, 63]) == (1 + 3 * 6, 6, 1)


def test_equal_quarters_do_not_merge_unless_each_is_uniform():
    raster = np.zeros((16, 16), int)
    raster[7:9, 7:9] = 50
    assert merging.encode(merging.merge(raster), 16)[7, 7] == 4


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    arrays.arrays(
        np.float32,
        arrays.array_shapes(min_dims=2, max_dims=2, max_side=40),
        elements=st.floats(width=32) | st.floats(0, 5, width=32),
    )
)
def test_any_matrix_decodes_to_a_tiling(matrix):
    assert (cover(merging.decode(matrix, 16), 16) == 1).all()


def test_a_coarse_matrix_decodes_finer_than_its_own_cells():
    matrix = merging.encode(merging.decode(np.array([[4.2, 0.9], [np.nan, 2.4]]), 32), 32)
    assert matrix[::16, ::16].tolist() == [[4, 1], [1, 2]]


def test_predicted_leaves_prefer_a_forecasts_own_borders():
    even = np.ones((4, 4))
    assert len(merging.predicted_leaves(Forecast.from_raster(even, 16, error=1))) == 1
    assert len(merging.predicted_leaves(Forecast.from_raster(even, 16, error=1, structure=3 * even))) == 64


def test_agreement_is_the_share_of_common_regions():
    quarters, finer = np.arange(4, 8), np.array([5, 6, 7, 16, 17, 18, 19])
    assert merging.agreement(quarters, quarters) == 1
    assert merging.agreement(quarters, finer) == pytest.approx(6 / 11)
    assert merging.agreement(quarters, quadtree.ROOT) == 0
