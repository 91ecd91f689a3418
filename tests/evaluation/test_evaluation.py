import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import veilgrid
from veilgrid.api import previews
from veilgrid.catalog import create_method
from veilgrid.cli import main
from veilgrid.core import evaluation
from veilgrid.core.demo import demo_city
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.evaluation import Protocol
from veilgrid.core.evaluation.charts import report
from veilgrid.core.evaluation.protocol import QuerySet
from veilgrid.core.evaluation.releases import histories, simulate
from veilgrid.core.evaluation.truth import count_in_boxes
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading import open_source
from veilgrid.core.reading.counts import Counts, Points
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

QUICK = Protocol(queries=30, repeats=2, scored_periods=4)
LOW, ONE, EXACT = (Protection(epsilon=epsilon) for epsilon in (0.1, 1, 100))


def compare(points, methods, protections, *arguments, **options):
    errors = evaluation.errors_by_period(
        points, create_method, methods, protections, QUICK, *arguments, **options
    )
    return evaluation.summarise(errors)


@pytest.fixture(scope="module")
def points():
    x, y = np.random.default_rng(0).normal((10, 20), 2, (24 * 300, 2)).clip(0, 31.9).T
    periods = Periods.parse("2024-03-04", "2024-03-05", "1h")
    return Points(Grid(0, 0, 1, 1, 32), periods, np.arange(24).repeat(300), x, y)


@pytest.mark.parametrize("size", [0, 1, 2, 64, 700])
def test_counts_in_boxes_match_a_direct_count_with_points_on_edges(size):
    rng = np.random.default_rng(size)
    xy = rng.integers(0, 16, (size, 2)) / 2
    boxes = np.sort(rng.integers(0, 17, (300, 2, 2)) / 2, axis=1).reshape(-1, 4)
    direct = ((xy >= boxes[:, None, :2]) & (xy < boxes[:, None, 2:])).all(2).sum(1)
    assert np.array_equal(count_in_boxes(xy, boxes), direct)


def test_the_truth_comes_from_points_and_not_from_cells(points):
    """All 5,000 points lie in the left half of one cell, which a noiseless grid spreads evenly."""
    crowd = replace(points, period=np.zeros(5000, int), x=np.full(5000, 3.2), y=np.full(5000, 3.5))
    queries = QuerySet.about(crowd.of(0), np.array([[3, 3, 3.5, 4], [3.5, 3, 4, 4]]), ("left", "right"))
    errors = evaluation.errors_by_period(
        crowd, create_method, ["ug"], [EXACT], QUICK, query_sets={0: [queries]}
    )
    table = evaluation.summarise(errors).pivot(index="size", columns="metric", values="error")
    assert table.to_dict("index") == {
        "left": {"absolute": 2500, "relative": 0.5},
        "right": {"absolute": 2500, "relative": 2500 / 5},
    }


def test_compare_covers_every_case_and_reports_progress(points):
    seen = []
    summary = compare(points, ["ag", "veilgrid", "unbalanced"], [LOW, ONE], lambda _, *at: seen.append(at))
    assert len(summary) == 3 * 2 * 6 * 2
    assert summary.drop_duplicates("method")[["method", "private"]].values.tolist() == [
        ["ag", True],
        ["veilgrid", True],
        ["unbalanced", False],
    ]
    assert (summary[summary["size"] == "q5"].spread > 0).all()
    means = summary[summary.metric == "absolute"].groupby(["method", "epsilon"]).error.mean().unstack()
    assert (means[1] < means[0.1]).all()
    assert seen == [(done, len(seen)) for done in range(1, len(seen) + 1)]


@pytest.mark.parametrize("name", ["predicted", "paper", "ag-smoothed", "dawa"])
def test_sharing_a_history_with_other_entrants_changes_no_result(points, name):
    everyone = list(dict.fromkeys(["veilgrid", "forecast", "ag", name]))
    quick = dict.fromkeys(everyone, "last")
    together = compare(points, everyone, [LOW, ONE], forecasters=quick)
    alone = compare(points, [name], [ONE], forecasters=quick)
    assert together.query("method == @name and epsilon == 1").error.tolist() == alone.error.tolist()


@pytest.mark.parametrize("name", ["veilgrid", "paper"])
def test_skipping_the_answers_of_unscored_periods_changes_no_history(points, name):
    counts, methods = points.counts(), [create_method(name, Setting(32), "seasonal") for _ in range(2)]
    *_, whole = simulate(methods[0], counts, ONE, range(6))
    *_, quick = histories(methods[1], counts, ONE, range(6), [5])
    assert np.array_equal(quick.density(), whole.prepared.density())


def test_rows_lost_to_a_cap_count_as_error(points):
    nothing = Counts.of(points.grid, points.periods, [0], [0])
    summary = compare(points, ["ug"], [EXACT], counts=nothing)
    assert summary.query("size == 'q6' and metric == 'relative'").error.item() == 1


def marks(rows):
    table = pd.DataFrame(
        rows, columns=["method", "epsilon", "size", "rounding", "repeat", "relative", "absolute"]
    )
    return table.assign(label=table.method, private=True)


def test_the_better_of_rounded_and_plain_answers_counts():
    rows = [("ag", 1, "q1", "none", 0, 4, 1), ("ag", 1, "q1", "none", 1, 4, 3)]
    rows += [("ag", 1, "q1", "poisson", 0, 1, 5), ("ag", 1, "q1", "poisson", 1, 5, 5)]
    summary = evaluation.summarise(marks(rows)).set_index("metric")
    assert summary.error.to_dict() == {"relative": 3, "absolute": 2}
    assert summary.rounding.to_dict() == {"relative": "poisson", "absolute": "none"}
    assert summary.spread["absolute"] == pytest.approx(2**0.5)


def test_gains_take_the_best_private_rival_size_by_size():
    errors = {"veilgrid": (1, 1), "ug": (2, 50), "ag": (9, 8), "unbalanced": (0.1, 0.1)}
    rows = [
        (name, 1, size, "none", 0, e, e)
        for name, pair in errors.items()
        for size, e in zip(("q1", "q2"), pair, strict=True)
    ]
    assert evaluation.gains(evaluation.summarise(marks(rows))).loc["veilgrid"].tolist() == pytest.approx(
        [4, 4]
    )


@pytest.mark.parametrize(("target", "needed"), [(0.5, 0.2), (50, 0.01), (1e-4, np.nan)])
def test_the_epsilon_for_an_error_is_read_off_the_curve(target, needed):
    summary = evaluation.summarise(
        marks([("ag", e, "q1", "poisson", 0, 0.1 / e, 1) for e in evaluation.EPSILON_LADDER])
    )
    assert evaluation.epsilon_needed(summary, target).epsilon.item() == pytest.approx(needed, nan_ok=True)


def test_the_epsilon_needed_is_for_places_that_have_rows():
    """Answering 0 everywhere is right for nearly all small rectangles, and useless."""
    rows = pd.DataFrame({"lon": [0.5] * 20, "lat": 0.5})
    dataset = previews.read_dataset(open_source(rows), "rows", bounds=(0, 0, 1, 1), grid=32)
    found = veilgrid.compare(dataset, epsilon=evaluation.EPSILON_LADDER, queries=5000, methods="privtree")
    anywhere, occupied = evaluation.epsilon_needed(found.summary, 0.5), found.epsilon_needed(0.5)
    assert anywhere.query("size == 'q3'").epsilon.item() < 0.1
    assert occupied.query("size == 'q3'").epsilon.item() > 0.3


def test_the_verdict_names_the_best_private_method_and_each_loss():
    errors = {
        0.1: {"Veilgrid": (1, 4), "AG": (3, 2), "Leaky": (0.1, 0.1)},
        1: {"Veilgrid": (3, 1), "AG": (2, 1), "Leaky": (0.1, 0.1)},
    }
    rows = marks(
        (name, epsilon, size, "none", 0, error, error)
        for epsilon, methods in errors.items()
        for name, pair in methods.items()
        for size, error in zip(("q1", "q2"), pair, strict=True)
    )
    assert evaluation.verdict(
        evaluation.summarise(rows.assign(private=rows.method != "Leaky")), "relative"
    ) == [
        "The best private method by relative error is Veilgrid at ε = 0.1; AG at ε = 1.",
        "At ε = 0.1, Veilgrid loses q2 to AG (4 against 2).",
        "At ε = 1, Veilgrid loses q1 to AG (3 against 2).",
    ]


def test_a_narrow_loss_is_given_with_the_digits_that_show_it():
    rows = marks([("Veilgrid", 1, "q6", "none", 0, 0.02534, 1), ("AG", 1, "q6", "none", 0, 0.02531, 1)])
    said = evaluation.verdict(evaluation.summarise(rows), "relative", {"q6": "q6 (90 km²)"})
    assert said[1] == "At ε = 1, Veilgrid loses q6 (90 km²) to AG (0.02534 against 0.02531)."


def test_markup_in_a_files_name_stays_text_in_the_charts(points):
    assert "<!--<script>" not in report(compare(points, ["ug"], [ONE]), "<!--<script>.csv")


def test_forecasters_are_scored_on_periods_they_have_not_seen(points):
    moved = replace(points, x=np.where(points.period % 2, 31.9 - points.x, points.x))
    steady, moving = (
        evaluation.compare_forecasters(data, create_method, ["last"], ONE, QUICK, method="paper").iloc[0]
        for data in (points, moved)
    )
    assert moving.agreement < 0.2 < steady.agreement
    assert moving.structure_error > 2 * steady.structure_error
    assert moving.relative > steady.relative
    assert moving.deviance > steady.deviance


def test_training_reports_its_loss_as_it_goes(points):
    periods = evaluation.train(points, create_method, "cnn", ONE, QUICK)
    first, _, third = next(periods), next(periods), next(periods)
    assert (first.period, first.loss, first.forecast.age) == (0, None, 0)
    assert third.loss > 0
    assert third.forecast.age == 2


@pytest.mark.parametrize(
    "options",
    [
        {"queries": 0},
        {"repeats": 10**6},
        {"max_periods": 0},
        {"seed": -1},
    ],
)
def test_a_bad_protocol_is_refused(options):
    with pytest.raises(VeilgridError, match=next(iter(options))):
        Protocol(**options)


@pytest.fixture
def run(tmp_path):
    trips = demo_city("stations", days=2)

    def run(*options, rows=trips):
        rows.to_csv(tmp_path / "trips.csv", index=False)
        common = ["--grid", "32", "--queries", "20", "--scored-periods", "3", "--out", str(tmp_path / "out")]
        return CliRunner().invoke(main, ["compare", str(tmp_path / "trips.csv"), *common, *options])

    run.trips = trips
    return run


def test_the_command_needs_only_a_file_and_writes_charts_that_open_offline(run, tmp_path):
    result = run("--repeats", "1")
    assert result.exit_code == 0, result.output
    assert "2024-03-04 00:00 to 2024-03-06 00:00 (48 periods)" in result.stderr
    assert "paper (not private)" in result.stdout
    assert "The best private method by relative error is" in result.stdout
    table = pd.read_csv(tmp_path / "out" / "errors.csv")
    assert len(table) == 13 * 3 * 6 * 2
    about = table.set_index("method").loc["paper", ["data", "start", "model"]].iloc[0]
    assert about.tolist() == ["trips.csv", "2024-03-04T00:00:00+00:00", "st-lstm"]
    page = (tmp_path / "out" / "charts.html").read_text(encoding="utf-8")
    assert "Relative error by query size" in page and "trips.csv in " in page
    assert not re.search(r"<(script|link)[^>]* (src|href)=", page)


def test_the_command_takes_a_file_with_no_time_and_finds_an_epsilon(run, tmp_path):
    result = run("--method", "ag", "--target", "0.5", rows=run.trips[["lon", "lat"]])
    assert result.exit_code == 0, result.output
    needed = pd.read_csv(tmp_path / "out" / "epsilon.csv").set_index("size").epsilon
    assert 0.01 <= needed["q6"] < needed["q4"] < 10


def test_the_command_accounts_for_every_row_and_blames_the_area_only_for_its_own_periods(run):
    rows = run.trips.assign(lon=run.trips.lon.mask(run.trips.index % 10 == 0, 100))
    said = run("--method", "ug", "--max-periods", "6", "--bounds=-31,44,-29,46", rows=rows).stderr
    late = rows.time >= "2024-03-05 18:00"
    assert f"Left out {(~late).sum():,} rows: outside the span" in said
    assert f"Left out {(late & (rows.lon == 100)).sum():,} rows: outside the area" in said
    assert f"Comparing on {(late & (rows.lon != 100)).sum():,} rows" in said


def test_the_command_names_the_tables_that_an_earlier_run_left(run):
    assert "earlier" not in run("--method", "ug", "--target", "0.5").stderr
    assert "An earlier run, not this one, wrote epsilon.csv." in run("--method", "ug").stderr


def test_the_command_protects_a_person_in_all(run, tmp_path):
    result = run("--person", "user", "--total-epsilon", "4", "--max-per-person", "3", "--repeats", "1")
    assert result.exit_code == 0, result.output
    assert "marginals" in result.stdout and "live" not in result.stdout
    spans = pd.read_csv(tmp_path / "out" / "spans.csv")
    assert spans.span.tolist() == ["a period", "a day", "all"]
    assert set(spans.unit) == {"person, in all"}


def test_the_command_applies_a_cap_on_people(run, tmp_path):
    result = run(
        "--method",
        "ug",
        "--epsilon",
        "100",
        "--person",
        "user",
        "--max-per-period",
        "1",
        rows=run.trips.assign(user=7),
    )
    assert result.exit_code == 0, result.output
    assert (
        pd.read_csv(tmp_path / "out" / "errors.csv")
        .query("size == 'q6' and metric == 'relative'")
        .error.item()
        > 0.8
    )


@pytest.mark.parametrize(
    ("options", "span"),
    [
        (["--max-periods", "10"], "2024-03-05 14:00 to 2024-03-06 00:00"),
        (["--start", "2024-03-05T06:00"], "2024-03-05 06:00 to 2024-03-06 00:00"),
        (["--end", "2024-03-05"], "2024-03-04 00:00 to 2024-03-05 00:00"),
        (["--period", "6h", "--timezone", "Asia/Kolkata"], "2024-03-04 00:00 to 2024-03-06 00:00"),
    ],
)
def test_the_command_fills_in_the_span(run, options, span):
    assert span in run("--method", "ug", *options).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--bounds=10,10,11,11"], "No row lies in this area"),
        (["--epsilon", "0"], "Epsilon must be"),
        (["--person", "user"], "--max-per-period together"),
        (["--total-epsilon", "2"], "Give --person and --total-epsilon"),
        (["--person", "user", "--total-epsilon", "2", "--epsilon", "1"], "not both"),
        (["--person", "user", "--total-epsilon", "2", "--method", "live"], "no method 'live'"),
        (["--period", "60"], "not a period"),
    ],
)
def test_the_command_explains_a_mistake(run, tmp_path, options, message):
    result = run(*options)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not (tmp_path / "out").exists()
