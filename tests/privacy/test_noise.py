import numpy as np
import pytest
from scipy import stats

from veilgrid.core.errors import VeilgridError
from veilgrid.core.privacy.measurements import noise_variance
from veilgrid.core.privacy.noise import Plan, ReleaseCurator
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space import quadtree

CELLS = Plan(np.arange(128**2, 2 * 128**2))
QUARTERS = np.arange(4, 8)


def preview(counts, epsilon=1.0):
    return PreviewCurator(counts, Protection(epsilon=epsilon), np.random.default_rng(0))


@pytest.mark.parametrize("real", [True, False])
def test_noise_is_discrete_laplace_at_the_cap_over_epsilon(real):
    counts, protection = np.full((128, 128), 7), Protection(epsilon=1.5, max_per_period=3)
    curator = (
        ReleaseCurator(counts, protection)
        if real
        else PreviewCurator(counts, protection, np.random.default_rng(0))
    )
    noise = curator.measure(CELLS).noisy - 7
    law = stats.dlaplace(0.5)
    chances = np.diff(law.cdf([-np.inf, *range(-8, 8), np.inf]))
    assert stats.chisquare(np.bincount(noise.clip(-8, 8) + 8), chances * noise.size).pvalue > 1e-7
    assert noise_variance(protection.scale) == pytest.approx(law.var())


def test_a_budget_is_spent_once():
    curator = preview(np.ones((16, 16), int))
    curator.measure(Plan(QUARTERS))
    with pytest.raises(RuntimeError, match="already spent"):
        curator.measure(Plan(QUARTERS))


def test_a_release_never_shows_exact_counts():
    with pytest.raises(VeilgridError, match="cannot be published"):
        ReleaseCurator(np.ones((16, 16), int), Protection(epsilon=1)).exact()


@pytest.mark.parametrize("nodes", [[4, 5, 6], [4, 4, 5, 6], [1, 4], [4, 5, 6, 7, 16], [2], [0], [], [4**5]])
def test_a_plan_that_does_not_tile_the_area_is_refused(nodes):
    with pytest.raises(RuntimeError, match="must tile"):
        preview(np.ones((16, 16), int)).measure(Plan(np.array(nodes, int)))


@pytest.mark.parametrize("finer", [[4], [16, 17, 18], [16, 17, 18, 19, 5]])
def test_a_refinement_cannot_count_a_region_again(finer):
    with pytest.raises(RuntimeError, match="must tile"):
        preview(np.ones((16, 16), int)).measure(Plan(QUARTERS, 0.3), lambda *_: Plan(np.array(finer)))


def test_every_cell_spends_exactly_the_budget_however_often_it_is_split():
    def split_the_first(plan, _looks, _scale):
        return Plan(quadtree.children(plan.nodes[:1]).ravel(), 0.4) if plan.nodes[0] < 256 else None

    taken = preview(np.ones((16, 16), int), 0.7).measure(Plan(QUARTERS, 0.25), split_the_first)
    spent = np.zeros((16, 16))
    for (x0, y0, x1, y1), scale in zip(quadtree.boxes(taken.nodes, 16), taken.scale, strict=True):
        spent[y0:y1, x0:x1] += 1 / scale
    assert taken.nodes[~taken.final].tolist() == [4, 16, 64]
    assert taken.planned.tolist() == QUARTERS.tolist()
    assert spent == pytest.approx(np.full((16, 16), 0.7))


@pytest.mark.parametrize("epsilon", [0, -1, float("nan"), float("inf")])
def test_an_impossible_epsilon_is_refused(epsilon):
    with pytest.raises(VeilgridError, match="Epsilon must be"):
        Protection(epsilon=epsilon)
