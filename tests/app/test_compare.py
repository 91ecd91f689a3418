"""The Compare page, as a user meets it in Chromium."""

import re

import pandas as pd
from browsing import expect
from click.testing import CliRunner

from veilgrid.cli import main


def choose_methods(user, *labels):
    for label in labels:
        user.page.get_by_role("combobox", name="Methods").fill(label)
        user.page.get_by_role("option", name=label, exact=True).click()
        user.page.keyboard.press("Escape")
        user.idle()


def test_compare_gives_the_commands_errors_and_fits_a_small_window(app, visit, folder):
    user = visit(f"{app}/compare")
    user.page.set_viewport_size({"width": 1024, "height": 720})
    choose_methods(user, "Veilgrid", "UG")
    user.fill("Repeats", 1)
    user.press("Run the comparison")
    expect(user.page.get_by_text("The best private method by relative error is")).to_be_visible()
    expect(
        user.page.get_by_text(re.compile(r"trips.csv in .* \(24 periods\), at ε = 0.1, 0.5, 1 "))
    ).to_be_visible()
    charts = user.page.get_by_test_id("stVegaLiteChart").locator("svg.marks")
    for tab, panels in (("Error by query size", 3), ("Error by ε", 6)):
        user.tab(tab)
        expect(charts).to_have_count(panels)
        assert max(box["x"] + box["width"] for box in (one.bounding_box() for one in charts.all())) <= 1024
        assert charts.last.locator(".mark-line path").first.bounding_box()["width"] > 100

    options = ["--method=veilgrid", "--method=ug", "--repeats=1", f"--out={folder / 'out'}"]
    assert CliRunner().invoke(main, ["compare", str(folder / "trips.csv"), *options]).exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv(user.download("Table")), pd.read_csv(folder / "out/errors.csv"))

    earlier = user.page.get_by_text("These results are for earlier settings")
    expect(earlier).to_be_hidden()
    user.fill("Repeats", 20)
    expect(earlier).to_be_visible()
    choose_methods(user, "DAWA")
    user.press("Run the comparison")
    user.press("Stop")
    expect(user.page.get_by_role("button", name="Run the comparison")).to_be_enabled()
    expect(charts).to_have_count(6)
    expect(earlier).to_be_visible()


def test_the_target_keeps_its_unit_and_results_go_with_their_data(app, visit):
    user = visit(f"{app}/compare")
    choose_methods(user, "UG")
    user.tab("Which ε do I need?")
    expect(user.page.get_by_text("Say how accurate")).to_be_visible()
    user.idle()
    user.press("Run the comparison")
    user.page.get_by_text("rows", exact=True).click()
    user.fill("Answers may be off, on average, by", 5000)
    asked = user.page.get_by_text("to be off by 5000 rows")
    expect(asked).to_be_visible()
    expect(user.page.get_by_role("row", name="UG").get_by_text("0.01 or less")).to_have_count(6)
    expect(user.page.get_by_text("even 0 is near enough")).to_have_count(6)
    user.tab("Error by ε")
    expect(user.page.get_by_text("Which method answers best")).to_be_visible()
    user.tab("Which ε do I need?")
    expect(asked).to_be_visible()

    user.go("Data")
    user.choose("Period", "3h")
    expect(user.page.locator(".vg-figure")).to_contain_text("8periods")
    user.go("Compare")
    expect(user.page.get_by_text("Say how accurate")).to_be_visible()


def test_a_person_is_compared_with_both_rivals_over_spans(app, visit):
    user = visit(f"{app}/compare")
    user.choose("Protect", "Protect each person, by the ids in user")
    expect(user.page.get_by_text("A person's total ε")).to_be_visible()
    choose_methods(user, "Veilgrid")
    user.tab("Error by span")
    user.idle()
    user.press("Run the comparison")
    expect(user.page.get_by_text("at ε = 2, 7 in all, for each person")).to_be_visible()
    expect(user.page.get_by_role("columnheader", name="Marginals")).to_be_visible()
    expect(user.page.get_by_role("row", name="everything")).to_have_count(2)
