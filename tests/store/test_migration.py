"""From format 1: what survives, what goes, and that a file is in one format or the other."""

import json
import shutil
import sqlite3

import pandas as pd
import pytest
from store_fixture import FOLDER, answers
from store_support import append, publish, rows_at, sql

import veilgrid
from veilgrid.core.store import database, schema

END = "2024-03-05T12:00"
KEPT = (
    "SELECT start, measurements, belief FROM releases",
    "SELECT start, end, regions FROM periods",
    "SELECT * FROM public_history",
    "SELECT * FROM outages",
    "SELECT start, end, account, epsilon FROM charges",
    "SELECT * FROM public_spans",
)


@pytest.fixture
def old(tmp_path):
    return shutil.copy(FOLDER / "version_1.store", tmp_path / "old")


def version(path):
    return sql(path, "PRAGMA user_version")[0][0]


def with_ledger_apart(store):
    """Moves the ledger to a file of its own, as format 1 kept a shared one."""
    ledger = shutil.copy(store, store.with_name("ledger"))
    for (table,) in sql(store, "SELECT name FROM sqlite_master WHERE type = 'table'"):
        sql(store if table in schema.LEDGER_TABLES else ledger, f"DROP TABLE {table}")
    sql(store, "UPDATE habits SET ledger_path = 'ledger'")
    return ledger


def test_reading_rewrites_nothing_and_needs_no_write_access(old, monkeypatch):
    before, expected = old.read_bytes(), answers(old)
    assert veilgrid.ledger(old).spent == 6 and old.read_bytes() == before
    monkeypatch.setattr(database, "_uri", lambda path, _: f"{path.as_uri()}?mode=ro")
    pd.testing.assert_frame_equal(answers(old), expected)
    assert veilgrid.ledger(old).remaining == 94


def test_a_run_migrates_and_everything_survives_exactly(old, tmp_path):
    before = [sql(old, query) for query in KEPT]
    expected, described = answers(old), veilgrid.ledger(old).describe()
    append(old, END)
    assert version(old) == schema.FORMAT_VERSION
    assert [sql(old, query) for query in KEPT] == before
    pd.testing.assert_frame_equal(answers(old), expected, check_exact=True)
    assert veilgrid.ledger(old).describe() == described

    publish(tmp_path / "new", end="2024-03-04T01:00")
    tables = [
        sql(path, "SELECT name, sql FROM sqlite_master ORDER BY name") for path in (old, tmp_path / "new")
    ]
    assert len(tables[0]) == len(tables[1])
    for (name, migrated), (same_name, fresh) in zip(*tables, strict=True):
        assert (name, (migrated or "").split()) == (same_name, (fresh or "").split())


def test_a_shared_ledger_migrates_with_the_first_store_that_writes_to_it(old, tmp_path):
    ledger = with_ledger_apart(old)
    assert veilgrid.ledger(old).spent == veilgrid.ledger(ledger).spent == 6
    publish(
        tmp_path / "new", end="2024-03-04T01:00", unit=None, person="user", max_per_period=1, ledger=ledger
    )
    assert (version(old), version(ledger)) == (1, schema.FORMAT_VERSION)
    append(old, "2024-03-05T13:00")
    assert veilgrid.ledger(old).stores.set_index("store").spent.to_dict() == {"new": 1, "version_1.store": 7}


def test_the_times_of_runs_and_old_free_pages_are_wiped(old):
    secret = b"a draw that was rolled back"
    with sqlite3.connect(old) as connection:
        connection.execute("PRAGMA secure_delete = OFF")
        connection.execute("INSERT INTO forecaster VALUES ('', 0, ?)", (secret * 2000,))
        connection.commit()
        connection.execute("DELETE FROM forecaster")
    connection.close()
    ran_at = sql(old, "SELECT charged_at FROM charges")[0][0].to_bytes(4)
    assert ran_at in old.read_bytes() and secret in old.read_bytes()
    append(old, END)
    assert not any(trace in old.read_bytes() for trace in (ran_at, secret, b"charged_at"))


def test_a_migration_that_fails_part_way_leaves_format_1(old, monkeypatch):
    expected = answers(old)

    def fail(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(database, "create_tables", fail)  # by then, the old tables are dropped
        append(old, END)
    assert version(old) == 1
    pd.testing.assert_frame_equal(answers(old), expected)
    assert append(old, "2024-03-05T13:00").released == 1


def test_a_later_step_builds_on_an_earlier_one(old, monkeypatch):
    later = {"charges": "SELECT end, account, edition + 1 AS edition, start, epsilon FROM {charges}"}
    monkeypatch.setattr(schema, "STEPS", [*schema.STEPS, later])
    assert set(veilgrid.ledger(old).charges.edition) == {2}
    append(old, END)
    assert sql(old, "SELECT DISTINCT edition FROM charges") == [(2,)]


def test_a_window_that_was_exactly_full_stays_usable_and_is_worded_truly(old):
    assert append(old, "2024-03-06T08:00", window="24h", window_budget=24).released == 20
    assert veilgrid.ledger(old).describe()[-1] == (
        "Window budget: ε = 24 in any 1 day that begins where a period does. "
        "The most spent in any 1 day is 25."
    )


def test_the_zones_path_gives_way_to_the_zones(old, tmp_path):
    zones = tmp_path / "private folder" / "zones.csv"
    zones.parent.mkdir()
    zones.write_text("id,lon,lat\n7,-30.05,44.96\n")
    reading = {"time": "time", "zone": "zone", "zones": str(zones), "zones_key": "id", "person": "user"}
    sql(old, "UPDATE habits SET reading = ?", json.dumps(reading))
    for hour in (12, 13):
        rows = rows_at([f"2024-03-05 {hour}:59"], zone=7, user=1)[["time", "zone", "user"]]
        assert append(old, f"2024-03-05T{hour + 1}:00", rows).empty == 0
        assert b"private folder" not in old.read_bytes()
        zones.unlink(missing_ok=True)
