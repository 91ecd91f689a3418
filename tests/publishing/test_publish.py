import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from store_support import (
    BOUNDS,
    EAST,
    EXACT,
    NORTH,
    SOUTH,
    WEST,
    append,
    city,
    publish,
    rows_at,
    run,
    seed_the_noise,
    sql,
    totals,
    true_counts,
)

import veilgrid
from veilgrid import ReadOptions, VeilgridError
from veilgrid.core.store.packing import pack_state, unpack_state

PERSON = {"unit": None, "person": "user"}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def releases(store):
    return sql(store, "SELECT * FROM releases")


def learnt(store):
    ((state,),) = sql(store, "SELECT state FROM forecaster ORDER BY learnt_until DESC LIMIT 1")
    return {name: array.tobytes() for name, array in unpack_state(state).items()}


def test_every_period_is_released_with_its_own_rows(store):
    done = publish(
        store, rows_at(["2024-03-04 00:00", "2024-03-04 02:00", "2024-03-04 02:59"]), epsilon=EXACT
    )
    assert (done.created, done.released, done.empty) == (True, 6, 4)
    assert totals(store) == [1, 0, 2, 0, 0, 0]


def test_the_command_creates_then_continues_from_a_new_file(tmp_path, store):
    rows = city()
    rows[rows.time < "2024-03-04 02:00"].to_csv(tmp_path / "first.csv", index=False)
    rows[rows.time >= "2024-03-04 02:00"].to_csv(tmp_path / "second.csv", index=False, sep=";")
    area = "--bounds=" + ",".join(map(str, BOUNDS))
    span = "--start", "2024-03-04", "--end", "2024-03-04T02:00"
    first = run(
        "publish", tmp_path / "first.csv", "--out", store, area, *span, "--epsilon", 1, "--unit", "row"
    )
    assert (first.exit_code, first.stdout) == (0, "")
    assert "Budgets add up" in first.stderr and "Per day: ε = 25" in first.stderr
    (tmp_path / "first.csv").unlink()
    second = run("publish", tmp_path / "second.csv", "--out", store, "--end", "2024-03-04T03:00")
    assert "Released 1 period " in second.stderr and "outside the span" in second.stderr
    assert len(veilgrid.open_store(store).periods()) == 3


def test_a_period_is_never_drawn_again_and_its_answers_stay(store):
    publish(store)
    before, answers = releases(store), veilgrid.query(store, each=True)
    assert publish(store).released == 0
    done = publish(store, end="2024-03-04T09:00")
    assert (done.released, done.already_released) == (3, 6)
    assert releases(store)[:6] == before
    assert veilgrid.query(store, each=True)[:6].equals(answers)


@pytest.mark.parametrize("cache", ["kept", "absent", "of another version", "cut short", "half filled"])
def test_two_runs_release_what_one_would(tmp_path, monkeypatch, cache):
    seed_the_noise(monkeypatch)
    publish(tmp_path / "one", end="2024-03-04T12:00")
    seed_the_noise(monkeypatch)
    publish(tmp_path / "two")
    if cache == "absent":
        sql(tmp_path / "two", "DELETE FROM forecaster")
    elif cache == "cut short":
        sql(tmp_path / "two", "UPDATE forecaster SET state = substr(state, 1, 500)")
    elif cache == "half filled":
        state = unpack_state(sql(tmp_path / "two", "SELECT state FROM forecaster")[0][0])
        del state["age"]
        sql(tmp_path / "two", "UPDATE forecaster SET state = ?", pack_state(state))
    elif cache != "kept":
        sql(tmp_path / "two", "UPDATE forecaster SET version = 'old', state = x'00'")
    stages = set()
    append(tmp_path / "two", "2024-03-04T12:00", progress=lambda stage, *_: stages.add(stage))
    assert releases(tmp_path / "two") == releases(tmp_path / "one")
    assert ("Relearning from the store" in stages) == (cache != "kept")


def test_a_gap_is_filled_without_looking_at_later_periods(tmp_path, monkeypatch):
    for name in ("straight", "gapped"):
        seed_the_noise(monkeypatch)
        publish(tmp_path / name)
    append(tmp_path / "gapped", "2024-03-04T12:00", start="2024-03-04T08:00")
    state = learnt(tmp_path / "gapped")
    for name in ("straight", "gapped"):
        seed_the_noise(monkeypatch, 1)
        append(tmp_path / name, "2024-03-04T08:00", start="2024-03-04T06:00")
    assert releases(tmp_path / "gapped")[:8] == releases(tmp_path / "straight")
    assert learnt(tmp_path / "gapped") == state


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit": None}, "Say what is protected"),
        (PERSON, "`max_per_period`"),
        ({"person": "user", "max_per_period": 1}, "not both"),
        (PERSON | {"max_per_period": 0}, "at least 1"),
        (PERSON | {"max_per_period": 10**19}, "at most 1,000,000"),
        ({"bounds": "1,2,3,4"}, "four numbers"),
        ({"window": "0h", "window_budget": 1}, "at least a minute"),
        ({"bounds": None}, "never read from the data"),
        ({"epsilon": None}, "`epsilon`"),
        ({"epsilon": float("nan")}, "Epsilon must be"),
        ({"method": "paper"}, "may be published"),
        ({"method": "forecast"}, "may be published"),
        ({"forecaster": "oracle"}, "no forecaster"),
        ({"start": None}, "`start`"),
        ({"end": None}, "`end`"),
        ({"end": "2024-03-04T05:30"}, "whole number of periods"),
        ({"end": "2024-03-03"}, "after the start"),
        ({"grace": 15}, "whole number of minutes"),
        ({"period": "0min"}, "at least a minute"),
        ({"start": "2190-01-01", "end": "2190-01-02"}, "has not ended"),
        ({"start": "2190-01-01", "end": "now"}, "nothing to release"),
        ({"start": "2020-01-01", "end": "2020-01-02", "allow_empty": False}, "allow_empty=True"),
        ({"bounds": (0, 0, 1, 1), "allow_empty": False}, "outside the area"),
        ({"lifetime_budget": 5}, "lifetime budget"),
        ({"ledger": "no/such/folder"}, "no folder"),
    ],
)
def test_a_refused_first_run_says_why_and_leaves_no_file(store, options, message):
    with pytest.raises(VeilgridError, match=message):
        publish(store, **options)
    assert not list(store.parent.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 2}, "`epsilon` is 1.0, not 2"),
        ({"bounds": (WEST, SOUTH, EAST, NORTH + 1)}, "`bounds` is"),
        ({"grid": 64}, "`grid` is 32"),
        ({"period": "30min"}, "`period` is 1 hour, not 30 minutes"),
        ({"timezone": "Europe/Paris"}, "`timezone` is UTC"),
        ({"person": "user", "max_per_period": 1}, "`unit` is row"),
        ({"method": "predicted"}, "`method` is veilgrid"),
        ({"reading": ReadOptions(lon="lat", lat="lon")}, "`lon` is lon"),
        ({"reading": ReadOptions(timezone="Asia/Tokyo")}, "`file_timezone` is not set"),
        ({"boundary": shapely.box(WEST, SOUTH, -30, NORTH)}, "usable cells"),
        ({"public_history": rows_at(["2024-03-01"])}, "only when a store is created"),
        ({"start": "2024-03-04T06:30"}, "start='2024-03-04T06:00"),
        ({"start": "2024-03-03"}, "no earlier period"),
    ],
)
def test_changed_choices_are_refused(store, options, message):
    publish(store, end="2024-03-04T01:00")
    before = store.read_bytes()
    with pytest.raises(VeilgridError, match=message):
        append(store, "2024-03-04T08:00", **options)
    assert store.read_bytes() == before


def test_another_kind_of_file_is_never_taken_for_a_store(tmp_path):
    (tmp_path / "rows.csv").write_text("time,lon,lat\n")
    sql(tmp_path / "other.db", "CREATE TABLE precious (x)")
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(VeilgridError, match="not a Veilgrid store"):
            publish(path)
        assert path.read_bytes() == before


def test_a_store_keeps_the_date_order_and_the_columns(store):
    publish(store, rows_at(["4/3/2024 00:30"]), epsilon=EXACT, reading=ReadOptions(date_order="dmy"))
    append(store, "2024-03-04T07:00", rows_at(["4/3/2024 06:30"], pickup_lon=0.5, pickup_lat=0.5))
    assert totals(store) == [1, 0, 0, 0, 0, 0, 1]


def test_the_same_options_work_every_time_however_columns_are_spelt(store):
    options = {"unit": None, "person": "USER", "max_per_period": 1, "reading": ReadOptions(date="Time")}
    assert [publish(store, end=f"2024-03-04T0{hour}:00", **options).released for hour in (1, 2)] == [1, 1]


def test_old_rows_do_not_excuse_an_empty_new_period(store):
    rows = rows_at(["2024-03-04 00:30"])
    publish(store, rows)
    with pytest.raises(VeilgridError, match="No row lies in the area from 2024-03-04T06:00"):
        append(store, "2024-03-04T07:00", rows)
    assert publish(store, rows, "2024-03-04T07:00", allow_empty=True).released == 1


def test_the_grace_delay_holds_back_recent_periods_and_is_remembered(store):
    hour = pd.Timestamp.now("UTC").floor("min") - pd.Timedelta(minutes=10)
    start = hour - pd.Timedelta(hours=3)
    rows = rows_at([start, hour - pd.Timedelta(minutes=1)])
    assert publish(store, rows, "now", start=start, grace="30min").released == 2
    assert append(store, "now", rows).released == 0
    with pytest.raises(VeilgridError, match="grace delay of 30 minutes"):
        append(store, hour, rows)
    assert append(store, "now", rows, grace="5min").released == 1


def test_the_cap_holds_across_files_and_scales_the_noise(tmp_path, store):
    for name in "ab":
        rows = rows_at(
            ["2024-03-04 00:10"] * 4 + ["2024-03-04 01:10"], user=["ann", "ann", name, None, "ann"]
        )
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    done = publish(
        store, str(tmp_path / "*.csv"), "2024-03-04T02:00", epsilon=EXACT, max_per_period=3, **PERSON
    )
    assert totals(store) == [5, 2]
    assert sorted(done.skipped.values()) == [1, 2]
    assert veilgrid.regions(store).noise_scale.min() >= 3 / EXACT
    assert "at most 3 rows" in veilgrid.guarantee(store)["Protected"]


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
@pytest.mark.parametrize("period", ["1h", "1d"])
def test_clock_changes_put_every_row_in_one_period(store, day, hours, period):
    first = pd.Timestamp(day, tz="Europe/Paris")
    rows = rows_at(pd.date_range(first, periods=4 * (hours + 24), freq="15min").tz_convert("UTC"))
    days = [str(pd.Timestamp(day) + pd.Timedelta(days=later)) for later in (1, 2)]
    publish(store, rows, days[0], start=day, period=period, timezone="Europe/Paris", epsilon=EXACT)
    append(store, days[1], rows)
    assert totals(store) == ([4] * (hours + 24) if period == "1h" else [4 * hours, 96])


def test_rows_with_no_time_are_one_period(store):
    rows = city()[["lon", "lat"]][:50]
    for released in (1, 0):
        assert publish(store, rows, None, start=None, epsilon=EXACT).released == released
    assert totals(store) == [50]


@pytest.mark.parametrize("declared", ["at once", "afterwards"])
def test_an_outage_is_released_and_marked_but_not_learnt(tmp_path, monkeypatch, declared):
    outage = ["2024-03-04T06:00/2024-03-04T08:00"]
    for name in ("outage", "gap"):
        seed_the_noise(monkeypatch)
        publish(tmp_path / name)
    if declared == "at once":
        append(tmp_path / "outage", "2024-03-04T08:00", city()[:1], outages=outage)
    else:
        append(tmp_path / "outage", "2024-03-04T08:00")
        append(tmp_path / "outage", "2024-03-04T08:00", outages=outage)
    for name in ("outage", "gap"):
        seed_the_noise(monkeypatch, 1)
        append(tmp_path / name, "2024-03-04T09:00", start="2024-03-04T08:00")
    assert learnt(tmp_path / "outage") == learnt(tmp_path / "gap")
    assert veilgrid.open_store(tmp_path / "outage").periods().outage.tolist() == [0] * 6 + [1, 1, 0]
    with pytest.warns(UserWarning, match="2 periods of a declared outage"):
        veilgrid.query(tmp_path / "outage")


def test_public_history_improves_the_first_releases_and_survives_a_rebuild(tmp_path, monkeypatch):
    rows, span = city(), {"start": "2024-03-07T08:00", "end": "2024-03-07T12:00", "epsilon": 0.1}
    corners = np.random.default_rng(0).uniform((WEST, SOUTH), (EAST - 0.03, NORTH - 0.02), (200, 2))
    rectangles, errors = np.hstack([corners, corners + np.array([0.03, 0.02])]), []
    for name, history in (("cold", None), ("warm", rows[rows.time < "2024-03-07"])):
        seed_the_noise(monkeypatch)
        publish(tmp_path / name, public_history=history, **span)
        truth = true_counts(rows, rectangles, span["start"], span["end"])
        errors.append((veilgrid.query(tmp_path / name, rectangles).estimate - truth).abs().mean())
    assert errors[1] < 0.7 * errors[0]

    (tmp_path / "rebuilt").write_bytes((tmp_path / "warm").read_bytes())
    sql(tmp_path / "rebuilt", "DELETE FROM forecaster")
    for name in ("warm", "rebuilt"):
        seed_the_noise(monkeypatch)
        append(tmp_path / name, "2024-03-07T13:00")
    assert learnt(tmp_path / "warm") == learnt(tmp_path / "rebuilt")


def test_public_history_may_not_overlap_the_releases(store):
    later = {"start": "2024-03-05", "end": "2024-03-05T02:00", "public_history": city()}
    for span in (None, "2024-03-04/2024-03-05T01:00"):
        with pytest.raises(VeilgridError, match="must end by 2024-03-05T00:00"):
            publish(store, history_span=span, **later)
    publish(store, history_span="2024-03-04T19:30/2024-03-04T23:30", **later)
    starts = [start for (start,) in sql(store, "SELECT start FROM public_history")]
    assert pd.to_datetime(starts, unit="s").hour.tolist() == [20, 21, 22]
    assert publish(store, history_span="2024-03-04T19:30/2024-03-04T23:30", **later).released == 0
    with pytest.raises(VeilgridError, match="cannot change"):
        publish(store, history_span="2024-03-04/2024-03-05", **later)


@pytest.mark.parametrize("method", ["veilgrid", "predicted"])
def test_no_count_is_placed_in_water_or_outside_the_boundary(tmp_path, store, method):
    river, beyond = (WEST, 44.99, EAST, 45.01), (-29.95, SOUTH, EAST, NORTH)
    water = gpd.GeoSeries([shapely.box(WEST - 1, 44.98, EAST + 1, 45.02)], crs=4326)
    water.to_crs(3857).to_file(tmp_path / "water.gpkg")
    maps = {"water": tmp_path / "water.gpkg", "boundary": shapely.box(WEST, SOUTH, -29.96, NORTH)}
    done = publish(store, end="2024-03-04T09:00", method=method, **maps)
    assert done.skipped["outside the boundary, in water or at no station"] > 0
    append(store, "2024-03-04T10:00")
    for alone in (False, True):
        answers = veilgrid.query(store, [river, beyond, BOUNDS], measurements_only=alone)
        assert answers.high.tolist()[:2] == [0, 0] and answers.estimate[2] > 100


def test_counts_are_placed_at_the_stations(tmp_path, store):
    (tmp_path / "stations.csv").write_text("name;lat;lon\nDock;45,02;-30,022\nPier;44,96;-29,952\n")
    rows = rows_at(["2024-03-04 00:10"] * 40, -30.0221, 45.0201)
    publish(store, rows, "2024-03-04T01:00", stations=tmp_path / "stations.csv")
    density = veilgrid.open_store(store).period("2024-03-04").density
    assert {tuple(cell) for cell in np.argwhere(density)} <= {(22, 11), (3, 25)}
    assert density[22, 11] > 20


def test_a_store_keeps_the_zones_and_not_where_their_file_was(tmp_path, store):
    zones = tmp_path / "a client's folder" / "zones.csv"
    zones.parent.mkdir()
    zones.write_text("code,lon,lat\n007,-30.05,44.96\nB,-29.95,45.04\n")
    rows = pd.DataFrame({"time": ["2024-03-04 00:59", "2024-03-04 01:59"] * 3, "zone": ["7"] * 4 + ["B"] * 2})
    publish(store, rows, "2024-03-04T01:00", epsilon=EXACT, reading=ReadOptions(zones=str(zones)))
    zones.unlink()
    append(store, "2024-03-04T02:00", rows)
    assert not any(part in store.read_bytes() for part in (b"client", b"zones.csv", tmp_path.name.encode()))
    halves = [(WEST, SOUTH, -30, NORTH), (-30, SOUTH, EAST, NORTH)]
    assert veilgrid.query(store, halves, measurements_only=True).estimate.tolist() == [4, 2]
    assert sql(store, "SELECT count(*) FROM sites") == [(1,)]


def test_the_guarantee_says_what_a_row_is_where_lines_are_tallies(store):
    publish(
        store, rows_at(["2024-03-04 00:10"], people=30), epsilon=EXACT, reading=ReadOptions(count="people")
    )
    assert totals(store)[0] == 30
    assert "one of the things tallied" in veilgrid.guarantee(store)["Protected"]


def test_the_preview_gives_each_caps_bias_and_noise_and_writes_nothing(tmp_path):
    rows = rows_at(["2024-03-04 00:10"] * 6, user=[1, 1, 1, 1, 2, None])
    span = {"bounds": BOUNDS, "start": "2024-03-04", "end": "2024-03-05"}
    table = veilgrid.preview_caps(rows, person="user", epsilon=2, **span)
    assert table.cap.tolist() == [1, 2, 3, 4]
    np.testing.assert_allclose(table.rows_dropped, [0.6, 0.4, 0.2, 0])
    np.testing.assert_allclose(table.bias, [3, 2, 1, 0])
    np.testing.assert_allclose(table.noise[1], np.sqrt(2 * np.e) / (np.e - 1))

    rows.to_csv(tmp_path / "rows.csv")
    span["bounds"] = ",".join(map(str, BOUNDS))
    options = [f"--{name}={value}" for name, value in span.items()]
    result = run("publish", tmp_path / "rows.csv", "--preview-caps", "--person=user", "--epsilon=2", *options)
    assert "60.0%" in result.stdout and "least with --max-per-period 3" in result.stderr
    assert "do not publish" in result.stderr and len(list(tmp_path.iterdir())) == 1
