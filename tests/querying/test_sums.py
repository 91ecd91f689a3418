"""Long sums come from tallies, and must say what their periods say one by one."""

import shutil
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import shapely
from store_support import BOUNDS, append, city, publish, seed_the_noise, sql

import veilgrid
from veilgrid.core.answers.blocks import Blocks
from veilgrid.core.answers.moments import Moments
from veilgrid.core.answers.places import Boxes, Polygons
from veilgrid.core.answers.sums import Period, Sums
from veilgrid.core.demo import demo_city, demo_river
from veilgrid.core.estimation import survey
from veilgrid.core.space.workload import random_boxes
from veilgrid.core.store.contents import Contents
from veilgrid.core.store.store import Store
from veilgrid.core.store.stored_sums import StoredSums
from veilgrid.core.viewing.releases import Releases

END = "2024-03-06T06:00"
SELECTIONS = [np.arange(54), np.arange(5, 50), np.arange(0, 54, 3), np.arange(20, 23)]


def in_memory(side, periods):
    return Sums(side, len(periods), lambda chosen: (periods[index] for index in chosen))


def made(path, kind):
    with pytest.MonkeyPatch.context() as patch:
        seed_the_noise(patch)
        patch.setattr(survey, "is_worth_taking", lambda periods, _: kind != "appended" and periods > 24)
        rows, options = city(), {"water": shapely.Polygon(demo_river()).buffer(0.003)}
        if kind == "stations":
            rows = demo_city("stations", days=3)
            options = {"stations": rows[["lon", "lat"]].drop_duplicates(), "grid": 64}
        elif kind == "in all":
            options = {
                "unit": None,
                "epsilon": None,
                "person": "user",
                "total_epsilon": 5,
                "allow_noisy": True,
            }
        publish(path, rows, END if kind == "in all" else "2024-03-05T12:00", **options)
        return append(path, END, rows, allow_empty=True).store


@pytest.fixture(scope="module")
def appended(tmp_path_factory):
    return made(tmp_path_factory.mktemp("sums") / "store", "appended")


@pytest.fixture
def copy(appended, tmp_path):
    return shutil.copy(appended.path, tmp_path / "copy")


def places_on(store):
    boxes = random_boxes(store.grid.side, 4, np.random.default_rng(0)).reshape(-1, 4)
    circles = shapely.buffer(shapely.points([(-30, 45), (-30.04, 44.98)]), 0.02)
    rectangles = np.vstack([store.grid.to_rectangles(boxes), BOUNDS])
    return Boxes.of(store.grid, rectangles), Polygons.of(store.grid, circles, store.support)


def one_by_one(periods, places):
    total = Moments.zeros(len(places))
    for pool in {period.pool for period in periods}:
        own = [period for period in periods if period.pool is pool]
        found = [places.moments(period.model, period.sites) for period in own]
        total += pool.settle(sum(found[1:], found[0]), len(own), pool.surveyed(places, own[0].sites))
    return total


@pytest.mark.parametrize("kind", ["appended", "surveyed", "stations", "in all"])
def test_a_sum_is_that_of_its_periods(kind, appended, tmp_path):
    store = appended if kind == "appended" else made(tmp_path / "store", kind)
    for alone in (False, True):
        sums = StoredSums(store, measurements_only=alone)
        every = list(store.read(sums.starts, measurements_only=alone))
        assert sums.totals() == pytest.approx([period.density.sum() for period in every])
        for chosen in SELECTIONS:
            periods = [every[at] for at in chosen]
            assert sums.density(chosen) == pytest.approx(sum(p.density for p in periods), abs=1e-3)
            for places in places_on(store):
                found, expected = sums.moments(places, chosen), one_by_one(periods, places)
                assert found.mean == pytest.approx(expected.mean, abs=2e-3, nan_ok=True)
                wider = np.sqrt((found.variance + 1) / (expected.variance + 1))
                assert wider.min() > 0.85 and 0.9 < np.median(wider) < (1.25 if alone else 1.1)


def test_the_query_the_groups_and_periods_in_memory_agree(appended):
    sums, rectangle = StoredSums(appended), (-30.02, 44.99, -29.98, 45.02)
    place, every = Boxes.of(appended.grid, rectangle), np.arange(54)
    held = in_memory(32, [Period(period.model) for period in appended.read(sums.starts)])
    columns = ["estimate", "low", "high"]
    days = sums.steps(every, 10)
    assert [len(day) for day in days] == [24, 24, 6]
    spans = pd.DataFrame({"start": ["2024-03-04", "2024-03-05", "2024-03-06"]})
    spans = spans.assign(end=[*spans.start[1:], END], west=-30.02, south=44.99, east=-29.98, north=45.02)
    for source in (sums, held):
        found = np.hstack(sums.answers(source.grouped(place, days)))
        np.testing.assert_array_equal(found, veilgrid.query(appended, spans)[columns])
    series = np.hstack(sums.each(sums.series(place, every), every))
    np.testing.assert_array_equal(series, veilgrid.query(appended, rectangle, each=True)[columns])


@pytest.mark.parametrize("minutes", [10, 60, 1440])
def test_blocks_make_up_any_selection_once_and_in_few_parts(minutes):
    rng, clock = np.random.default_rng(0), 1_709_510_400 + np.arange(0, 364 * 86400, 60 * minutes)
    runs, every = (clock > clock[len(clock) // 4]).astype(int), np.arange(len(clock))
    blocks, hour = Blocks(clock, runs), clock // 3600
    windows = [hour >= 0, hour % 168 < 70, hour % 24 < 12]
    for chosen in [
        *(every[inside] for inside in windows),
        every[37:-91],
        every[rng.random(len(every)) < 0.9],
    ]:
        cover = blocks.cover(chosen)
        members = [blocks.members[block] for block in cover.blocks]
        assert all(np.ptp(runs[periods]) == 0 for periods in members)
        for parts in ([*members, cover.alone], blocks.pieces(cover)):
            np.testing.assert_array_equal(np.sort(np.concatenate(parts)), chosen)
    for inside in windows:
        cover = blocks.cover(every[inside])
        # Only a stretch of a run that is under seven weeks long can leave periods out of every block.
        assert len(cover.blocks) <= 5 * 168 and len(cover.alone) <= 6 * 168


def test_a_selection_of_many_parts_is_added_up_in_pieces(appended):
    periods = [Period(period.model) for period in appended.read(StoredSums(appended).starts[:5])]
    sums, chosen = in_memory(32, periods * 600), np.flatnonzero(np.arange(3000) % 24 < 2)[3:]
    expected = sum(periods[at % 5].model.density for at in chosen)
    assert sums.density(chosen) == pytest.approx(expected, rel=1e-5)


def test_stored_tallies_spare_reading_the_periods(copy, monkeypatch):
    read, release = set(), Contents.release
    monkeypatch.setattr(Contents, "release", lambda self, start: read.add(start) or release(self, start))
    veilgrid.query(copy)
    assert len(read) == 1 + 6  # one for the run's support and pool, and those of the day that is not over


@pytest.mark.parametrize(
    "harm",
    [
        "DROP TABLE tallies",
        "UPDATE tallies SET packed = substr(packed, 1, 99)",
        "UPDATE tallies SET packed = x''",
    ],
)
def test_answers_need_no_stored_tallies(copy, appended, harm):
    sql(copy, harm)
    before = copy.read_bytes()
    assert veilgrid.query(copy).equals(veilgrid.query(appended))
    assert copy.read_bytes() == before


def test_the_next_run_makes_the_same_tallies_again(copy):
    before = sql(copy, "SELECT * FROM tallies")
    sql(copy, "DROP TABLE tallies")
    assert append(copy, END).released == 0
    assert len(before) == 4 and sql(copy, "SELECT * FROM tallies") == before


@pytest.mark.parametrize("killed", [False, True])
def test_sums_follow_a_filled_gap_and_a_period_released_again(copy, killed):
    def progress(stage, *_):
        if killed and stage == "Summing":
            raise KeyboardInterrupt

    rows = city()
    for start, end, options in [
        ("2024-03-06T07:00", "2024-03-07T02:00", {}),
        (END, "2024-03-06T07:00", {}),
        ("2024-03-05T08:00", "2024-03-05T09:00", {"again": True, "data": pd.concat([rows] * 3)}),
    ]:
        with pytest.raises(KeyboardInterrupt) if killed else nullcontext():
            append(copy, end, start=start, progress=progress, **options)
        each = veilgrid.query(copy, each=True).estimate
        assert veilgrid.query(copy).estimate[0] == pytest.approx(each.sum(), abs=1.5)
        releases = Releases(Store(copy))
        releases.summing.wait()
        assert releases.volume == pytest.approx(each, abs=0.01)
    assert len(sql(copy, "SELECT name FROM tallies")) == (4 if killed else 6)


def test_periods_of_format_1_keep_their_intervals(copy):
    sql(copy, "UPDATE periods SET format = 1")
    store = Store(copy)
    sums = StoredSums(store)
    for places in places_on(store):
        expected = one_by_one(list(store.read(sums.starts)), places)
        assert sums.moments(places, np.arange(54)).variance == pytest.approx(expected.variance, rel=1e-12)


def test_a_store_that_is_opened_again_shares_its_surveys(tmp_path):
    first = made(tmp_path / "store", "surveyed")
    pool = first.period("2024-03-04").pool
    assert pool.texture and Store(first.path).period("2024-03-04").pool is pool


def test_a_tally_is_not_kept_if_another_run_overtakes_it(copy):
    overtaken = []

    def progress(stage, done, total):
        if stage == "Summing" and done == total and not overtaken:
            append(copy, "2024-03-04T09:00", start="2024-03-04T08:00", again=True)
            overtaken.extend(sql(copy, "SELECT * FROM tallies"))

    sql(copy, "DROP TABLE tallies")
    append(copy, END, progress=progress)
    assert len(overtaken) == 4 and sql(copy, "SELECT * FROM tallies") == overtaken
