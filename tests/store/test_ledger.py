import json
import shutil

import numpy as np
import pandas as pd
import pytest
from store_support import append, city, publish, rows_at, run, table_from

import veilgrid
from veilgrid import VeilgridError
from veilgrid.core.privacy.limits import window_totals
from veilgrid.core.privacy.noise import Curator
from veilgrid.core.time.length import Length


def forbid_noise(monkeypatch):
    monkeypatch.setattr(Curator, "measure", lambda *_: pytest.fail("Noise was drawn."))


def test_the_lifetime_budget_may_be_used_up_exactly_and_no_further(tmp_path, monkeypatch):
    publish(tmp_path / "store", end="2024-03-04T02:00", epsilon=0.1, lifetime_budget=0.3)
    append(tmp_path / "store", "2024-03-04T03:00")
    forbid_noise(monkeypatch)
    with pytest.raises(VeilgridError, match=r"0\.3 of the lifetime budget of 0\.3 is spent"):
        append(tmp_path / "store", "2024-03-04T04:00")
    assert veilgrid.ledger(tmp_path / "store").remaining == 0


def test_the_window_rolls(tmp_path, monkeypatch):
    store = tmp_path / "store"
    publish(store, end="2024-03-04T02:00", window="3h", window_budget=2)
    append(store, "2024-03-04T06:00", start="2024-03-04T04:00")
    forbid_noise(monkeypatch)
    for hour in (2, 3, 6, 7):
        with pytest.raises(VeilgridError, match="ε = 3, over the window budget of 2"):
            append(store, f"2024-03-04T0{hour + 1}:00", start=f"2024-03-04T0{hour}:00")
    assert veilgrid.ledger(store).busiest_window == 2


def test_a_day_that_runs_over_midnight_pays_for_two_daily_periods(tmp_path):
    daily = {"end": "2024-03-06", "period": "1d", "window": "1d"}
    with pytest.raises(VeilgridError, match=r"1 day from 2024-03-04T23:59:59\S* would spend ε = 2"):
        publish(tmp_path / "store", window_budget=1, **daily)
    publish(tmp_path / "store", window_budget=2, **daily)
    assert "The most spent in any 1 day is 2." in veilgrid.ledger(tmp_path / "store").describe()[-1]
    assert veilgrid.guarantee(tmp_path / "store")["Per day"].startswith("ε = 2 ")


def test_a_short_day_does_not_overfill_a_window_of_daily_periods(tmp_path):
    daily = {"period": "1d", "timezone": "Europe/Paris", "window": "2d", "window_budget": 3}
    assert (
        publish(
            tmp_path / "store", rows_at(["2024-03-30"]), "2024-04-03", start="2024-03-29", **daily
        ).released
        == 5
    )


def test_window_totals_match_a_direct_sum():
    rng = np.random.default_rng(0)
    start = rng.integers(0, 100, 200) * 600
    charges = pd.DataFrame(
        {"start": start, "end": start + rng.choice([600, 3600], 200), "epsilon": rng.random(200)}
    )
    totals = window_totals(charges.assign(clock="UTC"), Length(minutes=125))

    def direct(at):
        return charges.epsilon[(charges.start < at + 7500) & (charges.end > at)].sum()

    np.testing.assert_allclose(totals, list(map(direct, totals.index)))
    assert totals.max() == pytest.approx(max(map(direct, range(-7530, 64_000, 60))))


def test_limits_can_be_added_and_lowered_but_not_loosened(tmp_path):
    store, end = tmp_path / "store", "2024-03-04T06:00"
    publish(store)
    append(store, end, lifetime_budget=20, window="2h", window_budget=5)
    append(store, end, lifetime_budget=10)
    for looser in (
        {"lifetime_budget": 11},
        {"window": "2h", "window_budget": 6},
        {"window": "1h", "window_budget": 5},
    ):
        with pytest.raises(VeilgridError, match=r"not raised|cannot change"):
            append(store, end, **looser)
    assert veilgrid.ledger(store).remaining == 4


@pytest.mark.parametrize("ledger", ["shared.ledger", "hourly"])
def test_stores_that_share_a_ledger_share_its_limits(tmp_path, ledger):
    shared = {"ledger": tmp_path / ledger}
    publish(tmp_path / "hourly", window="1h", window_budget=2.5, **shared)
    with pytest.raises(VeilgridError, match="ε = 3, over the window budget"):
        publish(tmp_path / "daily", end="2024-03-05", period="1d", **shared)
    publish(tmp_path / "daily", end="2024-03-05", period="1d", epsilon=0.5, **shared)
    append(tmp_path / "hourly", "2024-03-04T07:00")
    for name in ("hourly", "daily", ledger):
        assert veilgrid.ledger(tmp_path / name).stores.set_index("store").spent.to_dict() == {
            "hourly": 7,
            "daily": 0.5,
        }
    with pytest.raises(VeilgridError, match="cannot share it"):
        publish(tmp_path / "people", unit=None, person="user", max_per_period=1, **shared)


def test_a_deleted_store_stays_charged_and_an_old_copy_cannot_draw_again(tmp_path):
    store, shared = tmp_path / "store", {"ledger": tmp_path / "ledger"}
    publish(store, **shared)
    shutil.copy(store, tmp_path / "backup")
    append(store, "2024-03-04T07:00")
    with pytest.raises(VeilgridError, match="older copy"):
        append(tmp_path / "backup", "2024-03-04T08:00")
    store.unlink()
    publish(store, **shared)
    assert veilgrid.ledger(store).spent == 13


def test_a_store_answers_without_its_ledger_but_publishes_only_with_it(tmp_path):
    store, end = tmp_path / "store", "2024-03-04T07:00"
    publish(store, ledger=tmp_path / "ledger")
    publish(tmp_path / "stranger")
    (tmp_path / "ledger").rename(tmp_path / "moved")
    assert veilgrid.query(store).estimate[0] > 0
    for ledger in (None, store, tmp_path / "new", tmp_path / "stranger"):
        with pytest.raises(VeilgridError, match=r"ledger is not at|not the ledger|another file"):
            append(store, end, ledger=ledger)
    assert {path.name for path in tmp_path.iterdir()} == {"store", "stranger", "moved"}
    append(store, end, ledger=tmp_path / "moved")
    assert veilgrid.ledger(store).spent == 7


@pytest.mark.parametrize("order", [1, -1])
def test_one_stores_public_history_is_never_anothers_private_span(tmp_path, order):
    history = {
        "public_history": city(),
        "history_span": "2024-03-04/2024-03-04T03:00",
        "start": "2024-03-04T03:00",
    }
    first, second = [{}, history][::order]
    publish(tmp_path / "first", ledger=tmp_path / "ledger", **first)
    with pytest.raises(VeilgridError, match="public"):
        publish(tmp_path / "second", ledger=tmp_path / "ledger", **second)


def test_the_command_shows_the_promise_the_totals_and_each_charge(tmp_path):
    store = tmp_path / "store"
    publish(store, epsilon=0.25, lifetime_budget=10, unit=None, person="user", max_per_period=2)
    text = run("ledger", store).stdout
    for fact in (
        "Per period: ε = 0.25",
        "at most 1.29",
        "Per day: ε = 6.25",
        "Estimated: The number of rows, at most 2 rows of each person",
        "In all: ε = 1.5",
        "bytes a period",
    ):
        assert fact in text
    totals = json.loads(run("ledger", store, "--json").stdout)
    assert (totals["unit"], totals["spent"], totals["remaining"]) == ("person", 1.5, 8.5)
    assert table_from(run("ledger", store, "--charges")).epsilon.tolist() == [0.25] * 6
