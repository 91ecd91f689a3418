"""The Forecast page, as a user meets it in Chromium."""

import re

from browsing import expect
from page_support import expect_figure


def test_forecast_trains_scores_and_stops(app, visit):
    user = visit(f"{app}/forecast")
    user.page.set_viewport_size({"width": 1024, "height": 720})
    expect(user.page.get_by_text("Tree network · Trained")).to_be_in_viewport()
    expect(user.map).to_have_attribute("data-shows", re.compile("predicted .*, merged "))
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_be_visible()
    expect(user.page.get_by_text(re.compile(r"trips.csv in .*\(24 periods\).* ε = 0.5 "))).to_be_visible()
    user.choose("Model", "ConvLSTM")
    expect(user.page.get_by_text("This is an earlier run")).to_be_visible()
    user.press("Train")
    expect(user.page.get_by_text("ConvLSTM · Trained")).to_be_visible()
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_contain_text("Training loss")
    expect(user.page.get_by_test_id("stDataFrame")).to_contain_text("ConvLSTM")

    user.choose("Model", "Tree network")
    expect(user.page.get_by_text("Tree network · Trained")).to_be_visible()

    user.go("Data")
    user.choose("Period", "10min")
    expect_figure(user, 3, 144)
    user.go("Forecast")
    user.press("Stop")
    expect(user.page.get_by_text(re.compile("Stopped"))).to_be_visible()


def test_after_training_all_the_model_in_the_box_is_the_one_used(app, visit):
    user = visit(f"{app}/data")
    user.choose("Period", "6h")
    expect(user.page.locator(".vg-figure")).to_contain_text("4periods")
    user.go("Forecast")
    expect(user.page.get_by_text("Tree network · Trained")).to_be_visible()
    user.choose("Model", "Seasonal average")
    user.press("Train all")
    expect(user.page.get_by_test_id("stDataFrame")).to_contain_text("Same as last period")
    expect(user.page.get_by_text("Seasonal average · Trained")).to_be_visible()
    user.press("Use Seasonal average in")
    expect(user.page.get_by_text("Publish use Seasonal average")).to_be_visible()
    user.go("Explore")
    expect(user.page.get_by_text("with Seasonal average. The forecast learnt")).to_be_visible()
