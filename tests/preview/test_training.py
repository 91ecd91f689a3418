"""Models trained on Forecast: what is kept, and what may rest on it."""

from dataclasses import replace

import numpy as np
import pytest

from veilgrid.api import previews
from veilgrid.core.demo import DEMO_BOUNDS, demo_city
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.panels import panel
from veilgrid.core.preview.simulation import Trial
from veilgrid.core.preview.training import Plan
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

ROW = Protection(epsilon=0.5)
PAPER, FEED = Plan("st-lstm", "paper", ROW), Plan("tree", "veilgrid", ROW)


def read(trips):
    day = Periods.parse("2024-03-04", "2024-03-05", "1h")
    return Dataset.read(open_source(trips, ReadOptions(person="user")), Grid(*DEMO_BOUNDS, 64), day, "trips")


def train(training, plan, until):
    training.start([plan], until)
    training.task.wait(120)
    assert not training.running and not training.task.error
    return training


def follow(simulation, shown):
    simulation.follow(shown)
    simulation.ladder.task.wait(120)
    assert simulation.settled(shown)
    return simulation


def forecasts(standing, periods):
    return np.array([standing.exact_forecast(period).density() for period in periods])


@pytest.fixture(scope="module")
def trips():
    return demo_city(days=1, points_per_hour=400)


@pytest.fixture(scope="module")
def dataset(trips):
    return read(trips)


@pytest.mark.parametrize("plan", [PAPER, FEED])
def test_a_model_that_is_stopped_and_resumed_learns_what_an_unbroken_one_does(dataset, plan):
    class Stopping:
        def report(self, done):
            if done >= 0.5:
                raise KeyboardInterrupt

    broken, whole = previews.training(dataset), train(previews.training(dataset), plan, 16)
    with pytest.raises(KeyboardInterrupt):
        broken.model(plan).train(dataset, 16, Stopping())
    assert broken.model(plan).standing.about.endswith("trained on the first 8 periods")
    assert broken.scores(ROW).periods.tolist() == [8]
    train(broken, plan, 16)
    resumed, unbroken = (one.model(plan).standing.forecasts for one in (broken, whole))
    assert len(resumed) == 16
    assert resumed[-1].unpack().density() == pytest.approx(unbroken[-1].unpack().density())


def test_a_failure_leaves_the_model_as_it_stood(dataset):
    class Failing:
        def report(self, done):
            raise OSError

    model = train(previews.training(dataset), FEED, 3).model(FEED)
    with pytest.raises(OSError):
        model.train(dataset, 9, Failing())
    assert model.standing.trained == len(model.losses) == len(model.forecasts) == 3


@pytest.mark.parametrize("trained", [0, 6, 24])
def test_no_forecast_rests_on_its_own_period_or_a_later_one(dataset, trips, trained):
    other = read(trips.assign(lat=trips.lat.where(trips.time.dt.hour < 12, 90 - trips.lat)))
    first, second = (train(previews.training(rows), PAPER, trained).paper for rows in (dataset, other))
    first.exact_forecast(23)  # it has read the later periods before it is asked for the earlier
    assert np.array_equal(forecasts(first, range(13)), forecasts(second, range(13)))
    assert not np.allclose(forecasts(first, [13]), forecasts(second, [13]))


def test_a_forecast_is_the_same_in_whatever_order_periods_are_asked_for(dataset, monkeypatch):
    monkeypatch.setattr("veilgrid.core.preview.history._FORECAST_ON_THE_WAY", 1)
    monkeypatch.setattr("veilgrid.core.preview.history._BOOKMARKS_APART", 7)
    forwards, backwards = (previews.training(dataset).paper for _ in range(2))
    assert np.array_equal(forecasts(forwards, [3, 9, 15]), forecasts(backwards, [15, 9, 3])[::-1])


@pytest.mark.parametrize("in_all", [False, True])
def test_paper_is_there_untrained_and_then_uses_the_trained_model(dataset, in_all):
    training, shown = previews.training(dataset), Trial("paper", 17, replace(ROW, in_all=in_all))
    simulation = previews.simulation(dataset, in_all=in_all, trained=training)
    before = panel(simulation, "paper", shown)
    assert "paper" in simulation.methods and simulation.settled(shown)
    assert "ST-LSTM (pretrained on synthetic cities), not trained on this data" in before.note
    assert before.raw and before.badge.startswith("Not private")

    training.paper_forecaster = "last"
    train(training, PAPER._replace(forecaster="last"), 10)
    after = panel(simulation, "paper", shown)
    assert "Same as last period, trained on the first 10 periods" in after.note
    assert np.array_equal(after.view.boxes, panel(simulation, "merged", shown._replace(period=16)).view.boxes)


def test_for_a_person_paper_counts_the_same_sample_with_the_same_noise_as_the_others(dataset):
    simulation, person = previews.simulation(dataset, in_all=True), Protection(epsilon=0.1, in_all=True)
    errors = []
    for draw in range(8):
        sample, release = (
            simulation.sample(person, draw),
            simulation.release(Trial("paper", 17, person, draw)),
        )
        assert release.pool.factor == simulation.release(Trial("ug", 17, person, draw)).pool.factor > 1
        counted = release.partition.totals(sample.raster(range(17, 18), 64))
        errors.extend((release.noisy - counted) / sample.protection.scale)
    assert np.abs(errors).mean() == pytest.approx(1, rel=0.15)


def test_veilgrid_goes_on_from_its_training_and_gains_nothing_by_it(dataset):
    training, shown = previews.training(dataset), Trial("veilgrid", 17, ROW)
    flattering = FEED._replace(protection=ROW.at(10)), FEED._replace(method="paper")
    for plan, until in ((FEED, 9), *((plan, 24) for plan in flattering)):
        train(training, plan, until)
    trained, fresh = (follow(previews.simulation(dataset, trained=one), shown) for one in (training, None))
    assert [trained.trained(ROW.at(epsilon)).trained for epsilon in (0.3, 0.5, 1)] == [0, 9, 0]
    for trial in (shown, shown._replace(period=4), shown._replace(protection=ROW.at(0.3))):
        assert np.array_equal(trained.release(trial).density, fresh.release(trial).density)
    assert training.scores(ROW)[["method", "periods"]].values.tolist() == [["veilgrid", 9], ["paper", 24]]


def test_periods_with_no_rows_train_and_have_no_score(trips):
    training = train(previews.training(read(trips[trips.time.dt.hour > 11])), FEED, 5)
    assert "relative" not in training.scores(ROW)
