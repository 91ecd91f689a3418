"""The Forecast page, as a user meets it in Chromium."""

import re

from browsing import expect
from page_support import expect_figure


def test_forecast_trains_scores_and_stops(app, visit):
    user = visit(f"{app}/forecast")
    expect(user.page.get_by_text("Tree network · Trained")).to_be_visible()
    expect(user.map).to_have_attribute("data-shows", re.compile("predicted .*, merged "))
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_be_visible()
    user.choose("Model", "ConvLSTM")
    user.press("Train")
    expect(user.page.get_by_text("ConvLSTM · Trained")).to_be_visible()
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_contain_text("Training loss")
    expect(user.page.get_by_test_id("stDataFrame")).to_contain_text("ConvLSTM")

    user.go("Data")
    user.choose("Period", "10min")
    expect_figure(user, 3, 144)
    user.go("Forecast")
    user.press("Stop")
    expect(user.page.get_by_text(re.compile("Stopped"))).to_be_visible()
