"""The lesson's slides, without Streamlit."""

import re

import numpy as np
import pandas as pd
import pytest

from veilgrid.api import previews
from veilgrid.core.demo import DEMO_BOUNDS, demo_city
from veilgrid.core.estimation import merging
from veilgrid.core.preview import giveaway
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.lesson import Lesson
from veilgrid.core.preview.simulation import Trial
from veilgrid.core.privacy.measurements import noise_variance
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading import open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.partition import Partition
from veilgrid.core.time.periods import Periods

GRID = Grid(*DEMO_BOUNDS, 64)
ROW = Protection(epsilon=0.5)


def lesson_on(dataset, period):
    return Lesson(dataset, period, previews.training(dataset).paper)


def slides(lesson):
    passes = map(lesson.merging, range(lesson.passes))
    return [
        lesson.counts(),
        *passes,
        lesson.matrix(),
        lesson.prediction(),
        lesson.partition(),
        lesson.noise(ROW, 0),
    ]


def block(picture, corner, side):
    """The numbers on show, cell by cell."""
    numbers = np.full((8, 8), np.nan)
    for (x0, y0, x1, y1), text, *_ in picture.tiles(corner, side):
        assert np.isnan(numbers[y0:y1, x0:x1]).all()
        numbers[y0:y1, x0:x1] = float(text.replace("−", "-").replace(",", ""))
    return numbers


@pytest.fixture(scope="module")
def dataset():
    day = Periods.parse("2024-03-04", "2024-03-05 01:00", "1h")
    return Dataset.read(open_source(demo_city(days=1)), GRID, day, "trips")


def test_each_pass_merges_one_level_and_the_last_gives_the_merged_partition(dataset):
    lesson, truth = lesson_on(dataset, 3), dataset.counts.raster(3)
    passes = [lesson.merging(done) for done in range(lesson.passes)]
    partitions = [Partition(slide.pictures[1].panel.view.boxes, 64) for slide in passes]
    assert [partition.cells.max() for partition in partitions] == [4 ** (1 + n) for n in range(len(passes))]
    for slide, partition in zip(passes, partitions, strict=True):
        assert partition.cells.sum() == 64**2 and slide.text.endswith(f" {len(partition):,}.")
    assert np.array_equal(partitions[-1].boxes, Partition.from_nodes(merging.merge(truth), 64).boxes)


def test_blocks_show_the_numbers_of_their_cells_and_regions(dataset):
    lesson, truth, corner = lesson_on(dataset, 17), dataset.counts.raster(17), (24, 32)
    window, leaves = np.s_[32:40, 24:32], merging.merge(truth)
    merged = Partition.from_nodes(leaves, 64)
    (rows, cells), (regions, matrix) = lesson.counts().pictures, lesson.matrix().pictures
    assert np.array_equal(block(cells, corner, 64), truth[window])
    assert np.array_equal(block(regions, corner, 64), merged.totals(truth)[merged.labels][window])
    assert np.array_equal(block(matrix, corner, 64), merging.encode(leaves, 64)[window])
    assert 0.8 * truth[window].sum() < len(rows.dots_in(corner)) <= truth[window].sum()


def test_the_lesson_ends_on_the_release_that_explore_shows_for_paper(dataset):
    lesson, release = lesson_on(dataset, 17), previews.simulation(dataset).release(Trial("paper", 17, ROW, 2))
    assert np.array_equal(lesson.partition().pictures[1].panel.view.boxes, release.partition.boxes)
    assert np.array_equal(lesson.noise(ROW, 2).pictures[1].panel.view.numbers["Noisy count"], release.noisy)
    true, predicted = (picture.panel.view.numbers["Level"] for picture in lesson.prediction().pictures)
    assert f"off by {np.abs(true - predicted).mean():.2f} " in lesson.prediction().text
    assert "It is coarser" in lesson.prediction().text


@pytest.mark.parametrize("period", [0, 17, 24], ids=["first", "busy", "empty"])
def test_every_step_works_in_any_period_and_none_claims_to_be_private(dataset, period):
    for slide in slides(lesson_on(dataset, period)):
        assert all(picture.panel.raw and picture.tiles(slide.corner, 64) for picture in slide.pictures)
        assert "raw data" in slide.discloses


def test_the_exact_maps_differ_by_all_of_one_persons_rows():
    (present, absent), person, (x, y) = giveaway.neighbours()
    (trip,) = demo_city(days=1).query(f"user == {person}").itertuples()
    west, south, east, north = giveaway.GRID.to_rectangles([x, y, x + 1, y + 1])[0]
    assert west <= trip.lon < east and south <= trip.lat < north and trip.time.hour == 8
    assert np.abs(present - absent).sum() == (present - absent)[y, x] == 1


def test_each_noisy_map_has_its_own_noise_of_the_size_that_epsilon_needs():
    exact = giveaway.neighbours().maps
    noise = [
        (noisy - counts).ravel()
        for draw in range(3)
        for noisy, counts in zip(giveaway.noisy_maps(ROW, draw), exact, strict=True)
    ]
    assert np.var(noise) == pytest.approx(noise_variance(1 / 0.5), rel=0.1)
    assert np.abs(pd.DataFrame(noise).T.corr() - np.eye(6)).max(axis=None) < 0.12


def test_the_verdict_on_the_noisy_maps_follows_the_draw():
    x, y = giveaway.neighbours().cell
    for draw in range(8):
        higher, slide = np.greater(*giveaway.noisy_maps(ROW, draw)), giveaway.giveaway(3, ROW, draw)
        assert int(re.search(r"(\d+) cells", slide.text)[1]) == higher.sum() > 300
        assert ("Theirs is just one" in slide.text) == higher[y, x]
    assert "too little noise" in giveaway.giveaway(3, ROW.at(10), 0).text
    assert [giveaway.giveaway(part, ROW, 0).raw for part in range(4)] == [True, True, False, True]
