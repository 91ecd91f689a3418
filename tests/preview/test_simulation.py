"""The logic behind Explore, without Streamlit."""

import numpy as np
import pandas as pd
import pytest
import shapely

from veilgrid.api import previews
from veilgrid.catalog import create_method
from veilgrid.core.demo import DEMO_BOUNDS, demo_city
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.evaluation import EPSILON_LADDER
from veilgrid.core.evaluation.releases import redraw, simulate
from veilgrid.core.methods import METHODS
from veilgrid.core.preview import ladder
from veilgrid.core.preview.analysis import DRAWS, Analysis
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.panels import CHOICES, panel
from veilgrid.core.preview.shape_answers import answer_for, true_counts
from veilgrid.core.preview.simulation import Trial
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading import open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods
from veilgrid.core.viewing.drawing import polygon, rectangle
from veilgrid.core.viewing.laid_shape import LaidShape
from veilgrid.core.viewing.task import Task

GRID = Grid(*DEMO_BOUNDS, 64)
DAY = Periods.parse("2024-03-04", "2024-03-05", "1h")
BOX = shapely.box(-30.0123, 44.9911, -29.9771, 45.0156)
QUICK = tuple(name for name in METHODS if name != "paper")


def trial(epsilon=0.5, method="veilgrid", period=17, draw=0):
    return Trial(method, period, Protection(epsilon=epsilon), draw)


def finished(task):
    task.wait(120)
    assert not task.running and not task.error


def following(simulation, shown):
    simulation.ladder.follow(shown.period, shown.protection)
    finished(simulation.ladder.task)
    return simulation


def real_run(dataset, shown):
    """The release of a run that has had the trial's ε from its start."""
    method = create_method(shown.method, Setting(GRID.side))
    *_, last = simulate(method, dataset.counts, shown.protection, range(shown.period + 1))
    return last


@pytest.fixture(scope="module")
def trips():
    return demo_city(days=1)


@pytest.fixture(scope="module")
def dataset(trips):
    return Dataset.read(open_source(trips), GRID, DAY, "trips.csv")


@pytest.fixture(scope="module")
def simulation(dataset):
    """Tests leave it following the same trial."""
    return following(previews.simulation(dataset), trial())


@pytest.mark.parametrize("shape", [BOX, shapely.Point(-30, 45.01).buffer(0.013)])
def test_true_counts_come_from_the_points_and_answers_near_them(simulation, trips, shape):
    inside = trips[shapely.contains_xy(shape, trips.lon, trips.lat)]
    truth = np.bincount(inside.time.dt.hour, minlength=24)
    place = LaidShape(GRID, shape)
    assert true_counts(place, simulation.dataset.points, range(5, 24)).tolist() == truth[5:].tolist()
    for method in ("veilgrid", "predicted", "ug", "hb"):
        assert simulation.answer(trial(10, method), place) == pytest.approx(truth[17], rel=0.1)


def test_shapes_count_across_the_antimeridian():
    rows = pd.DataFrame({"lon": [179.2, 179.8, -179.7, -179.1], "lat": 0.1})
    grid = Grid(179, -1, -179, 1, 16)
    dataset = Dataset.read(open_source(rows), grid, Periods.single(), "rows")
    for shape in (rectangle(179.5, 0, -179.5, 1), polygon([[179.5, 0], [180.5, 0], [180, 1]])):
        assert true_counts(LaidShape(grid, shape), dataset.points, range(1)).tolist() == [2]


def test_noise_repeats_for_a_trial_and_is_drawn_anew_for_another_draw_or_epsilon(simulation, dataset):
    def noise(of, epsilon, draw):
        return (of.release(trial(epsilon, "hb", draw=draw)).density - dataset.counts.raster(17)).ravel()

    assert np.array_equal(noise(simulation, 0.5, 0), noise(previews.simulation(dataset), 0.5, 0))
    for other in (noise(simulation, 0.5, 1), noise(simulation, 0.3, 0)):
        assert abs(np.corrcoef(noise(simulation, 0.5, 0), other)[0, 1]) < 0.1


@pytest.mark.parametrize("variant", ["predicted", "forecast"])
def test_a_variant_shares_measurements_and_answers_as_the_real_method_does(simulation, dataset, variant):
    forecast = simulation.learnt(trial()).forecast.unpack()
    real = redraw(METHODS[variant], forecast, dataset.counts, trial().protection, 17, 0)
    shown = simulation.release(trial(method=variant))
    assert shown.density == pytest.approx(real.density)
    assert np.array_equal(shown.noisy, simulation.release(trial()).noisy)


@pytest.mark.parametrize("epsilon", [0.01, 0.1, 0.5])
def test_a_settled_trial_has_the_history_of_a_real_run_at_its_epsilon(simulation, dataset, epsilon):
    _, forecast = simulation.predicted(trial(epsilon))
    assert forecast.density() == pytest.approx(real_run(dataset, trial(epsilon)).prepared.density(), rel=0.01)
    smoothed = trial(epsilon, "ag-smoothed")
    assert simulation.release(smoothed).density == pytest.approx(real_run(dataset, smoothed).density)


def test_a_trial_between_rungs_uses_the_nearest_one_below_until_its_own_is_learnt(simulation, dataset):
    used = {epsilon: simulation.learnt(trial(epsilon)).epsilon for epsilon in (0.02, 0.2, 0.45, 0.7, 7)}
    assert used == {0.02: 0.01, 0.2: 0.1, 0.45: 0.3, 0.7: 0.5, 7: 3}
    assert not simulation.settled(trial(0.2))
    # Only ε 0.5 has been learnt past the period on show, and a smaller ε must not borrow from it.
    assert simulation.learnt(trial(0.3, period=20)) is None
    assert simulation.predicted(trial(0.3, period=20))[1].age == 0
    refined = following(previews.simulation(dataset), trial(0.2, period=3))
    assert refined.learnt(trial(0.2, period=3)).epsilon == 0.2


def test_the_first_map_worsens_as_epsilon_falls(simulation, dataset):
    truth = dataset.counts.raster(17)
    errors = [np.abs(simulation.release(trial(epsilon)).density - truth).sum() for epsilon in (10, 0.5, 0.01)]
    assert 1.3 * errors[0] < errors[1] < errors[2] / 1.3


def test_other_epsilons_keep_only_nearby_forecasts_and_learn_forgotten_ones_again(dataset, monkeypatch):
    monkeypatch.setattr(ladder, "_KEPT_PERIODS", 2)
    early = trial(0.1, period=2)
    simulation = following(previews.simulation(dataset), trial(period=2))
    before = simulation.learnt(early).forecast.unpack().density()
    following(simulation, trial(period=6))
    assert simulation.learnt(early) is None and simulation.settled(trial(period=2))
    following(simulation, trial(period=2))
    assert np.array_equal(simulation.learnt(early).forecast.unpack().density(), before)


def test_an_analysis_tabulates_the_draws_that_it_names(simulation):
    place = LaidShape(GRID, BOX)
    analysis = Analysis(simulation, trial(), place, QUICK)
    for work in (analysis.work_on_rows, analysis.work_on_curve):
        finished(Task(work))
    rows = {row.method: row for row in analysis.rows()}
    assert tuple(rows) == QUICK
    releases = (simulation.release(trial(method="ag", draw=draw)) for draw in range(DRAWS))
    answers = np.array([answer_for(place, release) for release in releases])
    low, high = rows["ag"].spread
    assert ((answers < low).sum(), (answers > high).sum()) == (2, 2)
    assert rows["ag"].answer == answers[0]
    assert rows["ag"].typical_error == pytest.approx(np.abs(answers - analysis.truth()).mean())
    errors = analysis.curve().pivot(index="method", columns="epsilon", values="error")
    assert tuple(errors.columns) == EPSILON_LADDER
    assert (errors[0.01] > 3 * errors[10])[["veilgrid", "predicted", "ag", "ag-smoothed", "hb"]].all()


def test_a_panel_is_marked_raw_unless_it_holds_nothing_of_the_truth(simulation):
    panels = [panel(simulation, key, trial()) for group in CHOICES.values() for key in group]
    raw = {"truth", "cells", "merged", "differ", "error", "unbalanced", "paper"}
    assert {shown.key for shown in panels if shown.raw} == raw
    numbers = {name for shown in panels if not shown.raw for name in shown.view.numbers}
    assert numbers == {"Estimate", "Forecast", "Noisy count"}
