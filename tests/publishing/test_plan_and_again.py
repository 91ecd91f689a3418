"""The dry run, gaps, calendar months, and releasing periods again."""

import shutil

import pandas as pd
import pytest
from store_support import CHOICES, EXACT, append, city, publish, rows_at, run, seed_the_noise, sql, totals

import veilgrid
from veilgrid import VeilgridError
from veilgrid.api.publishing import plan

EARLY, LATE = rows_at(["2024-03-04 00:30", "2024-03-04 01:30"]), rows_at(["2024-03-04 01:40"] * 4)
SECOND_HOUR = {"start": "2024-03-04T01:00", "again": True, "allow_empty": True}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def at(hour):
    return pd.Timestamp(2024, 3, 4, hour, tz="UTC")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"end": at(2)}, (0, 0, 0, [], 2)),
        ({"start": at(1), "end": at(4)}, (2, 0, 1, [], 4)),
        ({"start": at(1), "end": at(4), "again": True}, (3, 1, 0, [], 5)),
        ({"start": at(5), "end": at(6)}, (1, 0, 0, [(at(2), at(5))], 3)),
    ],
)
def test_the_plan_says_what_the_run_then_does(store, options, expected):
    publish(store, end=at(2))
    before, planned = store.read_bytes(), plan(city(), store, **options)
    assert store.read_bytes() == before
    assert (planned.due, planned.again, planned.already_released, planned.gaps, planned.total) == expected
    done = veilgrid.publish(city(), store, **options)
    assert (
        done.released,
        done.again,
        done.already_released,
        done.store.gaps(),
        veilgrid.ledger(store).spent,
    ) == expected
    assert planned.guarantee == done.store.guarantee()
    assert planned.guarantee["In all"].startswith(f"ε = {planned.total:g} ")


def test_the_plan_of_a_new_store_writes_nothing_and_refuses_as_the_run_would(store):
    planned = plan(city(), store, end=at(3), **CHOICES)
    assert (planned.creates, planned.span, planned.charge) == (True, (at(0), at(3)), 3)
    with pytest.raises(VeilgridError, match="lifetime budget"):
        plan(city(), store, end=at(3), lifetime_budget=2, **CHOICES)
    assert not list(store.parent.iterdir())


def test_late_rows_are_released_again_and_the_old_release_stays(store):
    publish(store, EARLY, at(3), epsilon=EXACT)
    first = sql(store, "SELECT start, measurements, belief FROM releases")[1]
    append(store, at(2), pd.concat([EARLY, LATE]), **SECOND_HOUR)
    assert totals(store) == [1, 5, 0]
    assert sql(store, "SELECT start, measurements, belief FROM superseded") == [first]
    assert veilgrid.open_store(store).periods().releases.tolist() == [1, 2, 1]
    spending = veilgrid.ledger(store)
    assert (spending.spent, spending.charges.edition.tolist()) == (4 * EXACT, [1, 1, 2, 1])
    promised = veilgrid.open_store(store).guarantee()
    assert [promised[part].split()[2] for part in ("Per period", "Per day", "In all")] == [
        "200",
        "2600",
        "400",
    ]


@pytest.mark.parametrize("limit", [{"lifetime_budget": 2}, {"window": "1h", "window_budget": 2}])
def test_releasing_again_must_fit_the_limits(store, limit):
    publish(store, end=at(2), **limit)
    with pytest.raises(VeilgridError, match="budget of 2"):
        append(store, at(2), **SECOND_HOUR)


def test_releasing_again_needs_fixed_times_so_that_cron_cannot_repeat_it(store):
    publish(store, end=at(2))
    for options in ({"end": at(2)}, {"start": at(0), "end": "now"}):
        with pytest.raises(VeilgridError, match="fixed times"):
            veilgrid.publish(city(), store, again=True, **options)


def test_an_old_copy_cannot_release_again_for_free(tmp_path, store):
    publish(store, end=at(2), ledger=tmp_path / "ledger")
    shutil.copy(store, tmp_path / "copy")
    append(store, at(2), **SECOND_HOUR)
    with pytest.raises(VeilgridError, match="older copy"):
        append(tmp_path / "copy", at(2), **SECOND_HOUR)


def test_later_periods_learn_from_the_new_release(tmp_path, monkeypatch):
    for name, end in (("mended", 2), ("straight", 1)):
        seed_the_noise(monkeypatch)
        publish(tmp_path / name, EARLY, at(end))
        seed_the_noise(monkeypatch, 1)
        append(tmp_path / name, at(2), **SECOND_HOUR)
        append(tmp_path / name, at(3))
    assert sql(tmp_path / "mended", "SELECT * FROM releases") == sql(
        tmp_path / "straight", "SELECT * FROM releases"
    )


def test_a_period_that_is_released_again_leaves_its_outage(store):
    publish(store, EARLY, at(4), outages=[(at(0), at(3))])
    append(store, at(2), LATE, **SECOND_HOUR)
    assert veilgrid.open_store(store).periods().outage.tolist() == [True, False, True, False]


def test_the_revision_follows_what_a_viewer_shows(store):
    opened = publish(store, end=at(2)).store
    seen = [opened.revision()]
    for options in (
        {"start": at(3), "end": at(4)},
        {"start": at(2), "end": at(3)},
        {"end": at(2), **SECOND_HOUR},
        {"end": at(4), "outages": [(at(0), at(1))]},
    ):
        veilgrid.query(store, period=at(0))
        assert opened.revision() == seen[-1]
        veilgrid.publish(city(), store, **options)
        seen.append(opened.revision())
    assert len(set(seen)) == 5


def test_calendar_months_are_published_and_continued(tmp_path, store):
    times = ["2024-01-31 23:59"] * 3 + ["2024-02-01 00:00", "2024-02-29 23:59", "2024-03-31 23:59"]
    rows_at(times).to_csv(tmp_path / "rows.csv", index=False)
    publish(
        store,
        rows_at(times),
        "2024-03-01",
        start="2024-01-01",
        period="1month",
        timezone="Europe/Paris",
        epsilon=EXACT,
    )
    result = run(
        "publish", tmp_path / "rows.csv", "--out", store, "--end", "2024-04-01", "--period", "1month"
    )
    assert "Released 1 period" in result.stderr
    assert totals(store) == [3, 2, 1]
