"""Simulated runs of a whole span, their samples, and the questions and rivals that they meet."""

import numpy as np
import pandas as pd
import pytest

import veilgrid
from veilgrid.api import previews
from veilgrid.catalog import create_method
from veilgrid.core.demo import DEMO_BOUNDS, demo_city
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.evaluation import Protocol, errors_by_period, summarise
from veilgrid.core.evaluation.sample import Sampler
from veilgrid.core.evaluation.simulated_run import SimulatedRun
from veilgrid.core.evaluation.span_rivals import tuned_rivals
from veilgrid.core.evaluation.spans import SpanQuestions
from veilgrid.core.preview.analysis import Analysis
from veilgrid.core.preview.panels import choices, panel
from veilgrid.core.preview.simulation import Trial
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.progress import no_progress
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.viewing.drawing import rectangle
from veilgrid.core.viewing.laid_shape import LaidShape
from veilgrid.core.viewing.task import Task

HOURS = range(72)


def person(epsilon, cap=None):
    return Protection(epsilon=epsilon, in_all=True, max_per_person=cap)


@pytest.fixture(scope="module")
def trips():
    """Every person has four rows."""
    trips = demo_city(days=3, points_per_hour=300)
    return trips.assign(user=np.random.default_rng(0).permutation(len(trips)) // 4)


@pytest.fixture(scope="module")
def dataset(trips):
    source = open_source(trips, ReadOptions(person="user"))
    return previews.read_dataset(source, "trips", bounds=DEMO_BOUNDS, grid=32)


@pytest.fixture(scope="module")
def sampler(dataset):
    return Sampler(dataset.points, HOURS)


@pytest.fixture(scope="module")
def asked(dataset):
    return SpanQuestions(dataset.points, HOURS)


def run_of(sampler, protection):
    return SimulatedRun(create_method("veilgrid", Setting(32)), sampler.sample(protection))


@pytest.mark.parametrize("protection", [person(1, 3), Protection(epsilon=1, max_per_period=1)])
def test_a_sample_keeps_as_many_rows_as_the_cap_allows(sampler, protection):
    points, kept = sampler.points, pd.Series(sampler.sample(protection).kept)
    groups = kept.groupby([points.person, points.period * (not protection.in_all)])
    assert groups.sum().equals(groups.size().clip(upper=protection.sensitivity))
    assert kept[points.period < 24].mean() == pytest.approx(kept[points.period >= 48].mean(), abs=0.03)


@pytest.mark.parametrize(("periods", "surveyed"), [(23, False), (24, True)])
def test_a_run_for_rows_takes_a_survey_when_publish_would(dataset, periods, surveyed):
    run = run_of(Sampler(dataset.points, range(10, 10 + periods)), Protection(epsilon=5))
    assert (run.pool.texture is not None) == surveyed
    assert run.release(17).density.sum() == pytest.approx(dataset.volume[17], rel=0.03)


def test_a_simulated_run_errs_about_as_much_as_a_published_one(trips, dataset, sampler, asked, tmp_path):
    span = {"start": "2024-03-04", "end": "2024-03-07", "bounds": DEMO_BOUNDS, "grid": 32}
    veilgrid.publish(trips, tmp_path / "store", person="user", total_epsilon=4, max_per_person=2, **span)
    edges, (x0, y0, x1, y1) = dataset.periods.edges, asked.boxes.T
    (west, south), (east, north) = dataset.grid.unproject(x0, y0), dataset.grid.unproject(x1, y1)
    queries = pd.DataFrame({"west": west, "south": south, "east": east, "north": north})
    real = veilgrid.query(tmp_path / "store", queries.assign(start=edges[asked.first], end=edges[asked.end]))
    simulated = run_of(sampler, person(4, 2)).answers(asked.boxes, asked.first, asked.end)
    errors = [asked.errors(np.asarray(answers.estimate))[0].sum() for answers in (real, simulated)]
    assert errors[1] == pytest.approx(errors[0], rel=0.35)
    assert simulated.estimate.sum() == pytest.approx(asked.truth.sum(), rel=0.05)


def test_questions_lie_around_rows_and_their_truth_is_a_direct_count(dataset, asked):
    assert asked.spans == ["a period", "a day", "all"]
    assert set(asked.end - asked.first) == {1, 24, 72}
    assert asked.truth[asked.end - asked.first == 72].min() > 0
    x, y, period = dataset.points.x, dataset.points.y, dataset.points.period
    for at in range(0, len(asked.truth), 97):
        (x0, y0, x1, y1), during = asked.boxes[at], (asked.first[at] <= period) & (period < asked.end[at])
        assert asked.truth[at] == (during & (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)).sum()


def test_the_rivals_are_tuned_and_told_the_share_kept(sampler, asked):
    exact, noisy = (
        dict(tuned_rivals(sampler, asked, protection, 0, no_progress))
        for protection in (person(100), person(0.5))
    )
    truth = asked.means(asked.truth)[-1, -1]
    for name in ("grid", "marginals"):
        assert (
            asked.errors(exact[name])[-1, -1]
            < 0.01 * truth
            < asked.errors(noisy[name])[-1, -1]
            < 0.15 * truth
        )
    # One map for all periods cannot follow the rush hours.
    assert asked.errors(exact["marginals"])[0].sum() > 3 * asked.errors(exact["grid"])[0].sum()


def test_a_comparison_measures_the_run_and_the_live_feed_apart(dataset):
    protections, protocol = [Protection(epsilon=0.3)], Protocol(queries=50)
    found = veilgrid.compare(dataset, epsilon=0.3, queries=50, methods=["veilgrid", "live"])
    errors = found.summary.groupby("method").error.agg(list)
    stepped = errors_by_period(dataset.points, create_method, ["veilgrid"], protections, protocol)
    assert errors["live"] == summarise(stepped).error.tolist() != errors["veilgrid"]
    spans = found.spans.set_index("span")
    assert spans.gain.tolist() == pytest.approx(spans[["grid", "marginals"]].min(axis=1) / spans.veilgrid)
    assert spans.gain["a period"] > 1


def test_every_method_is_scaled_up_for_a_person_in_all(dataset):
    found = veilgrid.compare(
        dataset, total_epsilon=50, max_per_person=1, queries=50, spans=False, methods=["veilgrid", "ug"]
    )
    assert found.summary.query("metric == 'relative' and size == 'q6'").error.max() < 0.2
    assert "at ε = 50 in all, for each person" in found.about


def test_explore_shows_a_person_the_whole_run_and_never_one_at_a_larger_epsilon(dataset, sampler):
    simulation, shown = previews.simulation(dataset, in_all=True), Trial("veilgrid", 65, person(2))
    place = LaidShape(dataset.grid, rectangle(-30.03, 44.98, -29.97, 45.02))
    analysis = Analysis(simulation, shown, place, ("veilgrid", "ag"))
    assert simulation.learnt(shown) is None
    assert simulation.answer(shown, place) == pytest.approx(analysis.truth(), rel=0.5)
    simulation.follow(shown)
    simulation.ladder.task.wait(120)
    assert simulation.settled(shown) and not simulation.ladder.task.error
    assert np.array_equal(simulation.release(shown).density, run_of(sampler, person(2)).release(65).density)
    used = {
        e: simulation.learnt(shown._replace(protection=person(e))).epsilon for e in (0.02, 0.7, 1.5, 2, 7)
    }
    assert used == {0.02: 0.01, 0.7: 0.3, 1.5: 1, 2: 2, 7: 3}
    assert not simulation.settled(shown._replace(draw=1))
    assert previews.simulation(dataset, in_all=True).settled(shown)

    Task(analysis.work_on_curve).wait(120)
    errors = analysis.curve().pivot(index="method", columns="epsilon", values="error")
    assert errors[0.01]["ag"] > 3 * errors[10]["ag"]
    # Veilgrid has one draw at each ε, and any one may land near the truth.
    assert errors.loc["veilgrid", :0.1].mean() > 3 * errors[10]["veilgrid"]
    assert "predicted" in choices(simulation)["The pipeline"]
    assert all(
        panel(simulation, key, shown).key == key for group in choices(simulation).values() for key in group
    )
