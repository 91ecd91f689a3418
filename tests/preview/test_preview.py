"""The logic behind the app's pages, without Streamlit."""

import threading

import numpy as np
import pandas as pd
import pytest
import shapely

from veilgrid.catalog import create_method
from veilgrid.core.demo import DEMO_BOUNDS, demo_city
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.methods import METHODS
from veilgrid.core.preview.analysis import Analysis
from veilgrid.core.preview.dataset import MAX_PERIODS, Dataset, suggest_periods, surroundings
from veilgrid.core.preview.history import Forecasts
from veilgrid.core.preview.panels import choices, panel
from veilgrid.core.preview.shape_answers import answer_for, true_counts
from veilgrid.core.preview.simulation import Simulation, Trial
from veilgrid.core.reading import open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.partition import Partition
from veilgrid.core.time.periods import Periods
from veilgrid.core.viewing.drawing import MAX_SHAPES, Drawing, area_of, polygon, rectangle
from veilgrid.core.viewing.laid_shape import LaidShape
from veilgrid.core.viewing.task import Task
from veilgrid.core.viewing.views import Scale, difference

GRID = Grid(*DEMO_BOUNDS, 64)
DAY = Periods.parse("2024-03-04", "2024-03-05", "1h")
SHOWN = Trial("veilgrid", 17, 0.5)
BOX = shapely.box(-30.0123, 44.9911, -29.9771, 45.0156)


@pytest.fixture(scope="module")
def trips():
    return demo_city(days=1)


@pytest.fixture(scope="module")
def simulation(trips):
    simulation = Simulation(Dataset.read(open_source(trips), GRID, DAY), create_method, 0.5)
    assert finished(simulation.learning["veilgrid"]).fraction == 1
    return simulation


def finished(task):
    task.wait(120)
    assert not task.running and not task.error
    return task


@pytest.mark.parametrize("shape", [BOX, shapely.Point(-30, 45.01).buffer(0.013)])
def test_true_counts_come_from_the_points_and_answers_near_them(simulation, trips, shape):
    inside = trips[shapely.contains_xy(shape, trips.lon, trips.lat)]
    truth = np.bincount(inside.time.dt.hour, minlength=24)
    place = LaidShape(GRID, shape)
    assert true_counts(place, simulation.dataset.points, range(5, 24)).tolist() == truth[5:].tolist()
    for method in ("veilgrid", "predicted", "ug", "hb"):
        assert simulation.answer(Trial(method, 17, 10), place).estimate == pytest.approx(truth[17], rel=0.1)


def test_a_shape_knows_when_it_reaches_beyond_the_area():
    shapes = BOX, shapely.box(*DEMO_BOUNDS), shapely.box(-30.1, 45, -30, 45.01)
    assert [LaidShape(GRID, shape).spills for shape in shapes] == [False, False, True]


def test_shapes_count_across_the_antimeridian():
    rows = pd.DataFrame({"lon": [179.2, 179.8, -179.7, -179.1], "lat": 0.1})
    grid = Grid(179, -1, -179, 1, 16)
    dataset = Dataset.read(open_source(rows), grid, Periods.single())
    for shape in (rectangle(179.5, 0, -179.5, 1), polygon([[179.5, 0], [180.5, 0], [180, 1]])):
        assert true_counts(LaidShape(grid, shape), dataset.points, range(1)).tolist() == [2]
    assert area_of(rectangle(179.5, 0, -179.5, 1)) == (179.5, 0, -179.5, 1)
    assert surroundings(grid, grid).bounds == (178.5, -1.5, -178.5, 1.5)


def test_noise_repeats_for_a_trial_and_is_drawn_anew_for_another_draw_or_epsilon(simulation):
    truth = simulation.dataset.counts.raster(17)

    def noise(of, epsilon, draw):
        return (of.release(Trial("hb", 17, epsilon, draw)).density - truth).ravel()

    twin = Simulation(simulation.dataset, create_method, 0.5)
    twin.stop()
    assert np.array_equal(noise(simulation, 0.5, 0), noise(twin, 0.5, 0))
    for other in (noise(simulation, 0.5, 1), noise(simulation, 0.3, 0)):
        assert abs(np.corrcoef(noise(simulation, 0.5, 0), other)[0, 1]) < 0.1


@pytest.mark.parametrize("variant", ["predicted", "forecast"])
def test_a_variant_shares_measurements_and_answers_as_the_real_method_does(simulation, variant):
    forecast = simulation.histories["veilgrid"].forecast(SHOWN.period)
    real = METHODS[variant](Setting(GRID.side)).release(forecast, simulation._curator(SHOWN))
    assert simulation.release(SHOWN._replace(method=variant)).density == pytest.approx(real.density)


def test_a_kept_forecast_is_all_but_unchanged(simulation):
    forecast = simulation.histories["veilgrid"].method.prepare(DAY.clock(23))
    kept = Forecasts()
    kept.append(forecast)
    assert kept[0].density() == pytest.approx(forecast.density(), rel=0.01)


def test_an_analysis_covers_every_method_and_errors_fall_with_epsilon(simulation):
    analysis = Analysis(simulation, SHOWN, LaidShape(GRID, BOX))
    for work in (analysis.work_on_rows, analysis.work_on_curve, analysis.work_on_series):
        finished(Task(work))
    rows = analysis.rows()
    assert [row.method for row in rows] == [name for name in METHODS if name != "paper"]
    assert all(row.answer and row.spread[0] <= row.spread[1] for row in rows)
    errors = analysis.curve().pivot(index="method", columns="epsilon", values="error")
    assert (errors[0.01] > 3 * errors[10])[["predicted", "ag", "hb"]].all()
    series = analysis.series()
    assert len(series) == 24 and series.notna().all(axis=None)
    expected = *answer_for(LaidShape(GRID, BOX), simulation.release(SHOWN)), DAY.clock(17), analysis.truth()
    assert tuple(series.iloc[17]) == expected


def test_every_panel_that_uses_exact_counts_is_marked(simulation):
    keys = [key for group in choices(simulation).values() for key in group]
    raw = {key for key in keys if panel(simulation, key, SHOWN).raw}
    assert raw == {"truth", "cells", "merged", "differ", "error", "unbalanced"}


def test_shades_go_by_density_not_by_count():
    partition = Partition(np.array([[0, 0, 16, 1], [0, 1, 16, 16]]), 16)
    scale = Scale(top=10, cell_km2=1)
    small, large = scale.regions(partition, np.array([16, 240]), "Count", {}).shade
    assert small == large > 0
    assert scale.regions(partition, np.array([-3, 0]), "Count", {}).shade.tolist() == [0, 0]


def test_a_difference_tiles_the_grid_and_says_which_partition_is_finer():
    corners = np.zeros((2, 16, 16), int)
    corners[0, 0, 0] = corners[1, -1, -1] = 100
    merged, predicted = (Partition.from_nodes(merging.merge(raster), 16) for raster in corners)
    view = difference(merged, predicted)
    regions = Partition(view.boxes, 16)
    assert regions.cells.sum() == 256
    assert np.sign(view.shade[regions.labels][[0, 0, -1], [0, -1, -1]]).tolist() == [-1, 0, 1]


def test_suggested_periods_hold_every_row_or_the_most_that_fit():
    first = pd.Timestamp("2024-03-30 10:20")
    periods = suggest_periods(first, pd.Timestamp("2024-04-01 23:59"), "1h", "Europe/Paris")
    assert (len(periods), periods.end.isoformat()) == (71, "2024-04-02T00:00:00+02:00")
    assert len(suggest_periods(first, pd.Timestamp("2034-01-01"), "10min", "UTC")) == MAX_PERIODS


def test_a_preview_refuses_too_many_periods_and_an_empty_area(trips):
    with pytest.raises(VeilgridError, match="at most 2,016"):
        Dataset.read(open_source(trips), GRID, Periods.parse("2024-01-01", "2025-01-01", "1h"))
    with pytest.raises(VeilgridError, match="No row lies"):
        Dataset.read(open_source(trips), Grid(0, 0, 1, 1), DAY)


def test_bad_shapes_are_refused_and_lose_nothing():
    shapes = Drawing()
    shapes.add(BOX)
    with pytest.raises(VeilgridError, match="do not cross"):
        shapes.move("1", polygon([[0, 0], [1, 1], [1, 0], [0, 1]]))
    with pytest.raises(VeilgridError, match="south that is below"):
        shapes.add(rectangle(0, 2, 1, 1))
    with pytest.raises(VeilgridError, match="at most"):
        shapes.add_districts([("ward", BOX)] * MAX_SHAPES)
    assert [(shape.name, shape.geometry) for shape in shapes.by_id.values()] == [("Rectangle 1", BOX)]


def test_a_task_stops_at_its_next_report():
    begun, asked = threading.Event(), threading.Event()

    def work(task):
        begun.set()
        asked.wait()
        task.report(0.5)
        return "finished"

    task = Task(work)
    begun.wait()
    task.stop()
    asked.set()
    assert finished(task).result is None


@pytest.mark.parametrize(("error", "shown"), [(VeilgridError, True), (KeyError, False)])
def test_only_a_users_own_mistake_is_shown_in_full(error, shown):
    def work(_):
        raise error("the cause")

    task = Task(work)
    task.wait()
    assert ("the cause" in task.error) == shown
