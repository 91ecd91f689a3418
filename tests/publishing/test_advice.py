"""The error to expect, the recommended period, and the stop for a hopeless run."""

import numpy as np
import pandas as pd
import pytest
from store_support import BOUNDS, city, run

import veilgrid
from veilgrid.core.privacy.noise import ReleaseCurator

SPAN = {"bounds": BOUNDS, "grid": 32, "start": "2024-03-04", "end": "2024-03-12"}
FEW = SPAN | {"end": "2024-03-04T12:00", "person": "user", "total_epsilon": 0.01}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "s"


def test_a_smaller_epsilon_calls_for_longer_periods_and_no_noise_is_drawn(store, monkeypatch):
    monkeypatch.setattr(ReleaseCurator, "__init__", None)
    advised = [veilgrid.plan(city(), store, **SPAN, unit="row", epsilon=e).advice for e in (10, 0.1, 0.003)]
    assert [advice.period for advice in advised] == ["1h", "1d", None]
    errors = pd.DataFrame([advice.errors for advice in advised])
    assert list(errors) == ["an hour", "a day", "a week", "the whole run"]
    assert (np.diff(errors, axis=0) > 0).all() and (np.diff(errors, axis=1) < 0).all()
    assert not veilgrid.plan(city(), store, **SPAN, person="user", total_epsilon=2).advice.swamped


@pytest.mark.parametrize("unit", [{"unit": "row", "epsilon": 0.2}, {"person": "user", "total_epsilon": 2}])
def test_the_error_of_a_day_is_near_the_one_advised(store, unit):
    rows, rng = city(), np.random.default_rng(0)
    advised = veilgrid.publish(rows, store, **SPAN | {"grid": 128}, period="6h", **unit).advice
    corner, size, errors = np.array(BOUNDS[:2]), np.subtract(BOUNDS[2:], BOUNDS[:2]), []
    for side in 1 / 2 ** np.arange(1, 6):
        missed = held = 0
        for day, today in rows.groupby(rows.time.dt.floor("D")):
            points = today[["lon", "lat"]].to_numpy()
            low = rng.choice(points, 30) - rng.random((30, 2)) * side * size
            low = low.clip(corner, corner + (1 - side) * size)
            high = low + side * size
            true = ((points >= low[:, None]) & (points < high[:, None])).all(2).sum(1)
            answers = veilgrid.query(store, np.c_[low, high], start=day, end=day + pd.Timedelta(days=1))
            missed, held = missed + np.abs(answers.estimate - true).sum(), held + true.sum()
        errors.append(missed / held)
    assert 1 / 2.5 < np.exp(np.log(errors).mean()) / advised.errors["a day"] < 2.5


def test_no_span_is_advised_on_that_the_rows_cannot_tell(store):
    dates = city().assign(time=lambda rows: rows.time.dt.date.astype(str))
    advice = veilgrid.plan(dates, store, **SPAN, period="1d", unit="row", epsilon=10).advice
    assert "an hour" not in advice.errors and advice.period == "1d"
    timeless = veilgrid.plan(city()[["lon", "lat"]], store, bounds=BOUNDS, unit="row", epsilon=1).advice
    assert list(timeless.errors) == ["the whole run"]


def test_a_hopeless_first_run_of_people_is_stopped_until_the_user_insists(store):
    for attempt in (veilgrid.plan, veilgrid.publish):
        with pytest.raises(veilgrid.VeilgridError, match=r"Noise would swamp.*`allow_noisy=True`"):
            attempt(city(), store, **FEW)
    assert not store.exists()
    assert veilgrid.publish(city(), store, **FEW, allow_noisy=True).advice.swamped
    later = veilgrid.publish(city(), store, end="2024-03-04T14:00")
    assert later.released == 2 and later.advice.swamped


@pytest.mark.parametrize(
    ("unit", "is_the_cap"),
    [
        ({"total_epsilon": 2, "max_per_person": 100_000}, True),
        ({"epsilon": 2, "max_per_period": 100_000}, True),
        ({"epsilon": 0.0001, "max_per_period": 1}, False),
        ({"total_epsilon": 0.001}, False),
    ],
)
def test_a_cap_that_drowns_a_run_is_named_as_a_remedy(store, unit, is_the_cap):
    span = SPAN | {"end": "2024-03-06"}
    advice = veilgrid.plan(city(), store, **span, person="user", allow_noisy=True, **unit).advice
    assert advice.swamped and ("a smaller cap" in advice.verdict) == is_the_cap


def test_a_plan_does_not_call_a_cap_small_before_it_is_chosen(store):
    plan = veilgrid.plan(city(), store, **SPAN, person="user", total_epsilon=2)
    assert "at most a fixed number of rows" in plan.guarantee["Protected"]


def test_a_hopeless_run_of_rows_is_only_advised(store):
    done = veilgrid.publish(city(), store, **SPAN | {"end": "2024-03-04T03:00"}, unit="row", epsilon=0.001)
    assert done.released == 3 and done.advice.swamped
    assert veilgrid.publish(city(), store, end="2024-03-04T04:00").advice is None


def test_the_command_line_advises_before_and_after(store, tmp_path):
    city().to_parquet(tmp_path / "rows.parquet")
    area = "--bounds=" + ",".join(map(str, BOUNDS))
    command = ["publish", tmp_path / "rows.parquet", "--out", store, area, "--grid=32", "--person=user"]
    command += ["--start=2024-03-04", "--end=2024-03-06", "--period=1d"]
    assert "insist with --allow-noisy." in run(*command, "--total-epsilon=0.01").stderr
    before = run(*command, "--total-epsilon=2", "--dry-run").stderr.splitlines()
    assert "% for a day" in before[-2] and "Recommended period: 1 day" in before[-1] and not store.exists()
    assert run(*command, "--total-epsilon=2").stderr.splitlines()[-2:] == before[-2:]


def test_adding_to_a_mistyped_store_says_that_there_is_none(store):
    with pytest.raises(veilgrid.VeilgridError, match=r"There is no store at .*s to add to"):
        veilgrid.publish(city(), store, end="2024-03-05")


def test_the_rows_of_people_too_active_to_be_seen_count_as_error(store):
    rows = city()
    half_by_three = rows.assign(user=np.where(rows.index % 2, rows.index % 3, rows.index + 3))
    advice = veilgrid.plan(half_by_three, store, **SPAN, person="user", total_epsilon=2).advice
    assert 0.35 < advice.errors["the whole run"] < 0.65
