"""A report's numbers and words. All data here is synthetic."""

import re
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from report_support import chart, names, numbers, section
from store_fixture import FOLDER
from store_support import BOUNDS, EXACT, append, publish, rows_at, run

import veilgrid
from veilgrid import ReadOptions, VeilgridError
from veilgrid.ui.report import findings

pytestmark = pytest.mark.filterwarnings("ignore::veilgrid.api.queries.AnswerWarning")

ANSWERS = ["estimate", "low", "high"]
DISTRICTS = gpd.GeoDataFrame(
    {"code": [7, 8, 9, 10], "name": ["West", "Centre & <b>", "Edge", "Abroad"]},
    geometry=[
        shapely.Point(-30.05, 45).buffer(0.02),
        shapely.Point(-30, 45).buffer(0.03),
        shapely.Point(BOUNDS[2], 45).buffer(0.02),
        shapely.Point(20, 20).buffer(1),
    ],
    crs=4326,
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """From a Thursday to Monday morning, in periods of three hours, of which Friday lacks one."""
    path = tmp_path_factory.mktemp("confidential-folder") / "confidential-name"
    choices = {"period": "3h", "timezone": "Europe/Paris", "ledger": path.with_name("confidential-ledger")}
    publish(path, start="2024-03-07", end="2024-03-08T06:00", **choices)
    append(path, "2024-03-11T09:00", start="2024-03-08T09:00")
    return path


@pytest.fixture
def report(tmp_path):
    def report(store, **options):
        veilgrid.report(store, tmp_path / "report.html", **options)
        return (tmp_path / "report.html").read_text("utf-8")

    return report


def answers(store, where=None, **when):
    return veilgrid.query(store, where, **when)[ANSWERS].dropna().round().to_numpy().tolist()


@pytest.mark.parametrize(
    "when",
    [{}, {"days": "weekends", "hours": "06:00-18:00"}, {"start": "2024-03-09", "measurements_only": True}],
    ids=str,
)
def test_every_number_is_the_answer_of_a_query(store, report, when):
    page = report(store, districts=DISTRICTS, **when)
    assert numbers(page)[:1] == answers(store, **when)
    ranked = veilgrid.query(store, DISTRICTS, **when).dropna(subset="estimate")
    ranked = ranked.sort_values("estimate", ascending=False)
    assert names(section(page, "districts")) == ranked.name.tolist()
    assert numbers(section(page, "districts")) == ranked[ANSWERS].round().to_numpy().tolist()
    spots = section(page, "hot-spots")
    boxes = [edges.split(",") for edges in re.findall('data-bounds="(.*?)"', spots)]
    assert len(boxes) > 1 and numbers(spots) == answers(store, boxes, **when)
    each = veilgrid.query(store, each=True, **when)
    assert chart(page, "period")[ANSWERS].to_numpy().tolist() == each[ANSWERS].to_numpy().tolist()
    assert ranked.basis.iloc[0] in section(page, "privacy")


def test_days_and_the_typical_day_are_sums_of_their_periods(store, report):
    page = report(store)
    days = chart(page, "day")
    assert days.time.str[:10].tolist() == ["2024-03-07", "2024-03-09", "2024-03-10"]
    assert days[ANSWERS].to_numpy()[1:2].tolist() == answers(store, start="2024-03-09", end="2024-03-10")
    typical = chart(page, "typical").set_index(["day", "hour"])
    for day, window, count in ("Weekday", "weekdays", 2), ("Weekend", "weekends", 2):
        (summed,) = answers(store, days=window, hours="06:00-09:00")
        assert (count * typical.loc[day, 6][ANSWERS]).tolist() == summed


def test_it_says_what_is_counted_and_missing_and_names_no_file(store, report):
    page = report(store, districts=DISTRICTS)
    assert "leave out 1 period of this span that was never released" in page
    assert "never released" not in report(store, start="2024-03-09")
    for name in ("map", "series", "typical", "districts", "hot-spots"):
        assert "Estimated rows. Differentially private, with ε = 1 a period, for each row" in section(
            page, name
        )
    assert re.search(r"Abroad\s*<small>nothing was published here", page)
    assert re.search(r"Edge</button>\s*<small>only the part inside the area", page)
    assert all(
        text in section(page, "privacy") for text in veilgrid.guarantee(store).values() if "'" not in text
    )
    assert "confidential" not in page and "site-packages" not in page
    assert all(owner in page for owner in ("Vis.gl", "University of Washington", "Mike Bostock", "NVIDIA"))


@pytest.mark.parametrize(
    ("choices", "charts", "has_typical_day"),
    [
        ({"end": "2024-03-04T01:00"}, [], False),
        ({"end": "2024-03-11", "period": "1d"}, ["period"], True),
        ({"start": "2024-03-01", "end": "2024-05-01", "period": "1month"}, ["period"], False),
        ({"end": "2024-03-04T04:00", "method": "predicted"}, ["period", "typical"], True),
        (
            {"end": "2024-03-04T03:00", "data": rows_at(["2024-03-05T08:21"]), "epsilon": EXACT},
            ["period", "typical"],
            True,
        ),
    ],
    ids=["one period", "days", "months", "measurements alone", "no rows"],
)
def test_each_kind_of_store_gets_the_parts_that_suit_it(tmp_path, report, choices, charts, has_typical_day):
    store = publish(tmp_path / "store", **choices).store
    page = report(store, districts=DISTRICTS)
    assert re.findall(r'id="chart-(\w+)"', page) == charts
    assert bool(section(page, "typical")) == has_typical_day
    assert numbers(page)[:1] == answers(store)


@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_each_format_has_a_report(tmp_path, report, version):
    store = shutil.copy(FOLDER / f"version_{version}.store", tmp_path)
    page = report(store)
    assert numbers(page)[:1] == answers(store) and "1 period of a declared outage" in page
    assert chart(page, "period").estimate.tolist() == veilgrid.query(store, each=True).estimate.tolist()


def test_published_stations_are_ranked(tmp_path, report):
    stations = tmp_path / "stations.csv"
    stations.write_text(
        "id,name,lon,lat\n1,Quay,-30.0,45.0\n2,Square,-30.00001,45.00001\n3,Hill,-30.04,45.02\n"
    )
    rows = pd.DataFrame({"time": "2024-03-04T00:30", "station_id": np.repeat([1, 2, 3], [20, 50, 30])})
    reading = ReadOptions(zones=str(stations))
    store = publish(tmp_path / "store", rows, "2024-03-04T01:00", reading=reading, epsilon=EXACT).store
    ranking = section(report(store, districts=stations), "districts")
    assert names(ranking) == ["Square", "Hill", "Quay"]
    assert [row[0] for row in numbers(ranking)] == [50, 30, 20]
    assert veilgrid.cells(store)["count"].sum() == pytest.approx(100, abs=1)


def test_the_command_writes_it_and_a_refusal_keeps_the_old_file(store, tmp_path):
    DISTRICTS.to_crs(3857).to_file(districts := tmp_path / "districts.gpkg")
    out = tmp_path / "report.html"
    assert run("report", store, "--out", out, "--districts", districts, "--days", "sat").exit_code == 0
    page = out.read_text("utf-8")
    assert numbers(page)[:1] == answers(store, days="sat") and "West" in page
    for options, message in [
        (["--out", out, "--districts", tmp_path / "absent.gpkg"], "absent.gpkg"),
        (["--out", out, "--hours", "07:00-08:00"], "cannot be split"),
        (["--out", tmp_path / "report.pdf"], "must end in one of .html"),
    ]:
        result = run("report", store, *options)
        assert result.exit_code == 1 and message in result.stderr
    assert out.read_text("utf-8") == page


def test_too_many_districts_are_refused(store, report, monkeypatch):
    monkeypatch.setattr(findings, "MAX_DISTRICTS", 3)
    with pytest.raises(VeilgridError, match="at most 3 districts, not 4"):
        report(store, districts=DISTRICTS)
