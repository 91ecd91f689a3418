"""The viewer, as a user meets it in Chromium."""

import pandas as pd
from browsing import expect, serve
from page_support import drawn_shapes, expect_figure, status_of

import veilgrid
from veilgrid.core.demo import DEMO_BOUNDS, demo_city


def test_the_viewer_answers_from_releases_and_has_no_other_page(visit, folder):
    path, span = folder / "public.veilgrid", {"start": "2024-03-04T06:00", "end": "2024-03-04T10:00"}
    veilgrid.publish(demo_city(days=1), path, bounds=DEMO_BOUNDS, epsilon=1, unit="row", **span)
    with serve(path) as url:
        user = visit(f"{url}/data")  # the first request of a cold server
        user.settle()
        user.page.keyboard.press("Escape")  # Streamlit's notice that there is no such page
        expect(user.page.get_by_role("dialog")).to_be_hidden()
        expect(user.page.get_by_role("navigation")).to_have_count(0)
        user.draw((0.4, 0.3), (0.6, 0.6))
        period = pd.Timestamp(user.page.locator(".vg-when").inner_text())
        answer = veilgrid.query(path, drawn_shapes(user).total_bounds, period=period).iloc[0]
        expect_figure(user, 0, int(answer.estimate))
        expect(user.page.locator(".vg-figure")).to_contain_text(f"{answer.low:,.0f} to {answer.high:,.0f}")
        user.press("Shapes")
        expect(user.page.get_by_text("Add this rectangle")).to_be_visible()
        expect(user.page.locator("input[type=file]")).to_have_count(0)
        assert status_of(url, "PUT", "/_stcore/upload_file/a/b") == 405
        path.unlink()
        user.page.reload()
        expect(user.page.get_by_role("alert")).to_have_text("The releases cannot be read just now.")
