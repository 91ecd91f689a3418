"""The Compare page, as a user meets it in Chromium."""

import pandas as pd
from browsing import expect


def test_compare_charts_errors_and_finds_the_epsilon_for_an_accuracy(app, visit):
    user = visit(f"{app}/compare")
    user.fill("Repeats", 1)
    user.press("Run the comparison")
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_contain_text("Query size")
    table = pd.read_csv(user.download("Table"))
    errors = table[(table.method == "ug") & (table.metric == "absolute")].groupby("epsilon").error.mean()
    assert list(errors.index) == [0.1, 0.5, 1] and errors.is_monotonic_decreasing
    user.tab("Which ε do I need?")
    expect(user.page.get_by_text("Say how accurate")).to_be_visible()
    user.idle()
    user.press("Run the comparison")
    expect(user.page.get_by_text("The least ε that is enough")).to_be_visible()
    user.fill("Answers may be off, on average, by", 1_000_000)
    expect(user.page.get_by_role("row", name="Veilgrid").get_by_text("0.01 or less")).to_have_count(6)
