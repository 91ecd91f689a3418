"""Keeping only the rows that have given values."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from store_support import EXACT, append, city, publish, totals
from trips import FILTERS, GRID, PERIODS, assert_reads_as, count, make_trips, mixed_trips

import veilgrid
from veilgrid import ReadOptions, VeilgridError
from veilgrid.cli import main
from veilgrid.core.querying.statement import statement_html
from veilgrid.core.reading import open_source
from veilgrid.core.reading.rows import Problem

WRITERS = {
    "csv": lambda rows, path: rows.to_csv(path, index=False),
    "parquet": lambda rows, path: rows.to_parquet(path),
    "jsonl": lambda rows, path: rows.assign(batch=rows.batch.astype(str)).to_json(
        path, orient="records", lines=True, date_format="iso", double_precision=7
    ),
}
FILTERED = Problem.FILTERED.reason


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_keeps_the_same_rows(tmp_path, suffix):
    rows, path = mixed_trips(), tmp_path / f"trips.{suffix}"
    WRITERS[suffix](rows, path)
    for where, kept in FILTERS:
        counts = assert_reads_as(path, rows[np.isin(rows.index % 6, kept)], where=where)
        assert counts.skipped == {FILTERED: 10 * (6 - len(kept))}


def test_a_code_finds_its_number_in_a_column_that_lost_its_zeros():
    rows = make_trips().assign(zip=[7302, 7303] * 30)
    assert_reads_as(rows, rows[::2], where="zip=07302")


def test_the_filter_comes_before_the_cap():
    rows = make_trips(600).assign(kind=["a"] + ["b"] * 599, user=1)
    source = open_source(rows, ReadOptions(person="user", where="kind=a"))
    assert source.count(GRID, PERIODS, 1, in_all=True).totals().sum() == 1
    assert np.array_equal(source.rows_per_person(GRID, PERIODS), [[1], [1]])


def test_rows_that_are_filtered_out_trip_no_check():
    good = make_trips().assign(kind="a", n=1).astype({"time": str})
    bad = make_trips(3000).assign(kind="b", n=10**12, time="4/1/2024", lon=np.arange(3000) + 1e6)
    counts = count(pd.concat([bad, good]), where="kind=a", count="n")
    assert counts.totals().sum() == 60 and counts.skipped == {FILTERED: 3000}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        (["kind=car"], "there is none where kind is “car”. The commonest values of kind are 'bike', '',"),
        (["kind=Bike", "size=2"], "no row has them all"),
        (["sort=bike"], "has no column 'sort' for --where. It has: time, lon"),
        (["bike"], "--where takes COLUMN=VALUE"),
        (["kind=" + "x" * 5000], "at most 4,000 characters"),
    ],
)
def test_a_filter_that_cannot_work_gets_its_cause(tmp_path, where, message):
    mixed_trips().to_csv(path := tmp_path / "trips.csv", index=False)
    result = CliRunner().invoke(main, ["inspect", str(path), *(f"--where={each}" for each in where)])
    assert result.exit_code == 1 and message in result.output


def test_inspect_reports_the_filter_as_its_own_cause(tmp_path):
    mixed_trips().to_csv(path := tmp_path / "trips.csv", index=False)
    found = json.loads(CliRunner().invoke(main, ["inspect", str(path), "--where", "size=1", "--json"]).stdout)
    assert found["rows"] == 20 and found["skipped"] == [{"reason": FILTERED, "rows": 40, "examples": []}]


def test_a_store_keeps_and_states_its_filter(tmp_path):
    rows, out = city().assign(size=lambda rows: rows.index % 3), tmp_path / "s.veilgrid"
    store = publish(out, rows, epsilon=EXACT, reading=ReadOptions(where={"size": [1, 2]})).store
    append(out, "2024-03-04T07:00", rows)
    append(out, "2024-03-04T08:00", rows, reading=ReadOptions(where=["Size=2.0", "size=1"]))
    whole = publish(
        tmp_path / "kept.veilgrid", rows[rows["size"] > 0], "2024-03-04T08:00", epsilon=EXACT
    ).store
    assert totals(out) == totals(whole)
    veilgrid.export(store, tmp_path / "s.csv")
    for text in (statement_html(store), str(veilgrid.guarantee(store)), (tmp_path / "s.csv").read_text()):
        assert "rows where size is “1” or “2”" in text
    for path, kept in ((out, "rows where size is “1” or “2”"), (whole.path, "not set")):
        with pytest.raises(VeilgridError, match=f"filter is {kept}, not rows where size is “1”"):
            append(path, "2024-03-04T09:00", rows, reading=ReadOptions(where="size=1"))


def test_a_run_with_no_matching_row_stops_unless_that_is_allowed(tmp_path):
    rows, out, reading = city().assign(kind="a"), tmp_path / "s.veilgrid", ReadOptions(where="kind=A")
    with pytest.raises(VeilgridError, match=r"values of kind are 'a'\. Nothing was released"):
        publish(out, rows, reading=reading, allow_empty=False)
    assert not out.exists()
    assert totals(publish(out, rows, reading=reading, epsilon=EXACT).store) == [0] * 6


def test_other_rows_show_that_the_files_cover_the_span(tmp_path):
    rows = city().assign(day=lambda rows: rows.time.dt.day)
    options = {
        "end": "2024-03-08",
        "period": "1d",
        "allow_empty": False,
        "reading": ReadOptions(where="day=7"),
    }
    assert publish(tmp_path / "s.veilgrid", rows, **options).empty == 3


def test_a_store_cannot_name_people(tmp_path):
    people = {"unit": None, "person": "user", "max_per_period": 1}
    with pytest.raises(VeilgridError, match="would publish people's ids"):
        publish(tmp_path / "s.veilgrid", reading=ReadOptions(where="USER=1"), **people)
