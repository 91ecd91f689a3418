import io

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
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
    table_from,
    true_counts,
)

import veilgrid
from veilgrid import VeilgridError
from veilgrid.core.space import quadtree
from veilgrid.core.space.coverage import Outlines, cover
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.tree import Tree

EDGES = ["west", "south", "east", "north"]
ANSWER = ["estimate", "low", "high"]
MORNING = "2024-03-08T08:00"
QUERIES = (
    "period,west,south,east,north,name\n"
    "2024-03-08T18:00:00,-30.02,44.99,-29.98,45.02,Café\n"
    "2024-03-05T08:00:00,-30.07,44.96,-30.01,45.04,007\n"
)


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    path = tmp_path_factory.mktemp("queries") / "store"
    with pytest.MonkeyPatch.context() as patch:
        seed_the_noise(patch)
        publish(path, end="2024-03-11")
    return path


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    """Friday to Monday in Paris, with a short Sunday. Each period has as many rows as its hour, plus 1."""
    path = tmp_path_factory.mktemp("numbered") / "store"
    starts = pd.date_range("2024-03-29", "2024-04-02", freq="h", tz="Europe/Paris", inclusive="left")
    choices = {"start": "2024-03-29", "timezone": "Europe/Paris", "epsilon": EXACT, "method": "predicted"}
    publish(path, rows_at(starts.repeat(starts.hour + 1)), "2024-04-02", **choices)
    return path


def rectangles(count=200):
    rng, corner, size = (
        np.random.default_rng(1),
        np.array([WEST, SOUTH]),
        np.array([EAST - WEST, NORTH - SOUTH]),
    )
    side = rng.uniform(0.05, 0.7, (count, 1))
    low = rng.random((count, 2)) * (1 - side)
    return np.hstack([corner + size * low, corner + size * (low + side)])


def covered(answers, truth):
    return ((answers.low <= truth) & (truth <= answers.high)).mean()


def ask(store, folder, content, *options):
    (folder / "q.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return run("query", store, "--queries", folder / "q.csv", *options)


def test_the_command_returns_the_rows_as_given_with_three_more_columns(week, tmp_path):
    result = ask(week, tmp_path, QUERIES)
    assert [line.rsplit(",", 3)[0] for line in result.stdout.splitlines()] == QUERIES.splitlines()
    table = table_from(result)
    for row in table.itertuples():
        alone = veilgrid.query(week, (row.west, row.south, row.east, row.north), period=row.period)
        assert alone[ANSWER].to_numpy().tolist() == [[row.estimate, row.low, row.high]]
    assert ask(week, tmp_path, result.stdout).stdout == result.stdout
    assert table_from(ask(week, tmp_path, QUERIES, "--no-intervals")).equals(
        table.drop(columns=["low", "high"])
    )


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (QUERIES.replace(",", ";").replace(".", ","), ()),
        (QUERIES.replace(",", "\t").encode("utf-16"), ()),
        (QUERIES.replace("\n", "\r\n").encode("utf-8-sig"), ()),
        (QUERIES.encode("cp1252"), ("--encoding", "cp1252")),
        ("Our questions,,,,,\n\n" + QUERIES.replace("Café\n", "Café\n,,,,,\n\n"), ()),
        (QUERIES.upper().replace(",", ", "), ()),
        (
            QUERIES.replace("2024-03-08T", "3/8/2024 ").replace("2024-03-05T", "3/5/2024 "),
            ("--date-order", "mdy"),
        ),
        (QUERIES.replace("18:00:00", "19:00:00+01:00"), ()),
        (pd.read_csv(io.StringIO(QUERIES)).iloc[:, ::-1].to_csv(), ()),
        (pd.read_csv(io.StringIO(QUERIES), parse_dates=["period"]).to_parquet(), ()),
    ],
    ids=range(10),
)
def test_a_query_file_as_people_save_it_gives_the_same_answers(week, tmp_path, content, options):
    clean = table_from(ask(week, tmp_path, QUERIES))[ANSWER]
    assert table_from(ask(week, tmp_path, content, *options))[ANSWER].equals(clean)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("north", "top", "no column named north"),
        ("name", "West", "two columns named west"),
        ("-30.07", "", "row 2 of the queries, west is blank"),
        ("44.96", "nan", "south is 'nan', which is not a number"),
        (
            "-30.07",
            "-29.9",
            "Rectangle 2 (west, south, east, north: -29.9, 44.96, -30.01, 45.04) has its west",
        ),
        ("44.96", "45.5", "south above its north"),
        ("45.04", "4504000", "not in degrees"),
        ("2024-03-05T08:00:00", "soon", "period is 'soon', which is not a time"),
        ("2024-03-05T08:00:00", "", "period is blank"),
        ("2024-03-05T", "3/5/2024 ", "--date-order"),
        ("08:00:00", "08:30:00", "The period that holds it starts at 2024-03-05T08:00"),
        ("2024-03-05", "2025-03-05", "runs from 2024-03-04T00:00:00+00:00 to 2024-03-11"),
        ("007", "007,8,9", "more fields than the header"),
        (QUERIES.partition("\n")[2], "", "no rows"),
    ],
)
def test_a_bad_query_is_named_and_nothing_is_answered(week, tmp_path, old, new, message):
    result = ask(week, tmp_path, QUERIES.replace(old, new))
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("hours", [1, 24])
def test_intervals_cover_the_truth_for_a_period_and_for_a_sum(week, alone, hours):
    starts = pd.date_range("2024-03-07 09:00", periods=3, freq="26h").repeat(200)
    asked = pd.DataFrame(np.tile(rectangles(), (3, 1)), columns=EDGES)
    asked = asked.assign(start=starts, end=starts + pd.Timedelta(hours=hours))
    spans = asked[["start", "end"]].drop_duplicates().to_numpy()
    truth = np.concatenate([true_counts(city(), rectangles(), *span) for span in spans])
    answers = veilgrid.query(week, asked, measurements_only=alone)
    assert covered(answers, truth) > 0.8
    assert (answers.high - answers.low).mean() < 10 * (answers.estimate - truth).abs().mean()
    assert set(answers.basis) == {"measurements alone" if alone else "model-assisted"}


def test_a_sums_interval_allows_for_error_that_periods_share(week):
    day = {"where": rectangles(), "start": "2024-03-08", "end": "2024-03-09"}
    summed, each = veilgrid.query(week, **day), veilgrid.query(week, each=True, **day)
    if_independent = np.sqrt(((each.high - each.low) ** 2).to_numpy().reshape(-1, 24).sum(1))
    assert (summed.high - summed.low).mean() > 1.1 * if_independent.mean()
    assert each.period[:24].tolist() == list(pd.date_range("2024-03-08", periods=24, freq="h", tz="UTC"))


@pytest.mark.parametrize("alone", [False, True])
def test_a_difference_covers_the_true_change(week, alone):
    spans = {"before": "2024-03-06/2024-03-08", "start": "2024-03-09", "end": "2024-03-10"}
    change = veilgrid.query(week, rectangles(), measurements_only=alone, **spans)
    before = true_counts(city(), rectangles(), "2024-03-06", "2024-03-08")
    truth = true_counts(city(), rectangles(), "2024-03-09", "2024-03-10") - before / 2
    assert covered(change, truth) > 0.8 and np.corrcoef(change.estimate, truth)[0, 1] > 0.9
    assert change.estimate.equals(change.after - change.before) and change.estimate.min() < 0


def test_measurements_alone_are_the_noisy_counts_spread_evenly(week):
    regions, asked = (
        veilgrid.regions(week, period=MORNING),
        veilgrid.query(week, rectangles(20), period=MORNING),
    )
    areas = regions.to_crs("+proj=cea +R=6371007").geometry
    expected = [
        (areas.intersection(box).area / areas.area) @ regions.noisy_count
        for box in asked.to_crs(areas.crs).geometry
    ]
    alone = veilgrid.query(week, rectangles(20), period=MORNING, measurements_only=True)
    np.testing.assert_allclose(alone.estimate, np.clip(expected, 0, None), atol=0.011)


@pytest.mark.parametrize(
    ("when", "periods", "total"),
    [
        ({}, 95, 4 * 300 - 3),
        ({"start": "2024-03-31", "end": "2024-04-01"}, 23, 297),
        ({"days": "weekdays", "hours": "07:00-09:00"}, 4, 2 * (8 + 9)),
        ({"days": "Sat,sunday", "hours": "2-3"}, 1, 3),
        ({"days": "sun-mon", "end": "2024-04-01T02:00"}, 25, 297 + 3),
        ({"days": "fri", "hours": "23:00-01:00"}, 2, 24 + 1),
    ],
)
def test_spans_and_recurring_windows_follow_the_stores_clock(numbered, when, periods, total):
    answer = veilgrid.query(numbered, **when)
    assert (answer.periods[0], answer.estimate[0], answer.low[0], answer.high[0]) == (periods, *[total] * 3)


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ({"hours": "07:30-09:00"}, "cannot be split"),
        ({"hours": "7am"}, "Write it as 07:00-09:00"),
        ({"days": "s"}, "does not name days"),
        ({"days": "wed"}, "No released period is on"),
        ({"start": "2024-03-01"}, "cannot answer for"),
        ({"start": "2024-03-30T00:30"}, "inside one of the store's periods"),
        ({"period": "2024-03-30", "days": "sat"}, "either one `period`"),
        ({"before": "2024-03-29/2024-03-30"}, "overlap"),
        ({"before": "2024-03-29"}, "not a span"),
    ],
)
def test_a_choice_of_periods_that_cannot_be_answered_is_refused(numbered, when, message):
    with pytest.raises(VeilgridError, match=message):
        veilgrid.query(numbered, **when)


def test_a_span_with_a_gap_and_a_repeated_hour_are_refused(tmp_path):
    store, rows = tmp_path / "store", rows_at(["2024-10-27 00:30", "2024-10-27 05:30"])
    publish(store, rows, "2024-10-27T04:00", start="2024-10-27", timezone="Europe/Paris")
    append(store, "2024-10-27T06:00", rows, start="2024-10-27T05:00")
    with pytest.raises(VeilgridError, match="No released period starts at 2024-10-27T04:00"):
        veilgrid.query(store, start="2024-10-27")
    with pytest.raises(VeilgridError, match="comes twice"):
        veilgrid.query(store, period="2024-10-27T02:00")
    assert len(veilgrid.query(store, period="2024-10-27T02:00+01:00")) == 1


@pytest.mark.parametrize("alone", [False, True])
def test_a_rectangle_drawn_as_a_polygon_gets_the_rectangles_answer(week, alone):
    when = {"start": MORNING, "end": "2024-03-08T11:00", "measurements_only": alone}
    boxes = veilgrid.query(week, rectangles(30), **when)
    polygons = veilgrid.query(week, boxes.geometry, **when)
    np.testing.assert_allclose(polygons.estimate, boxes.estimate, atol=0.011)
    np.testing.assert_allclose(polygons.high - polygons.low, boxes.high - boxes.low, rtol=0.2, atol=2)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(-0.2, 1.2), st.floats(-0.2, 1.2)), min_size=3, max_size=8, unique=True))
def test_cover_is_each_cells_exact_share(points):
    # So near the equator, degrees are as good as equal-area.
    polygon = shapely.make_valid(
        shapely.Polygon(np.round(points, 3)), method="structure", keep_collapsed=False
    )
    y, x = np.mgrid[:16, :16] / 16
    exact = shapely.area(shapely.intersection(polygon, shapely.box(x, y, x + 1 / 16, y + 1 / 16))) * 256
    np.testing.assert_allclose(cover(Grid(0, 0, 1, 1, 16), polygon), exact, atol=2e-3)


@pytest.mark.parametrize("name", ["d.geojson", "d.gpkg", "d.shp", "d.parquet", "d.csv"])
def test_districts_come_from_any_format_and_add_up(week, tmp_path, name):
    centre = shapely.Point(-30, 45).buffer(0.03)
    shapes = [centre, shapely.box(WEST - 1, SOUTH - 1, EAST + 1, NORTH + 1) - centre]
    districts = gpd.GeoDataFrame({"name": ["Centre", "Périphérie"]}, geometry=shapes, crs=4326)
    if name == "d.csv":
        districts.to_csv(tmp_path / name, index=False)
    else:
        projected = districts.to_crs(3857)
        (projected.to_parquet if name == "d.parquet" else projected.to_file)(tmp_path / name)
    table = table_from(run("query", week, "--districts", tmp_path / name, "--period", MORNING))
    assert table.columns.tolist() == ["name", *ANSWER] and table.name.tolist() == districts.name.tolist()
    assert table.estimate.tolist() == veilgrid.query(week, districts, period=MORNING).estimate.tolist()
    assert table.estimate.sum() == pytest.approx(veilgrid.query(week, period=MORNING).estimate[0], abs=1)


def test_places_that_cannot_be_answered_are_named(week):
    with pytest.raises(VeilgridError, match=r"Shape 1 is not a polygon \(Point\)"):
        veilgrid.query(week, shapely.Point(-30, 45))
    with pytest.raises(VeilgridError, match="not in degrees"):
        veilgrid.query(week, shapely.box(0, 0, 5e5, 5e6))


def test_an_area_across_the_antimeridian(tmp_path):
    rows = rows_at(["2024-03-04 00:30"] * 500, [179.4] * 200 + [-179.4] * 300, -17.3)
    publish(tmp_path / "store", rows, "2024-03-04T01:00", bounds=(179, -18, -179, -16), epsilon=EXACT)
    asked = [(179, -18, 180, -16), (-180, -18, -170, -16), (170, -18, -179, -16), (-180, -90, 180, 90)]
    boxes = veilgrid.query(tmp_path / "store", asked, measurements_only=True)
    assert boxes.estimate.tolist() == [200, 300, 500, 500]
    polygons = [*boxes.geometry, shapely.Polygon([(179, -18), (-179, -18), (-179, -16), (179, -16)])]
    answers = veilgrid.query(tmp_path / "store", gpd.GeoSeries(polygons), measurements_only=True)
    assert answers.estimate.tolist() == [200, 300, 500, 500, 500]
    assert np.abs(veilgrid.regions(tmp_path / "store").total_bounds).max() == 180


def test_quick_estimates_are_those_of_a_query(week):
    period = veilgrid.open_store(week).period(MORNING)
    answers = veilgrid.query(week, rectangles(), period=MORNING)
    np.testing.assert_array_equal(period.estimates(rectangles()), answers.estimate)
    np.testing.assert_array_equal(period.answers(rectangles()), answers[ANSWER].T)
    assert period.density.sum() == pytest.approx(period.estimates(BOUNDS)[0], abs=1)


def test_a_place_outside_the_area_is_blank_wherever_it_is_written(week):
    result = run("query", week, "--rectangle=0,0,1,1", f"--rectangle={WEST - 1},{SOUTH},{WEST},{NORTH}")
    assert [line.endswith(",168,,,") for line in result.stdout.splitlines()] == [False, True, True]
    assert "blank for 2 places with no part in the area" in result.stderr
    for options in ({"each": True}, {"intervals": False}, {"before": "2024-03-04/2024-03-05"}):
        for place in (shapely.box(0, 0, 1, 1), (0, 0, 1, 1)):
            with pytest.warns(UserWarning, match="blank for 1 place with"):
                answers = veilgrid.query(week, place, start="2024-03-10T22:00", **options)
            assert answers.filter([*ANSWER, "before", "after"]).isna().all(axis=None)


def test_west_beyond_east_is_taken_only_where_it_plainly_crosses_the_antimeridian(tmp_path):
    rows = rows_at(["2024-03-04 00:30"] * 15, [178] * 5 + [-179] * 7 + [0] * 3, -17.3)
    world, pacific = tmp_path / "world", tmp_path / "pacific"
    publish(world, rows, "2024-03-04T01:00", bounds=(-180, -90, 180, 90), grid=256, epsilon=EXACT)
    publish(pacific, rows, "2024-03-04T01:00", bounds=(170, -30, -170, 0), epsilon=EXACT)
    answers = veilgrid.query(world, [(170, -30, -170, 0), (170, -30, 190, 0), (-170, -30, 170, 0)])
    assert answers.estimate.tolist() == [12, 12, 3]
    assert veilgrid.query(world, answers.geometry).estimate.tolist() == [12, 12, 3]
    for store, swapped in ((world, (-73.9, 40, -74, 41)), (pacific, (179, -30, 178, 0))):
        with pytest.raises(VeilgridError, match="west beyond its east"):
            veilgrid.query(store, swapped)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.booleans())
def test_node_shares_are_the_covered_part_of_each_nodes_usable_cells(seed, masked):
    rng, grid = np.random.default_rng(seed), Grid(0, 0, 1, 1, 16)
    shapes = shapely.buffer(shapely.points(rng.uniform(-0.3, 1.3, (4, 2))), rng.uniform(0.01, 0.8, 4))
    usable = rng.random((16, 16)) < (0.6 if masked else 1)
    tree = Tree(quadtree.ancestors(rng.integers(256, 512, 10)))
    leaves, rows = rng.permutation(tree.nodes[tree.leaf]), rng.integers(0, 4, 5)
    expected = [quadtree.node_sums(cover(grid, shape) * usable)[leaves] for shape in shapes[rows]]
    shares, _ = Outlines(grid, shapes, usable if masked else None).laid(None, grid.side)
    room = quadtree.node_sums(usable)[leaves]
    np.testing.assert_allclose(shares.take(rows).of(leaves).toarray() * room, expected, atol=1e-9)


def test_calendar_months_are_summed_compared_and_exported(tmp_path):
    rows = rows_at(["2024-01-31 23:30"] * 620 + ["2024-02-01 00:30"] * 580 + ["2024-03-31 23:30"] * 31)
    choices = {"start": "2024-01-01", "period": "1month", "timezone": "Europe/Paris", "method": "predicted"}
    publish(store := tmp_path / "store", rows, "2024-04-01", epsilon=EXACT, **choices)
    append(store, "2024-04-01", rows, outages=["2024-01-31T12:00/2024-01-31T13:00"])
    assert not veilgrid.ask(store, start="2024-02-01").notes
    with pytest.warns(UserWarning, match="1 period of a declared outage"):
        assert veilgrid.query(store, each=True).estimate.tolist() == [620, 580, 31]
        change = veilgrid.query(store, period="2024-02-01", before="2024-01-01/2024-02-01")
    assert (change.before[0], change.estimate[0]) == (580, 0)
    assert set(veilgrid.regions(store).period_end.dt.strftime("%m-%d %H")) == {
        "02-01 00",
        "03-01 00",
        "04-01 00",
    }
    for window in ({"days": "weekdays"}, {"hours": "07:00-09:00"}):
        with pytest.raises(VeilgridError, match="periods of 1 month, and a period cannot be split"):
            veilgrid.query(store, **window)


def test_a_period_released_again_answers_from_its_latest_release_and_shows_both_charges(tmp_path):
    times = ["2024-03-04 00:30", "2024-03-04 01:30"]
    publish(store := tmp_path / "store", rows_at(times), "2024-03-04T02:00", epsilon=40, method="predicted")
    append(store, "2024-03-04T02:00", rows_at(times * 5), start="2024-03-04T01:00", again=True)
    answers = veilgrid.ask(store, each=True)
    assert answers.to_frame()[["estimate", "epsilon"]].to_numpy().tolist() == [[1, 80], [5, 80]]
    assert "released 2 times" in answers.describe()
    assert veilgrid.regions(store).groupby("period").epsilon.max().tolist() == [40, 80]
