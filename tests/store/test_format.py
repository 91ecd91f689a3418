import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from store_fixture import FOLDER, answers
from store_support import append, run, sql

import veilgrid
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.store import database
from veilgrid.core.store.packing import pack_measurements, unpack_measurements
from veilgrid.core.store.schema import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def store(request, tmp_path):
    return shutil.copy(FOLDER / f"version_{request.param}.store", tmp_path / f"version_{request.param}")


def test_a_store_of_each_version_keeps_its_answers(store):
    expected = pd.read_csv(FOLDER / f"{store.name}.csv")
    pd.testing.assert_frame_equal(answers(store), expected, check_dtype=False, rtol=0, atol=0.011)


def test_a_store_of_each_version_can_be_continued(store):
    query = "SELECT start, measurements, belief FROM releases"
    before = sql(store, query)
    assert append(store, "2024-03-05T13:00").released == 1
    assert sql(store, query)[:-1] == before
    assert veilgrid.ledger(store).remaining == 93


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"PRAGMA user_version = {FORMAT_VERSION + 1}", "Upgrade Veilgrid"),
        ("UPDATE releases SET belief = substr(belief, 1, 40)", "damaged"),
        ("UPDATE store SET parameters = '{'", "damaged"),
        ("DROP TABLE outages", "damaged"),
        ("DELETE FROM releases WHERE start = (SELECT max(start) FROM releases)", "damaged"),
        ("DELETE FROM store", "damaged"),
        ("""UPDATE store SET parameters = '{"later": 1, ' || substr(parameters, 2)""", "does not understand"),
        (None, "damaged"),
    ],
)
def test_a_newer_or_damaged_store_gets_a_message(store, statement, message):
    if statement:
        sql(store, statement)
    else:
        store.write_bytes(store.read_bytes()[:10_000])
    result = run("query", store)
    assert result.exit_code == 1 and message in result.stderr
    assert database.is_veilgrid_file(store)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM releases WHERE start = (SELECT min(start) FROM releases)",
        "DELETE FROM periods WHERE start = (SELECT min(start) FROM periods)",
    ],
)
def test_nothing_is_added_to_a_store_that_has_lost_a_row(store, statement):
    append(store, "2024-03-05T13:00")
    sql(store, statement)
    before = store.read_bytes()
    with pytest.raises(veilgrid.VeilgridError, match="damaged"):
        append(store, "2024-03-05T14:00")
    assert store.read_bytes() == before


@pytest.mark.parametrize("size", [1, 16, 71, 99])
def test_a_store_cut_short_inside_its_header_is_damaged(store, size):
    store.write_bytes(store.read_bytes()[:size])
    assert database.is_veilgrid_file(store)
    with pytest.raises(veilgrid.VeilgridError, match="damaged"):
        append(store, "2024-03-05T13:00")


def test_other_files_are_not_taken_for_stores(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "rows.csv").write_text("time,lon,lat\n" * 20)
    sql(tmp_path / "rows.gpkg", "CREATE TABLE rows (x)")
    assert not any(map(database.is_veilgrid_file, [tmp_path, tmp_path / "absent", *tmp_path.iterdir()]))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(1, 2**21), st.integers(-(2**62), 2**62), st.floats(0.01, 1e9), st.booleans()),
        min_size=1,
    )
)
def test_measurements_are_stored_exactly(rows):
    measured = Measurements(*map(np.array, zip(*rows, strict=True)))
    for name, column in vars(unpack_measurements(pack_measurements(measured))).items():
        np.testing.assert_array_equal(column, getattr(measured, name))
