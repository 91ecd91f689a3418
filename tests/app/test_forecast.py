"""The Forecast page, as a user meets it in Chromium."""

import json
import re

from browsing import expect, serve
from page_support import in_period_shown

from veilgrid.core.demo import demo_city


def go_to_step(user, title):
    user.page.get_by_role("navigation", name="Steps").get_by_role("button", name=title, exact=True).click()
    expect(user.page.locator(".vg-steps")).to_have_attribute("data-settled", "true")
    user.idle()


def expect_slide(user, left, right, words):
    expect(user.map).to_have_attribute("data-shows", re.compile(rf"^{left} \d+, {right} \d+$"))
    expect(user.page.locator(".vg-says")).to_contain_text(words)


def numbers(user, title):
    texts = user.page.get_by_role("figure", name=title).locator("text")
    expect(texts).to_have_count(64)
    return [int(text.replace("−", "-")) for text in texts.all_text_contents()]


def test_the_lesson_steps_by_buttons_and_keys_and_trains_nothing(app, visit, trips):
    user = visit(f"{app}/forecast")
    user.page.set_viewport_size({"width": 1024, "height": 720})
    user.settle()
    expect_slide(user, "rows", "cells", "Both maps show raw data")
    expect(user.page.get_by_role("figure").last).to_be_in_viewport(ratio=1)
    counted = int(
        re.search(r"period's ([\d,]+) rows", user.page.locator(".vg-says").inner_text())[1].replace(",", "")
    )
    assert 0.95 < counted / len(in_period_shown(user, trips)) <= 1  # the suggested area may leave out strays
    assert sum(numbers(user, "Counts in cells")) > 0

    user.page.mouse.click(*user.at(0.01, 0.85))
    expect(user.page.get_by_role("figure", name="The rows").locator("circle")).to_have_count(0)
    assert sum(numbers(user, "Counts in cells")) == 0

    camera = json.loads(user.map.get_attribute("data-camera"))
    user.press("Next step")
    expect_slide(user, "cells", "merged", "Pass 1 of")
    user.page.locator(".vg-stage").focus()
    for key in ("ArrowRight", "ArrowRight", "PageDown", "ArrowLeft"):  # faster than the server answers
        user.page.keyboard.press(key)
    expect_slide(user, "before", "merged", "Pass 3 of")
    assert json.loads(user.map.get_attribute("data-camera")) == camera

    go_to_step(user, "Matrix")
    expect_slide(user, "merged", "matrix", "structure matrix")
    assert max(numbers(user, "The structure matrix")) < 5  # an empty corner merges into large regions
    user.page.keyboard.press("ArrowRight")
    expect_slide(user, "matrix", "predicted-matrix", "On average it is off by")
    expect(user.page.get_by_text(re.compile("ST-LSTM .*not trained on this data"))).to_be_visible()
    user.page.keyboard.press("ArrowRight")
    expect_slide(user, "predicted-matrix", "predicted", "ready before the period begins")
    user.page.keyboard.press("ArrowRight")
    expect_slide(user, "exact", "noisy", "1/ε = 2,")
    user.slide(0)
    expect_slide(user, "exact", "noisy", "1/ε = 100,")
    shown = user.map.get_attribute("data-shows")
    user.press("Previous period")
    expect(user.map).not_to_have_attribute("data-shows", shown)

    user.go("Data")
    user.go("Forecast")
    expect_slide(user, "exact", "noisy", "1/ε = 100,")
    go_to_step(user, "Models")
    expect(user.page.get_by_text("ST-LSTM · Not trained here")).to_be_visible()


def test_exact_maps_give_a_synthetic_rider_away_and_noisy_ones_do_not(app, visit):
    user = visit(f"{app}/forecast")
    go_to_step(user, "Why noise?")
    expect_slide(user, "Exact-with", "Exact-without", "synthetic city")
    assert sum(numbers(user, "with the rider")) - sum(numbers(user, "without the rider")) == 1
    for _ in range(3):
        user.press("Next step")
    expect_slide(user, "Exact-difference", "Noisy-difference", re.compile(r"\d{3} cells of 1,024"))
    assert sorted(numbers(user, "Exact: with minus without")) == [0] * 63 + [1]
    assert sum(change > 0 for change in numbers(user, "Noisy: with minus without")) > 15
    shown = user.map.get_attribute("data-shows")
    user.press("Redraw")
    expect(user.map).not_to_have_attribute("data-shows", shown)
    user.slide(1)
    expect(user.page.get_by_test_id("stSliderThumbValue")).to_have_text("10")
    user.settle()
    user.go("Explore")
    expect(user.page.get_by_test_id("stSliderThumbValue")).to_have_text("0.5")
    assert "draw=" not in user.page.url


def train_a_while(user, button, beyond):
    """Stops once it has gone `beyond` so many periods, and returns how many it has then learnt."""
    user.press(button)
    progress = user.page.get_by_text(re.compile(r"ConvLSTM · Training: [\d,]+ periods"))
    while int(re.sub(r"\D", "", progress.inner_text())) <= beyond:
        user.page.wait_for_timeout(100)
    user.page.get_by_role("main").get_by_role("button", name="Stop").click()
    return int(re.sub(r"\D", "", user.page.get_by_text("ConvLSTM · Stopped").inner_text()))


def test_a_model_is_stopped_kept_used_in_explore_and_resumed(visit, tmp_path):
    demo_city(days=80, points_per_hour=5).to_csv(tmp_path / "long.csv", index=False)  # too long to finish
    with serve(tmp_path / "long.csv") as url:
        user = visit(f"{url}/forecast")
        go_to_step(user, "Models")
        user.choose("Model", "ConvLSTM")
        periods = train_a_while(user, "Train", 12)
        expect(user.page.get_by_test_id("stVegaLiteChart")).to_contain_text("Training loss")
        expect(user.page.get_by_test_id("stTable")).to_contain_text(f"ConvLSTM⚠ exact{periods}")

        named = user.page.get_by_text(re.compile(f"ConvLSTM .*trained on the first {periods:,} periods"))
        go_to_step(user, "Prediction")
        expect(named).to_be_visible()
        go_to_step(user, "Models")
        user.go("Explore")
        user.page.get_by_label("More views").last.select_option(label="Paper")
        expect(named).to_be_visible()
        user.choose("Protect", "Protect each person, by the ids in user")
        expect(user.page.get_by_text("A person's total ε")).to_be_visible()
        expect(user.page.locator(".vg-pane").last).to_contain_text("scaled up to all rows")
        expect(user.page.locator(".vg-pane").last).to_contain_text("Not private")
        expect(named).to_be_visible()

        user.go("Forecast")
        expect(user.page.get_by_text(f"ConvLSTM · Stopped: {periods:,} periods")).to_be_visible()
        user.page.reload()
        go_to_step(user, "Models")
        expect(user.page.get_by_text(f"ConvLSTM · Stopped: {periods:,} periods")).to_be_visible()
        assert train_a_while(user, "Resume", periods) > periods


def test_training_all_compares_the_models_and_changes_no_choice(app, visit):
    user = visit(f"{app}/data")
    user.choose("Period", "6h")
    expect(user.page.locator(".vg-figure")).to_contain_text("4periods")
    user.go("Forecast")
    go_to_step(user, "Models")
    user.choose("Model", "Seasonal average")
    user.choose("Learns from", "Noisy releases, as Veilgrid does")
    user.press("Train all")
    expect(user.page.get_by_test_id("stTable")).to_contain_text("Same as last period")
    expect(user.page.get_by_text("Seasonal average · Trained")).to_be_visible()
    expect(user.page.get_by_text("Publish, uses Tree network")).to_be_visible()
    user.press("Use Seasonal average for Veilgrid")
    expect(user.page.get_by_text("Publish, uses Seasonal average")).to_be_visible()
    user.go("Explore")
    expect(user.page.get_by_text("with Seasonal average, going on from its 4 periods")).to_be_visible()
    user.choose("Protect", "Protect each person, by the ids in user")
    expect(user.page.get_by_text("One run of 4 periods")).to_be_visible()
    user.draw((0.3, 0.4), (0.7, 0.7))
    expect(user.page.get_by_role("row", name="Paper").locator("td").last).to_have_text(re.compile(r"\d"))
    expect(user.page.get_by_text(re.compile("Paper's model: ST-LSTM .*not trained"))).to_be_visible()
