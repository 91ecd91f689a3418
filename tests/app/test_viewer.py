"""The viewer, as a user meets it in Chromium."""

import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from urllib.request import urlopen

import pandas as pd
import pytest
from browsing import PATIENCE_MS, Visitor, expect, free_port, serve
from gestures import Finger, camera
from page_support import ROOT, drawn_shapes, expect_figure, figures, status_of
from store_support import append, publish, rows_at

import veilgrid

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary}
    server {{ listen 127.0.0.1:{port}; {location} }}
}}
"""


@pytest.fixture(scope="module")
def store(folder):
    path, people = folder / "public.veilgrid", {"unit": "person", "person": "user", "max_per_period": 2}
    publish(path, start="2024-03-04T06:00", end="2024-03-04T10:00", **people)
    return path


@pytest.fixture(scope="module")
def viewer(store):
    with serve(store) as url:
        yield url


def expect_answer(user, store, **options):
    """For the one shape on the map, in the period shown."""
    period = pd.Timestamp(user.page.locator(".vg-when").inner_text())
    answer = veilgrid.query(store, drawn_shapes(user).total_bounds, period=period, **options).iloc[0]
    expect_figure(user, 0, round(answer.estimate))
    expect(user.page.locator(".vg-figure")).to_contain_text(f"{answer.low:,.0f} to {answer.high:,.0f}")
    return answer


def test_the_viewer_has_no_other_page_and_takes_no_upload(visit, store, tmp_path):
    path = shutil.copy(store, tmp_path / "copy.veilgrid")
    with serve(path) as url:
        user = visit(f"{url}/data")  # the first request of a cold server
        user.settle()
        user.page.keyboard.press("Escape")  # Streamlit's notice that there is no such page
        expect(user.page.get_by_role("dialog")).to_be_hidden()
        expect(user.page.get_by_role("navigation")).to_have_count(0)
        user.press("Shapes")
        expect(user.page.get_by_text("Add this rectangle")).to_be_visible()
        expect(user.page.locator("input[type=file]")).to_have_count(0)
        assert status_of(url, "PUT", "/_stcore/upload_file/a/b") == 405
        path.unlink()
        user.page.reload()
        expect(user.page.get_by_role("alert")).to_have_text("The releases cannot be read just now.")


def test_answers_and_downloads_follow_the_view_and_say_what_they_count(visit, viewer, store):
    user = visit(viewer)
    user.settle()
    user.draw((0.4, 0.3), (0.6, 0.6))
    for view, basis in ("Noisy counts", "measurements alone"), ("Estimate", "model-assisted"):
        user.press(view)
        user.settle()
        answer = expect_answer(user, store, measurements_only=view == "Noisy counts")
        for fact in ("at most 2 rows of each person", "ε = 1 a period, for each person", "2024-03-04 0"):
            expect(user.page.locator(".vg-facts")).to_contain_text(fact)
        (saved,) = pd.read_csv(user.download("Answers")).itertuples()
        assert (saved.estimate, saved.basis, saved.unit) == (answer.estimate, basis, "person")
        user.tab("Download")
        regions = pd.read_csv(user.download("Regions as CSV"))
        assert set(regions.basis) == {basis} and set(pd.to_datetime(regions.period)) == {
            pd.Timestamp(saved.period)
        }
        user.tab("Ask")
        user.idle()


def test_a_gap_that_is_filled_and_a_period_released_again_are_picked_up(visit, tmp_path):
    path = tmp_path / "gap.veilgrid"
    publish(path, start="2024-03-04T06:00", end="2024-03-04T08:00")
    append(path, "2024-03-04T12:00", start="2024-03-04T10:00")

    def expect_total(epsilon):
        user.tab("Privacy")
        expect(user.page.locator(".vg-facts dt:text-is('In all') + dd")).to_contain_text(f"ε = {epsilon} ")
        user.tab("Ask")
        expect(user.page.locator(".vg-figure")).to_be_visible()
        user.settle()

    with serve(path) as url:
        user = visit(url)
        user.settle()
        slider, when = user.page.get_by_role("slider", name="Period"), user.page.locator(".vg-when")
        slider.fill("2")
        user.draw((0.4, 0.3), (0.6, 0.6))
        lines = user.page.locator(".mark-line path")
        expect(lines).to_have_count(2)
        expect_total(4)

        append(path, "2024-03-04T10:00", start="2024-03-04T08:00")
        expect_total(6)
        expect(lines).to_have_count(1)
        expect(slider).to_have_attribute("max", "5")
        expect(when).to_contain_text("10:00")

        before = expect_answer(user, path)
        append(
            path,
            "2024-03-04T11:00",
            rows_at(["2024-03-04 10:30"] * 5000),
            start="2024-03-04T10:00",
            again=True,
        )
        expect_total(7)
        assert expect_answer(user, path).estimate > before.estimate + 1000
        expect(user.page.locator(".vg-facts")).to_contain_text("released 2 times, for ε = 2 in all")


@pytest.mark.parametrize(("width", "height", "in_sight"), [(390, 740, True), (740, 360, False)])
def test_on_a_phone_the_answer_is_in_sight_or_one_tap_away(visit, viewer, width, height, in_sight):
    user = visit(viewer)
    user.page.set_viewport_size({"width": width, "height": height})
    finger, answer = Finger(user), user.page.locator(".vg-figure")
    camera(user)
    user.press("Draw a rectangle")
    finger.drag(user.at(0.4, 0.4), user.at(0.6, 0.6))
    expect(answer).to_be_attached()
    if not in_sight:
        cue = user.page.get_by_role("button", name="See the answer")
        expect(cue).to_be_in_viewport(ratio=1)
        cue.click()
    expect(answer).to_be_in_viewport(ratio=1)


def test_what_a_visitor_held_is_freed_when_they_leave(browser, viewer):
    def visits():
        with urlopen(f"{viewer}/_stcore/metrics?families=cache_memory_bytes") as metrics:
            return metrics.read().decode().count("releases._visit")

    user = Visitor(browser, viewer)
    user.settle()
    user.draw((0.4, 0.3), (0.6, 0.6))
    assert visits() == 1
    user.close()
    wait_until(lambda: not visits())


@contextmanager
def nginx(folder, viewer, path):
    """Yields the viewer's address behind a proxy that is set up as docs/map.md says."""
    documented = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/map.md").read_text("utf-8"), re.S)[1]
    location = documented.replace("/maps/", path).replace("http://127.0.0.1:8080", viewer)
    temporary = "".join(
        f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(port=port, location=location, temporary=temporary))
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "This test needs nginx."
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            wait_until((folder / "nginx.pid").exists)  # written once it listens
            yield f"http://127.0.0.1:{port}{path}"
        finally:
            proxy.terminate()


@pytest.mark.parametrize("path", ["/", "/open/data/"])
def test_the_viewer_works_behind_a_reverse_proxy(visit, viewer, store, tmp_path, path):
    with nginx(tmp_path, viewer, path) as url:
        user = visit(url, token=None)
        user.settle()
        assert user.map.evaluate("map => getComputedStyle(map).display") == "flex"
        user.draw((0.4, 0.3), (0.6, 0.6))
        expect_answer(user, store)
        answer = figures(user)
        expect(user.page).to_have_url(re.compile(re.escape(url) + r"\?.*shape="))
        user.press("Delete")
        expect(user.page).to_have_url(url)
        for come_back in user.page.go_back, user.page.reload:
            come_back()
            expect_figure(user, 0, answer[0])
        expect_figure(visit(user.page.url, token=None), 0, answer[0])
        user.tab("Download")
        assert len(pd.read_csv(user.download("CSV"))) > 1
        assert all(asked.startswith(url) for asked in user.requests if asked.startswith("http"))

        handshake = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        handshake |= {
            "Sec-WebSocket-Key": "A" * 22 + "==",
            "Host": "maps.test",
            "Origin": "https://maps.test",
        }
        assert status_of(url, path=f"{path}_stcore/stream", **handshake) == 101


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
