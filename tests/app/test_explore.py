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
    expect(user.page.get_by_role("button", name="Replay at ε = 10")).to_be_visible()
    expect(user.map).not_to_have_attribute("data-shows", before)
    assert user.map.get_attribute("data-camera") == camera
    assert user.map.get_attribute("data-shows").split(",")[0] == before.split(",")[0]  # the truth
    expect(user.page.locator(".vg-table[aria-busy=false]")).to_be_visible()
    rows = [row.split("\t") for row in user.page.locator(".vg-table tr:has(td)").all_inner_texts()]
    answers = {
        name: [int(cell.replace(",", "").replace("−", "-")) for cell in rest[:2]] for name, *rest in rows
    }
    assert {"Veilgrid", "UG", "AG", "Quad-opt", "Unbalanced Quadtree ⚠", "PrivTree", "HB", "DAWA"} <= set(
        answers
    )
    assert all(answer - truth == error for answer, error in answers.values())
    assert all(abs(answers[name][1]) < 0.15 * truth for name in ("Veilgrid", "UG", "AG"))

    user.press("Replay at ε = 10")
    expect(user.page.get_by_text("earlier periods' releases simulated at ε = 10.")).to_be_visible()
    user.press("Previous period")
    user.settle()
    expect_figure(user, 0, count_in(drawn, in_period_shown(user, trips)))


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
        right = user.page.get_by_label("Right map")
        for view in ("merged", "predicted", "differ", "noisy", "error", "hb"):
            right.select_option(view)
            expect(user.map).to_have_attribute("data-shows", re.compile(f", {view} "))
        user.press("3-D")
        expect(user.map).to_have_attribute("data-camera", re.compile('"pitch":50'))
        user.press("3-D")
        period = int(user.page.get_by_label("Period", exact=True).input_value())
        user.press("Play")
        user.page.wait_for_function(f"document.querySelector('.vg-track input').value >= {period + 3}")
