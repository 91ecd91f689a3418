from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.moments import Moments
from veilgrid.core.estimation import likelihood
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.estimation.inference import Posterior
from veilgrid.core.estimation.planning import Lookout
from veilgrid.core.estimation.prior import Prior
from veilgrid.core.privacy.noise import Plan
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space import quadtree
from veilgrid.core.space.summed_area import SummedArea
from veilgrid.core.space.tree import Tree
from veilgrid.core.space.workload import random_boxes

SIDE = 32
REGIONS = Plan(np.arange(64, 128))


def some_forecast(rng, total=600.0):
    expected = rng.lognormal(0, 1, (SIDE, SIDE))
    return replace(Forecast.from_raster(expected * total / expected.sum(), SIDE, error=0.2), age=500)


def draw(forecast, rng):
    """Counts that follow the forecast's own model."""
    counts = np.zeros(2 * SIDE**2, int)
    extra = forecast.total_variance - forecast.total
    counts[1] = rng.poisson(rng.gamma(forecast.total**2 / extra, extra / forecast.total))
    for rows, _ in forecast.tree.levels:
        weights = rng.gamma(forecast.shares[rows] * (1 / forecast.looseness[rows, None] - 1))
        splits = forecast.splits[rows]
        counts[quadtree.children(splits)] = rng.multinomial(counts[splits], weights / weights.sum(1)[:, None])
    return counts[SIDE**2 :][quadtree.z_order(SIDE)]


def believe(forecast, counts, epsilon, rng):
    return Posterior(
        forecast, PreviewCurator(counts, Protection(epsilon=epsilon), rng).measure(REGIONS)
    ).belief()


@pytest.mark.parametrize("scale", [0.1, 1, 10])
@pytest.mark.parametrize(("mean", "variance"), [(0.05, 0.06), (3, 4), (10, 100), (400, 2000)])
def test_a_regions_posterior_matches_the_exact_sum(mean, variance, scale):
    counts = np.arange(2000)
    noisy = np.rint(mean + np.sqrt(variance + 2 * scale**2) * np.array([-2, -1, 0, 1, 2]))
    prior = stats.nbinom.pmf(counts, mean**2 / (variance - mean), mean / variance)
    weights = prior * np.exp(-abs(counts - noisy[:, None]) / scale)
    weights /= weights.sum(1, keepdims=True)
    exact = weights @ counts
    spread = weights @ counts**2 - exact**2
    found = likelihood.posterior(*(np.full(5, float(v)) for v in (mean, variance)), noisy, np.full(5, scale))
    assert np.all(abs(found[0] - exact) <= 0.1 * np.sqrt(spread) + 1e-3)
    assert found[1] == pytest.approx(spread, rel=0.25, abs=1e-3)


def test_the_sweeps_equal_gaussian_conditioning_by_matrices():
    rng = np.random.default_rng(0)
    tree = Tree(np.array([1, 4, 7, 17]))
    prior, size = Prior.of(some_forecast(rng), tree.splits), len(tree.nodes)
    covariance = np.zeros((size, size))
    covariance[0, 0] = prior.variance[0]
    for row, parent in enumerate(tree.inner):
        at, gain, own = slice(1 + 4 * row, 5 + 4 * row), prior.gain[row], prior.own[row]
        covariance[at] = np.outer(gain, covariance[parent])
        covariance[:, at] = covariance[at].T
        shared = np.outer(gain, gain) * covariance[parent, parent]
        covariance[at, at] = shared + np.diag(own) - np.outer(own, own) / own.sum()
    precision, reading = rng.uniform(0.01, 1, size), rng.normal(0, 20, size)
    weights = covariance @ np.linalg.inv(covariance + np.diag(1 / precision))

    departure, variance = prior.update(precision, precision * reading)
    assert prior.variance == pytest.approx(covariance.diagonal())
    assert departure == pytest.approx(weights @ reading)
    assert variance == pytest.approx((covariance - weights @ covariance).diagonal())


@pytest.mark.parametrize("epsilon", [0.1, 1, 10])
def test_intervals_cover_when_the_forecast_is_right(epsilon):
    rng = np.random.default_rng(1)
    forecast, covered = some_forecast(rng), []
    for _ in range(60):
        counts, boxes = draw(forecast, rng), random_boxes(SIDE, 20, rng).round()[40:]
        _, low, high = believe(forecast, counts, epsilon, rng).box_moments(boxes).answers()
        truth = SummedArea(counts).sums(boxes)
        covered.append((low <= truth) & (truth <= high))
    assert 0.86 < np.mean(covered) < 0.98


@pytest.mark.parametrize("factor", [0.05, 20])
def test_measurements_overrule_a_forecast_that_is_far_off(factor):
    rng = np.random.default_rng(2)
    counts = draw(some_forecast(rng, 2000 * factor), rng)
    belief = believe(some_forecast(rng, 2000), counts, 1, rng)
    assert belief.density.sum() == pytest.approx(counts.sum(), abs=3 * np.sqrt(64 * 2))


def test_a_belief_survives_its_byte_form():
    rng = np.random.default_rng(3)
    forecast, boxes = some_forecast(rng), random_boxes(SIDE, 50, rng)
    belief = believe(forecast, draw(forecast, rng), 1, rng)
    before, after = belief.box_moments(boxes), Belief.from_bytes(belief.to_bytes(), SIDE).box_moments(boxes)
    assert np.all(abs(after.mean - before.mean) < 0.1 * np.sqrt(before.variance))
    assert after.variance == pytest.approx(before.variance, rel=0.3)


def test_shared_error_does_not_average_out():
    one = Moments(np.array([10.0]), np.array([4.0]), np.array([1.0]))
    assert (one + one + one).variance == pytest.approx(3 * 3 + 3**2)


def test_a_look_that_its_parts_do_not_bear_out_makes_no_crowd():
    plan, totals = Plan(np.arange(4, 8), 0.25), []
    parts = Plan(quadtree.descendants(plan.nodes[:1], np.array([2])))
    for rng in map(np.random.default_rng, range(20)):
        curator = PreviewCurator(np.zeros((SIDE, SIDE), int), Protection(epsilon=0.1), rng)
        measured = curator.measure(plan, lambda *_: parts)
        measured.noisy[~measured.final] = 300
        totals.append(Posterior(some_forecast(rng, total=20.0), measured).belief().mean[0])
    assert np.quantile(totals, 0.8) < 40


def test_a_crowd_is_not_shared_out_among_its_empty_neighbours():
    counts, shares = np.zeros((SIDE, SIDE), int), []
    counts[5, 5] = 500
    for rng in map(np.random.default_rng, range(20)):
        forecast = some_forecast(rng, total=5.0)
        measured = Lookout(forecast, np.arange(4, 8)).measure(
            PreviewCurator(counts, Protection(epsilon=0.1), rng)
        )
        belief = Posterior(forecast, measured).belief()
        shares.append(belief.box_means(np.array([[4.0, 4, 8, 8]]))[0] / belief.mean[0])
    assert np.mean(shares) > 0.945
