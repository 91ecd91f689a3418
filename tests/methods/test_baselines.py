from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from veilgrid.catalog import create_method
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.methods import METHODS, dawa
from veilgrid.core.methods.hb import best_branching
from veilgrid.core.methods.hierarchy import Layer, reconcile
from veilgrid.core.privacy.noise import ReleaseCurator
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.summed_area import SummedArea
from veilgrid.core.space.workload import random_boxes

STATIC = Path(__file__).parents[3] / "shared" / "data" / "static"
BASELINES = ["ug", "ag", "quad-opt", "unbalanced", "privtree", "hb", "dawa", "ag-smoothed"]
WHEN = datetime(2024, 3, 4)


def town(rng, points=3000, side=64):
    """Off centre and longer than it is wide, so that swapped axes show."""
    x, y = rng.normal((0.3, 0.6), (0.05, 0.12), (points, 2)).clip(0, 0.999).T * side
    return np.bincount(y.astype(int) * side + x.astype(int), minlength=side**2).reshape(side, side)


def release(name, counts, epsilon, rng, sensitivity=1, support=None):
    curator = PreviewCurator(counts, Protection(epsilon=epsilon, max_per_period=sensitivity), rng)
    return create_method(name, Setting(len(counts), support=support)).step(WHEN, curator)


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize(("points", "epsilon"), [(0, 1e-4), (0, 100), (1, 1), (3000, 0.1), (3000, 100)])
def test_regions_tile_the_grid(name, points, epsilon):
    rng = np.random.default_rng(0)
    result = release(name, town(rng, points, 16), epsilon, rng)
    times = np.zeros((16, 16), int)
    for x0, y0, x1, y1 in result.partition.boxes:
        times[y0:y1, x0:x1] += 1
    assert (times == 1).all()
    assert result.density.sum() == pytest.approx(result.noisy.sum())


@pytest.mark.parametrize("name", BASELINES)
def test_counts_are_right_when_there_is_hardly_any_noise(name):
    rng = np.random.default_rng(0)
    counts = town(rng)
    result = release(name, counts, 100, rng)
    assert np.abs(result.noisy - result.partition.totals(counts)).max() < 1
    boxes = random_boxes(64, 50, rng)
    assert np.abs(result.sums(boxes) - SummedArea(counts).sums(boxes)).mean() < 0.002 * counts.sum()


@pytest.mark.parametrize("name", BASELINES)
def test_a_cap_of_k_rows_divides_epsilon_by_k(name):
    counts = town(np.random.default_rng(0))
    capped = release(name, counts, 2, np.random.default_rng(1), sensitivity=4)
    assert np.array_equal(capped.density, release(name, counts, 0.5, np.random.default_rng(1)).density)


@pytest.mark.parametrize("name", ["ug", "ag", "quad-opt", "privtree", "hb"])
def test_a_row_costs_exactly_epsilon(name):
    """Each draw of noise here covers one layer of disjoint regions."""
    spent = []

    class Recording(PreviewCurator):
        def noise(self, shape, scale):
            spent.append(1 / scale)
            return super().noise(shape, scale)

    rng = np.random.default_rng(0)
    create_method(name, Setting(64)).step(WHEN, Recording(town(rng), Protection(epsilon=0.6), rng))
    assert sum(spent) == pytest.approx(0.3 if name == "privtree" else 0.6)  # PrivTree's splits take half


@pytest.mark.parametrize("name", BASELINES)
def test_baselines_cannot_be_published(name):
    assert not METHODS[name].publishable
    with pytest.raises(VeilgridError, match="cannot be published"):
        create_method(name, Setting(16)).step(
            WHEN, ReleaseCurator(np.ones((16, 16), int), Protection(epsilon=1))
        )


def test_only_methods_with_exact_borders_are_marked_not_private():
    assert {name for name, method in METHODS.items() if not method.private} == {"paper", "unbalanced"}


@pytest.mark.parametrize("name", BASELINES)
def test_rivals_use_a_public_mask(name):
    rng = np.random.default_rng(0)
    counts = town(rng)
    assert not release(name, counts, 1, rng, support=counts > 0).density[counts == 0].any()


def test_grid_sizes_follow_the_papers():
    rng = np.random.default_rng(0)
    assert len(release("ug", town(rng, 2560), 1, rng).partition) == 256
    assert len(release("ag", np.zeros((64, 64), int), 100, rng).partition) == 100
    # 16 by 16 regions of 160 points each, which are then cut 4 by 4.
    assert len(release("ag", np.full((64, 64), 10), 1, rng).partition) == pytest.approx(4096, rel=0.01)
    assert best_branching(128) == (12, 2)


def test_reconcile_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    middle, top = np.array([0, 0, 0, 1, 2, 2, 3]), np.array([0, 0, 1, 1])
    design = np.vstack([np.eye(7), np.eye(4)[middle].T, np.eye(2)[top[middle]].T])
    noisy, precision = rng.normal(0, 5, 13), rng.uniform(0.1, 3, 13)
    precision[8] = 0
    layers = [Layer(middle, noisy[7:11], precision[7:11]), Layer(top, noisy[11:], precision[11:])]
    expected = np.linalg.lstsq(design * precision[:, None] ** 0.5, noisy * precision**0.5)[0]
    assert reconcile(noisy[:7], 1 / precision[:7], layers) == pytest.approx(expected)


def test_unbalanced_quadtree_sees_a_town_in_the_very_middle():
    counts = np.zeros((32, 32), int)
    counts[15:17, 15:17] = 100
    assert np.array_equal(release("unbalanced", counts, 100, np.random.default_rng(0)).density, counts)


def test_the_hilbert_curve_steps_to_a_neighbour_and_visits_every_cell():
    y, x = np.divmod(dawa.hilbert_cells(32), 32)
    assert (np.abs(np.diff(x)) + np.abs(np.diff(y)) == 1).all()
    assert len(set(zip(x, y, strict=True))) == 1024


def buckets_at_any_offset(along, scale, rng):
    """DAWA's first stage as its authors ran it: lengths are powers of two, and buckets start anywhere."""
    lengths = 2 ** np.arange(len(along).bit_length())
    costs = np.full((len(along) + 1, len(lengths)), np.inf)
    for index, length in enumerate(lengths):
        windows = np.lib.stride_tricks.sliding_window_view(along, length)
        deviation = np.abs(windows - windows.mean(1, keepdims=True)).sum(1)
        noise = rng.laplace(0, (2 - 1 / length) * scale / 0.25, len(windows)) * (length > 1)
        costs[length:, index] = scale / 0.75 + (deviation + noise).clip(0)
    least, start = np.zeros(len(along) + 1), np.zeros(len(along) + 1, int)
    for end in range(1, len(along) + 1):
        options = least[(end - lengths).clip(0)] + costs[end]
        least[end], start[end] = options.min(), end - lengths[options.argmin()]
    starts = [start[-1]]
    while starts[-1]:
        starts.append(start[starts[-1]])
    return np.array(starts[::-1])


@pytest.mark.parametrize("epsilon", [0.1, 1])
def test_dawas_aligned_buckets_are_as_good_as_buckets_at_any_offset(epsilon):
    rng, curve = np.random.default_rng(0), dawa.hilbert_cells(32)
    boxes, errors = random_boxes(32, 50, rng), {dawa.even_buckets: [], buckets_at_any_offset: []}
    for _ in range(40):
        counts = town(rng, side=32)
        for choose, found in errors.items():
            along = counts.ravel()[curve]
            starts = choose(along, 1 / epsilon, rng)
            noisy = np.add.reduceat(along, starts) + rng.laplace(0, 1 / epsilon / 0.75, len(starts))
            lengths, raster = np.diff(starts, append=1024), np.empty(1024)
            raster[curve] = (noisy / lengths).repeat(lengths)
            found.append(np.abs(SummedArea(raster.reshape(32, 32) - counts).sums(boxes)).mean())
    assert np.mean(errors[dawa.even_buckets]) < 1.1 * np.mean(errors[buckets_at_any_offset])


def test_dawas_tree_helps_a_workload_of_long_ranges():
    rng = np.random.default_rng(0)
    ends = np.sort(rng.integers(0, 512, (2, 60)), axis=0)
    coverage = ((ends[0] <= np.arange(512)[:, None]) & (np.arange(512)[:, None] <= ends[1])).astype(
        np.float32
    )
    shares = dawa.tree_shares(coverage)

    def error(shares):
        return np.mean([(dawa.count_tree(np.zeros(512), shares, 1, rng) @ coverage) ** 2 for _ in range(100)])

    assert error(shares) < 0.7 * error([0 * share for share in shares])


def test_smoothing_beats_plain_ag_on_a_steady_town():
    rng, errors = np.random.default_rng(0), {}
    boxes = random_boxes(64, 50, rng)
    for name in ("ag", "ag-smoothed"):
        method, errors[name] = create_method(name, Setting(64)), []
        for hour in range(80):
            counts = town(rng, 500)
            result = method.step(
                WHEN + timedelta(hours=hour), PreviewCurator(counts, Protection(epsilon=0.1), rng)
            )
            errors[name].append(np.abs(result.estimate(boxes) - SummedArea(counts).sums(boxes)).mean())
    assert np.mean(errors["ag-smoothed"][40:]) < 0.7 * np.mean(errors["ag"][40:])


def test_the_paper_variant_discloses_exact_history_in_its_borders():
    rng = np.random.default_rng(0)
    method, counts = create_method("paper", Setting(64), "last"), town(rng)
    method.step(WHEN, PreviewCurator(counts, Protection(epsilon=0.001), rng))
    result = method.step(
        WHEN + timedelta(hours=1), PreviewCurator(0 * counts, Protection(epsilon=0.001), rng)
    )
    assert len(result.partition) == len(merging.merge(counts))
    assert not method.publishable


@pytest.mark.skipif(not STATIC.exists(), reason="needs DPBench's histograms")
@pytest.mark.parametrize(
    ("name", "theirs", "low", "high"),
    [
        ("ug", "UG", 0.8, 1.2),
        ("ag", "AG", 0.72, 1.2),  # DPBench rounds the second grid down, where the paper rounds up
        ("quad-opt", "QuadTree", 0.9, 1.04),  # two standard errors of DPBench's eight runs
        ("hb", "HB", 0.9, 1.1),
    ],
)
def test_errors_match_dpbench(name, theirs, low, high):
    rng = np.random.default_rng(0)
    boxes = pd.read_csv(STATIC / "queries.csv")[["col_from", "row_from", "col_to", "row_to"]].to_numpy(float)
    cases = pd.read_csv(STATIC / "dpbench_errors.csv").query("method == @theirs")
    assert len(cases) == 6
    for case in cases.itertuples():
        counts = (
            np.load(STATIC / f"{case.histogram}_256_256.npy").reshape(128, 2, 128, 2).sum((1, 3)).astype(int)
        )
        truth = SummedArea(counts).sums(boxes)
        error = np.mean(
            [np.abs(release(name, counts, case.epsilon, rng).sums(boxes) - truth) for _ in range(100)]
        )
        assert low < error / case.mean_absolute_error < high, case
