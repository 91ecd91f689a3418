"""A mouse and a finger on the map, and readings of where the map is, for the tests of gestures."""

import json
import math

import numpy as np
from browsing import expect

_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Mouse:
    def __init__(self, visitor):
        self.page = visitor.page

    def tap(self, at):
        self.page.mouse.click(*at)

    def drag(self, start, end, button="left", before_lifting=lambda: None):
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        for at in _path(start, end):
            self.page.mouse.move(*at)
        before_lifting()
        self.page.mouse.up(button=button)

    def zoom_in(self, at):
        map_ = self.page.locator(".vg-map")
        before = map_.get_attribute("data-camera")
        self.page.mouse.move(*at)
        self.page.mouse.wheel(0, -300)
        expect(map_).not_to_have_attribute("data-camera", before)  # `wheel` does not wait for its effect

    def turn(self, at):
        self.drag(at, np.add(at, (80, 0)), "right")


class Finger:
    """Chromium's own touch input, which goes through `touch-action` and scrolling as a phone's does."""

    def __init__(self, visitor):
        self.browser = visitor.page.context.new_cdp_session(visitor.page)
        self.browser.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})

    def tap(self, at):
        self._touch([at])

    def drag(self, start, end):
        self._touch([start, *_path(start, end)])

    def zoom_in(self, at):
        self._two_fingers(at, [(reach, 0) for reach in (20, 22, 24, 32, 44, 60)])

    def turn(self, at):
        self._two_fingers(at, [(50 * math.cos(turn), 50 * math.sin(turn)) for turn in np.linspace(0, 0.8, 7)])

    def _two_fingers(self, middle, offsets):
        self._touch(np.add(middle, offsets), np.subtract(middle, offsets))

    def _touch(self, *paths):
        for step, places in enumerate(zip(*paths, strict=True)):
            fingers = [{"id": id_, "x": float(x), "y": float(y)} for id_, (x, y) in enumerate(places)]
            kind = "touchMove" if step else "touchStart"
            self.browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        self.browser.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def _path(start, end):
    """As a hand's does, it starts slowly: a pan takes hold where its first movement ends."""
    start, way = np.array(start), np.subtract(end, start)
    return [tuple(map(float, start + share * way)) for share in (4 / np.hypot(*way), 0.5, 1)]


def camera(visitor):
    """Once the map has drawn all that it has been given."""
    expect(visitor.map).to_have_attribute("data-settled", "true")
    visitor.page.evaluate(_TWO_FRAMES)
    return json.loads(visitor.map.get_attribute("data-camera"))


def shape_names(visitor):
    return visitor.page.locator(".vg-pane").first.locator(".vg-overlay text")


def selected_name(visitor):
    return visitor.page.locator(".vg-pane").first.locator(".vg-chosen text")


def selected_box(visitor):
    """The left, top, right and bottom pixels of the selected shape on the first map, once it has settled."""
    visitor.settle()
    edges = """(pane) => {
        const { x, y, width, height } = pane.querySelector(".vg-chosen [data-shape]").getBBox();
        const { left, top } = pane.getBoundingClientRect();
        return [left + x, top + y, left + x + width, top + y + height];
    }"""
    return np.array(visitor.page.locator(".vg-pane").first.evaluate(edges))
