"""Starts the app and drives it in Chromium, for the browser tests and the browser benchmark."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000
TOKEN = "for-tests"
VEILGRID = [str(Path(sys.executable).with_name("veilgrid")), "app", "--no-browser"]
_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-unsafe-swiftshader",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_AT_REST = """() => document.getAnimations().every(
  (one) => one.playState !== "running" || one.effect.getTiming().iterations === Infinity)"""
_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
expect.set_options(timeout=PATIENCE_MS)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serve(*arguments, command=VEILGRID, port_flag="--port", tiles="none", cwd=None):
    """Yields the address of a new server, which asks for street tiles from `tiles` alone."""
    port = free_port()
    server = subprocess.Popen(
        [*command, *map(str, arguments), f"{port_flag}={port}"],
        env=os.environ | {"VEILGRID_TILES": tiles, "VEILGRID_TOKEN": TOKEN},
        cwd=cwd,
        stdout=subprocess.DEVNULL,
    )
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not _listening(port):
            assert server.poll() is None and time.monotonic() < deadline, "The server did not start."
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        try:
            server.wait(10)
        finally:
            server.kill()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium():
    """Chromium from PATH, or else the one that `playwright install chromium` fetched."""
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        yield playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)


class Visitor:
    """One browser session at 1280x720. It notes every request and every error in the page's scripts."""

    def __init__(self, browser, url, scheme="light", script="", token=TOKEN):
        self.page = browser.new_context(
            viewport={"width": 1280, "height": 720}, color_scheme=scheme
        ).new_page()
        self.page.set_default_timeout(PATIENCE_MS)
        self.requests, self.errors = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.map = self.page.locator(".vg-map")
        self.page.add_init_script(script)
        self.page.goto(f"{url}?token={token}" if token else url)

    def close(self):
        self.page.context.close()

    def settle(self):
        """Waits until the map shows the server's answer to everything done on it."""
        expect(self.map).to_have_attribute("data-settled", "true")
        self.idle()

    def idle(self):
        expect(self.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")

    def go(self, title):
        self.page.get_by_test_id("stTopNavLink").filter(has_text=title).click()
        expect(self.page).to_have_title(f"{title} · Veilgrid")
        self.idle()

    def press(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def tab(self, name):
        self.page.get_by_test_id("stButtonGroup").get_by_text(name, exact=True).click()

    def field(self, label):
        """Streamlit keeps a replaced field in the page, hidden, until the run ends."""
        return self.page.get_by_label(label, exact=True).filter(visible=True)

    def fill(self, label, text):
        field = self.field(label)
        field.fill(str(text))
        field.press("Enter")

    def choose(self, label, option, typed=False):
        box = self.page.get_by_role("combobox", name=label, exact=True)
        self.open_list(box)
        if typed:
            box.fill(option)
        self.page.get_by_role("option", name=option, exact=not typed).first.click()

    def open_list(self, box):
        """A list closes if the page scrolls or reruns under it, so the box must have come to rest first."""
        box.hover()
        self.idle()
        self.page.wait_for_function(_AT_REST)
        box.hover()
        self.page.evaluate(_TWO_FRAMES)  # a scroll is announced a frame late
        box.click()

    def at(self, across, down, pane=0):
        """A pixel of a map, by shares of its width and height."""
        box = self.page.locator(".vg-pane").nth(pane).bounding_box()
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    def draw(self, start, end, pane=0):
        self.press("Draw a rectangle")
        self.drag(self.at(*start, pane), self.at(*end, pane))
        self.settle()

    def slide(self, share):
        """Drags the ε slider's thumb to a share of its track."""
        slider = self.page.get_by_test_id("stSlider")
        track, thumb = slider.bounding_box(), slider.get_by_test_id("stSliderThumbValue").bounding_box()
        y = thumb["y"] + thumb["height"] + 6
        self.drag((thumb["x"] + thumb["width"] / 2, y), (track["x"] + share * track["width"], y))

    def download(self, name):
        with self.page.expect_download() as download:
            self.press(name)
        return Path(download.value.path())
