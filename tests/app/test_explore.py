"""The Explore page, as a user meets it in Chromium."""

import io
import re

import numpy as np
import pytest
from browsing import expect, serve
from page_support import (
    STREAMLIT,
    count_in,
    drawn_shapes,
    expect_figure,
    in_period_shown,
    place_of_pixel,
    ranked,
    status_of,
)
from PIL import Image


def test_explore_answers_a_dragged_rectangle_at_the_epsilon_of_the_slider(app, visit, trips):
    user = visit(app)
    expect(user.page.get_by_text("The forecast learnt from earlier periods' releases")).to_be_visible()
    user.settle()
    user.press("Zoom in")
    user.draw((0.35, 0.3), (0.65, 0.55))
    (drawn,) = drawn_shapes(user).geometry
    corners = *place_of_pixel(user, *user.at(0.35, 0.55)), *place_of_pixel(user, *user.at(0.65, 0.3))
    assert drawn.bounds == pytest.approx(corners, abs=5e-4)
    truth = count_in(drawn, in_period_shown(user, trips))
    assert truth > 100
    expect_figure(user, 0, truth)

    camera, before = (user.map.get_attribute(name) for name in ("data-camera", "data-shows"))
    user.slide(1)
    expect(user.page.get_by_text("learnt from earlier periods' releases at ε = 10.")).to_be_visible()
    expect(user.map).not_to_have_attribute("data-shows", before)
    assert user.map.get_attribute("data-camera") == camera
    assert user.map.get_attribute("data-shows").split(",")[0] == before.split(",")[0]  # the truth
    table = user.page.locator(".vg-table[aria-busy=false] tr:has(td)")
    first = ["Veilgrid", "Paper ⚠", "UG", "AG", "Quad-opt", "Unbalanced Quadtree ⚠"]
    expect(table.locator("td:first-child")).to_have_text(first)
    user.page.get_by_text("More methods").click()
    expect(table).to_have_count(12)
    rows = [row.split("\t") for row in table.all_inner_texts()]
    answers = {
        name: [int(cell.replace(",", "").replace("−", "-")) for cell in rest[:2]] for name, *rest in rows
    }
    assert list(answers)[:9] == [*first, "PrivTree", "HB", "DAWA"]
    assert all(answer - truth == error for answer, error in answers.values())
    assert all(abs(answers[name][1]) < 0.15 * truth for name in ("Veilgrid", "UG", "AG"))

    user.tab("By ε")
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_contain_text("Paper")
    user.tab("Over time")
    expect(user.page.get_by_text("at ε = 10. Bands are 90% intervals.")).to_be_visible()
    expect(user.page.get_by_test_id("stVegaLiteChart").locator(".mark-area path")).to_be_visible()
    user.press("Previous period")
    user.settle()
    expect_figure(user, 0, count_in(drawn, in_period_shown(user, trips)))


def test_the_other_shapes_stay_listed_when_one_is_deleted(app, visit):
    user = visit(app)
    user.settle()
    for number, corner in ((1, 0.3), (2, 0.55)):
        user.draw((corner, corner), (corner + 0.15, corner + 0.15))
        expect(user.field("Name")).to_have_value(f"Rectangle {number}")
    user.press("Delete")
    expect(user.page.get_by_text("Click a shape")).to_be_visible()
    expect(ranked(user)).to_have_text(["Rectangle 1"])


def test_the_public_map_loses_its_detail_as_epsilon_falls(app, visit):
    user = visit(app)

    def detail(share, epsilon):
        user.slide(share)
        expect(
            user.page.get_by_text(f"learnt from earlier periods' releases at ε = {epsilon}.")
        ).to_be_visible()
        user.settle()
        pixels = np.array(Image.open(io.BytesIO(user.page.locator(".vg-pane").last.screenshot())), int)
        height, width, _ = pixels.shape
        middle = pixels[height * 2 // 5 : height * 3 // 5, width // 4 : width * 3 // 4]
        return np.abs(np.diff(middle, axis=1)).mean()

    user.settle()
    assert detail(1, 10) > 3 * detail(0, 0.01)


def test_the_demo_paints_every_view_and_plays_when_started_by_streamlit(visit, folder):
    with serve(command=STREAMLIT, port_flag="--server.port", cwd=folder) as url:
        assert status_of(url, Host="example.test") == 400
        user = visit(url)
        user.settle()
        expect(user.map).to_contain_text("Synthetic city")
        pixels = np.array(Image.open(io.BytesIO(user.page.locator(".vg-pane").first.screenshot())), int)
        assert (pixels[..., 0] - pixels[..., 1] > 50).mean() > 0.05  # the scale's reds and purples
        user.page.mouse.move(*user.at(0.6, 0.4))
        expect(user.page.get_by_role("tooltip").last).to_contain_text("Estimate")
        expect(user.page.get_by_text("at a total ε = 2 a person, as Publish would")).to_be_visible()
        user.choose("Protect", "Protect each row")
        expect(user.page.get_by_text("As a live feed")).to_be_visible()
        user.settle()
        right = user.page.get_by_role("group", name="Right map")
        for view in ("merged", "predicted", "noisy"):
            right.get_by_role("button", name=view).click()
            expect(user.map).to_have_attribute("data-shows", re.compile(f", {view} "))
        user.page.mouse.move(*user.at(0.6, 0.4, pane=1))
        expect(user.page.get_by_role("tooltip").last).to_contain_text("Noisy count")
        expect(user.page.get_by_role("tooltip").last).not_to_contain_text("True")
        for view in ("differ", "error", "hb"):
            right.get_by_label("More views").select_option(view)
            expect(user.map).to_have_attribute("data-shows", re.compile(f", {view} "))
        user.press("3-D")
        expect(user.map).to_have_attribute("data-camera", re.compile('"pitch":50'))
        user.press("3-D")
        period = int(user.page.get_by_label("Period", exact=True).input_value())
        user.press("Play")
        user.page.wait_for_function(f"document.querySelector('.vg-track input').value >= {period + 3}")
