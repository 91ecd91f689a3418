"""Runs that protect all of a person's rows."""

import numpy as np
import pandas as pd
import pytest
from store_support import BOUNDS, append, city, publish, rows_at, run, seed_the_noise, sql

import veilgrid
from veilgrid.core.publishing import writer
from veilgrid.core.reading import open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

IN_ALL = {"unit": None, "epsilon": None, "person": "user", "total_epsilon": 8}


def test_each_row_of_a_person_is_as_likely_to_be_kept():
    hours = Periods.parse("2024-03-04", "2024-03-04T10:00", "1h")
    times = np.tile(hours.starts.tz_localize(None) + pd.Timedelta("30min"), 2000)
    source = open_source(rows_at(times, user=np.arange(2000).repeat(10)), veilgrid.ReadOptions(person="user"))
    kept = source.count(Grid(*BOUNDS, 16), hours, 3, in_all=True).totals()
    assert kept.sum() == 6000
    assert np.abs(kept - 600).max() < 120
    assert np.array_equal(source.rows_per_person(Grid(*BOUNDS, 16), hours), [[10], [2000]])


@pytest.mark.parametrize("method", ["veilgrid", "predicted"])
@pytest.mark.parametrize("end", ["2024-03-04T12:00", "2024-03-10"])
def test_estimates_are_of_all_rows(tmp_path, monkeypatch, method, end):
    seed_the_noise(monkeypatch)
    rows = city().assign(user=lambda rows: rows.index % 500)
    store = publish(tmp_path / "store", rows, end, **IN_ALL, max_per_person=1, method=method).store
    truth = (rows.time < end).sum()
    assert veilgrid.regions(store).noisy_count.sum() < 0.8 * truth
    for alone in (False, True):
        answer = veilgrid.query(store, measurements_only=alone).iloc[0]
        assert answer.low <= truth <= answer.high
        assert answer.estimate == pytest.approx(truth, rel=0.15)
        assert (answer.epsilon, answer.unit) == (8, "person")


def test_the_cap_that_is_chosen_keeps_more_at_a_larger_epsilon(tmp_path, monkeypatch):
    seed_the_noise(monkeypatch)
    rows, caps = city().assign(user=lambda rows: rows.index % 1000), []
    for epsilon in (1, 30):
        store = publish(
            tmp_path / str(epsilon), rows, "2024-03-11", **IN_ALL | {"total_epsilon": epsilon}
        ).store
        with store.contents() as contents:
            caps += contents.caps()
        assert f"at most {caps[-1]} rows" in veilgrid.guarantee(store)["Protected"]
    assert 6 <= caps[0] < caps[1] <= 32


def test_the_ledger_charges_each_run_once(tmp_path):
    store = publish(tmp_path / "store", end="2024-03-05", **IN_ALL, lifetime_budget=24).store
    assert append(store.path, "2024-03-05", start="2024-03-04").released == 0
    assert veilgrid.ledger(store).spent == 8
    assert append(store.path, "2024-03-06").released == 24
    assert append(store.path, "2024-03-05T12:00", start="2024-03-04T12:00", again=True).again == 24
    assert veilgrid.ledger(store).charges.epsilon.tolist() == [8, 8, 8]
    assert "ε = 24 " in veilgrid.guarantee(store)["In all"]
    assert "ε = 24 in 3 charges" in run("ledger", store.path).stdout
    with pytest.raises(veilgrid.VeilgridError, match="lifetime budget"):
        append(store.path, "2024-03-06T01:00")


def test_a_run_that_is_stopped_releases_nothing_of_its_sample(tmp_path, monkeypatch):
    def stop(stage, done, _total):
        if (stage, done) == ("Publishing", 40):
            raise KeyboardInterrupt

    monkeypatch.setattr(writer, "BATCH_PERIODS", 3)
    monkeypatch.setattr(writer, "_SURVEY_PERIODS", 24)
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path / "store", end="2024-03-06", **IN_ALL, progress=stop)
    assert not sql(tmp_path / "store", "SELECT name FROM sqlite_master")
    assert publish(tmp_path / "store", end="2024-03-06", **IN_ALL).released == 48
    assert veilgrid.ledger(tmp_path / "store").spent == 8


def test_a_run_is_one_unbroken_span(tmp_path):
    store = publish(tmp_path / "store", **IN_ALL).store
    append(store.path, "2024-03-04T12:00", start="2024-03-04T09:00")
    with pytest.raises(veilgrid.VeilgridError, match="unbroken span"):
        append(store.path, "2024-03-05", start="2024-03-04")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 1}, "not both"),
        ({"max_per_period": 2}, "not both"),
        ({"unit": "row"}, "not both"),
        ({"person": None}, "what is protected"),
        ({"total_epsilon": None, "max_per_person": 2}, "total_epsilon"),
        ({"max_per_person": 0}, "at least 1"),
    ],
)
def test_a_muddled_unit_is_refused(tmp_path, options, message):
    with pytest.raises(veilgrid.VeilgridError, match=message):
        publish(tmp_path / "store", **IN_ALL | options)
    assert not (tmp_path / "store").exists()
