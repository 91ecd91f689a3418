"""Two writers, kill -9 and a full disk, each in real processes."""

import multiprocessing
import shutil
import signal
import uuid

import numpy as np
import pytest
from store_support import publish, publish_in_trouble, seed_the_noise, sql

import veilgrid
from veilgrid.core.store import database, schema
from veilgrid.core.store.store import Store

pytest.importorskip("resource", reason="These tests need POSIX signals and limits.")
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["pytest", "veilgrid.api.publishing", "veilgrid.cli", "opendp.measurements", "pyarrow.dataset"]
)
END, PERIODS = "2024-03-04T09:00", 9


def start(store, options, **trouble):
    results = PROCESSES.SimpleQueue()
    process = PROCESSES.Process(
        target=publish_in_trouble, args=(store, options), kwargs=trouble | {"results": results}
    )
    process.start()
    return process, results


def finish(process, results):
    """The periods released or the message, and the SQL statements run; or the signal that killed it."""
    process.join(120)
    return results.get() if process.exitcode == 0 else (process.exitcode, None)


def committed(store):
    """The releases, once it is checked that each has its charge and each charge its release."""
    if not Store.find(store):
        return []
    assert sql(store, "PRAGMA integrity_check") == [("ok",)]
    spending, periods = veilgrid.ledger(store), veilgrid.open_store(store).periods()
    assert spending.charges.start.tolist() == periods.start.tolist()
    assert spending.spent == len(periods)
    return sql(store, "SELECT * FROM releases")


def recovers(store, options):
    """How many periods had been committed. A rerun must keep those, and add exactly the others."""
    kept = committed(store)
    assert publish(store, **options).released == PERIODS - len(kept)
    assert committed(store)[: len(kept)] == kept
    return len(kept)


@pytest.fixture(params=["own ledger", "shared ledger"])
def fresh(request, tmp_path):
    """Gives an empty folder's store and its options, as often as it is called."""

    def make():
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        (tmp_path / "run").mkdir()
        ledger = tmp_path / "run" / "ledger" if request.param == "shared ledger" else None
        return tmp_path / "run" / "store", {"end": END, "ledger": ledger}

    return make


def test_a_kill_between_any_two_statements_loses_nothing(fresh):
    _, statements = finish(*start(*fresh()))
    survivors = set()
    for moment in np.linspace(10, statements, 6).astype(int):
        store, options = fresh()
        assert finish(*start(store, options, kill_at=moment))[0] == -signal.SIGKILL
        survivors.add(recovers(store, options))
    assert survivors == {0, 3, 6, 9}


@pytest.mark.parametrize("fatal", [True, False], ids=["killed in mid-write", "disk full"])
def test_a_write_that_stops_part_way_loses_nothing(fresh, fatal):
    for share in (0.05, 0.5, 1):
        store, options = fresh()
        publish(store, **options | {"end": "2024-03-04T02:00"})
        before = committed(store)
        outcome, _ = finish(*start(store, options, size_limit=int(share * store.stat().st_size), fatal=fatal))
        assert outcome == -signal.SIGXFSZ if fatal else "Every earlier release is safe" in outcome
        assert recovers(store, options) < PERIODS
        assert committed(store)[:2] == before


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    publish(tmp_path / "store", end="2024-03-04T02:00")
    before, open_database = committed(tmp_path / "store"), database._open

    def with_no_room(*arguments):
        connection = open_database(*arguments)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    monkeypatch.setattr(database, "_open", with_no_room)
    with pytest.raises(veilgrid.VeilgridError, match="is full"):
        publish(tmp_path / "store", end="2024-03-05")
    assert committed(tmp_path / "store") == before


@pytest.mark.parametrize("existing", [0, 2])
def test_writers_at_once_release_each_period_once(fresh, existing):
    store, options = fresh()
    if existing:
        publish(store, **options | {"end": f"2024-03-04T0{existing}:00"})
    barrier = PROCESSES.Barrier(2)
    writers = [start(store, options, barrier=barrier) for _ in range(2)]
    assert sum(finish(*writer)[0] for writer in writers) == PERIODS - existing
    assert len(committed(store)) == PERIODS


def test_stores_racing_for_a_shared_budget_cannot_overspend_it(tmp_path):
    options, barrier = (
        {"end": END, "ledger": tmp_path / "ledger", "lifetime_budget": 12},
        PROCESSES.Barrier(2),
    )
    writers = [start(tmp_path / name, options, barrier=barrier) for name in "ab"]
    assert any("lifetime budget" in str(finish(*writer)[0]) for writer in writers)
    for process, _ in writers:
        process.join(120)
    assert veilgrid.ledger(tmp_path / "ledger").spent == 12


def leaked(folder, drawn):
    """The files that hold a draw which was never charged."""
    draws = [bytes.fromhex(line) for line in drawn.read_text().split()]
    assert draws
    # A value that spans pages is stored in pieces.
    pieces = [draw[at : at + 24] for draw in draws for at in range(len(draw) // 2, len(draw) - 24, 200)]
    assert pieces
    return [file.name for file in folder.iterdir() if any(piece in file.read_bytes() for piece in pieces)]


@pytest.mark.parametrize("trouble", ["disk full", "killed while drawing", "killed in mid-write"])
def test_uncharged_draws_cannot_be_read_from_the_files(fresh, tmp_path, trouble):
    store, options = fresh()
    options |= {"grid": 256, "epsilon": 10}
    for end in ("2024-03-04T01:00", "2024-03-04T02:00"):
        publish(store, **options | {"end": end})
    sql(store, "DELETE FROM forecaster")  # as an outage does, which frees its pages
    drawn = tmp_path / "drawn"
    if trouble == "killed while drawing":
        finish(*start(store, options, drawn=drawn, kill_at_period=3))
    else:
        limit = store.stat().st_size + 30_000
        finish(*start(store, options, drawn=drawn, size_limit=limit, fatal=trouble != "disk full"))
    if trouble == "killed in mid-write":
        assert set(leaked(store.parent, drawn)) <= {"store"}
        veilgrid.open_store(store)
    assert not leaked(store.parent, drawn)
    assert veilgrid.ledger(store).spent == 20


def test_files_switched_to_a_write_ahead_log_still_commit_together(fresh):
    store, options = fresh()
    publish(store, **options | {"end": "2024-03-04T02:00"})
    files = [store, options["ledger"] or store]
    for file in files:
        sql(file, "PRAGMA journal_mode = WAL")
    outcome, _ = finish(*start(store, options, size_limit=store.stat().st_size, fatal=True))
    assert outcome == -signal.SIGXFSZ
    assert [sql(file, "PRAGMA journal_mode") for file in files] == [[("delete",)]] * 2
    recovers(store, options)


def test_the_tables_do_not_show_how_periods_were_grouped_into_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=1))
    dumps = []
    for ends in ([1, 2, 3, 4, 5, 6], [1, 6]):
        seed_the_noise(monkeypatch)
        (tmp_path / "store").unlink(missing_ok=True)
        for hour in ends:
            publish(tmp_path / "store", end=f"2024-03-04T0{hour}:00", epsilon=0.1)
        dumps.append([sql(tmp_path / "store", f"SELECT * FROM {table}") for table in schema.TABLES])
    assert dumps[0] == dumps[1]
