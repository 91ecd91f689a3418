"""The app's speed in Chromium and the size of a redraw, beside plain `st.pydeck_chart` on the same polygons.

    python benchmarks/browser.py [FILE] [--moves N] [--store STORE] [--only PART...]

FILE defaults to the Uber pickups in ../shared/data, and STORE adds the viewer. A response runs from the
hand's last act until the new picture has been drawn and a frame has passed. Its Python part is the first
script run. Each move starts from a final map, so that one refined in the background is never taken for the
response. Bytes are all that the server sends for a move: the maps, the panel beside them, and parts fetched.
"""

import argparse
import json
import os
import statistics
import sys
import time
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
UBER = ROOT.parent / "shared/data/uber_nyc_2014_04_05.parquet"
FOLDER = "VEILGRID_BENCHMARK"  # where this script's servers log their runs and find their polygons
# Along a slider. Each is far from the one before, and none comes again soon enough to be cached.
SHARES = [share + shift for shift in (0, 1 / 18) for share in (0.85, 0.45, 0.95, 0.35, 0.65, 0.25)]
TOTAL_SHARES = [0.67, 0.89, 0.61]  # each takes a whole run to become final
LEARNING_MS = 600_000
SERVER = [sys.executable, __file__, "--serve"]

# Reading a pixel back waits for the drawing, which WebGL otherwise only queues.
STOPWATCH = """
const watch = (window.watch = {});
for (const type of ["pointerup", "pointermove"]) {
  addEventListener(type, () => type === watch.from && (watch.began = performance.now()), true);
}
window.WebSocket = class extends WebSocket {
  constructor(...given) {
    super(...given);
    this.addEventListener("message", ({ data }) => (watch.bytes += data.byteLength));
  }
};
new PerformanceObserver((list) => list.getEntries().forEach((one) => (watch.bytes += one.transferSize)))
  .observe({ type: "resource" });
const stop = (awaited) => {
  if (watch.awaiting !== awaited || !watch.began) return;
  watch.awaiting = null;
  queueMicrotask(() => {
    const { gl } = watch;
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
    requestAnimationFrame(() => (watch.ms = performance.now() - watch.began));
  });
};
for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced"]) {
  const draw = WebGL2RenderingContext.prototype[name];
  WebGL2RenderingContext.prototype[name] = function (...given) {
    draw.apply(this, given);
    watch.gl = this;
    stop("drawing");
  };
}
const seen = {};
let scenes = 1;
new MutationObserver(() => {
  const node = document.querySelector(".vg-map");
  const ready = node?.dataset.settled === "true" && !node.textContent.includes("Pending");
  const answer = ready && document.querySelector(".vg-figure")?.textContent;
  if (!ready) scenes++;
  const parts = { map: ready && node.dataset.shows, answer, scene: ready && scenes };
  for (const [part, text] of Object.entries(parts)) {
    if (text && text !== seen[part]) stop(part);
    seen[part] = text || seen[part];
  }
}).observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
"""

REGIONS = """async () => {
  const { maps } = await import("./assets/map.js");
  const { regions } = maps.panes[1];
  const { west, east, side, latitudes } = maps.scene.grid;
  return Array.from(regions.columns.shade, (shade, row) => {
    const [x0, y0, x1, y1] = regions.box(row);
    const place = ([x, y]) => [west + (x / side) * (east - west), latitudes[y]].map((at) => +at.toFixed(5));
    const polygon = [[x0, y0], [x1, y0], [x1, y1], [x0, y1]].map(place);
    return { polygon, colour: [2 * shade, 60, 120, 200] };
  });
}"""


def timed_server(arguments):
    """Runs `veilgrid` or `streamlit`, logging the time of each whole-page run."""
    from streamlit.runtime.scriptrunner.script_runner import ScriptRunner

    run = ScriptRunner._run_script

    def timed(self, rerun):
        began = time.perf_counter()
        run(self, rerun)
        if not rerun.fragment_id_queue:
            with Path(os.environ[FOLDER], "runs").open("a") as log:
                print(1000 * (time.perf_counter() - began), file=log)

    ScriptRunner._run_script = timed
    if arguments[0] == "app":
        from veilgrid.cli import main
    else:
        from streamlit.web.cli import main
    main(arguments)


def peer_page():
    """One map, whose polygons and colours are already worked out."""
    import numpy as np
    import pydeck
    import streamlit as st

    maps = st.cache_resource(lambda: json.loads(Path(os.environ[FOLDER], "polygons.json").read_text()))()
    polygons = maps[st.select_slider("ε", maps, width=330)]
    lon, lat = np.mean([region["polygon"][0] for region in next(iter(maps.values()))[::50]], axis=0).tolist()
    layer = pydeck.Layer(
        "PolygonLayer",
        polygons,
        id="regions",
        get_polygon="polygon",
        get_fill_color="colour",
        line_width_min_pixels=1,
    )
    no_tiles = 'data:application/json,{"version":8,"sources":{},"layers":[]}'
    st.pydeck_chart(
        pydeck.Deck([layer], map_style=no_tiles, initial_view_state=pydeck.ViewState(lon, lat, zoom=10)),
        height=450,
        width=440,
    )


def respond(visitor, act, moves, awaiting, rest, since="pointerup"):
    """The median milliseconds in all and in Python, and the most bytes. Moves come a moment apart."""
    log, totals, python, sizes = Path(os.environ[FOLDER], "runs"), [], [], []
    for move in range(moves):
        rest()
        visitor.page.wait_for_timeout(400)
        earlier = len(log.read_text().split())
        fresh = {"awaiting": awaiting, "from": since, "began": None, "ms": None, "bytes": 0}
        visitor.page.evaluate("fresh => Object.assign(watch, fresh)", fresh)
        act(move)
        totals.append(visitor.page.wait_for_function("watch.ms", polling=100).json_value())
        visitor.idle()
        sizes.append(visitor.page.evaluate("watch.bytes"))
        while not (runs := log.read_text().split()[earlier:]):
            visitor.page.wait_for_timeout(20)
        python.append(float(runs[0]))
    total, in_python = map(statistics.median, (totals, python))
    return f"{total:.0f} ms | {in_python:.0f} ms | {max(sizes) / 1000:,.0f} kB"


class Bench:
    """One browser on one server, whose responses are printed as rows of a table."""

    def __init__(self, visitor, name, moves):
        self.visitor, self.page, self.name, self.moves = visitor, visitor.page, name, moves

    def rest(self):
        self.visitor.settle()
        unfinished = self.page.get_by_text("Until then").or_(self.page.get_by_text("Pending:"))
        expect(unfinished).to_have_count(0, timeout=LEARNING_MS)
        self.visitor.settle()

    def report(self, action, act, awaiting="map", moves=None, rest=None, **options):
        figures = respond(self.visitor, act, moves or self.moves, awaiting, rest or self.rest, **options)
        print(f"| {self.name} | {action} | {figures} |", flush=True)

    def say_time(self, what, seconds):
        print(f"| {self.name} | {what} | {seconds:.1f} s | | |", flush=True)

    def rectangle(self):
        def draw(move):
            self.visitor.press("Draw a rectangle")
            self.visitor.drag(
                self.visitor.at(0.3 + move / 200, 0.35), self.visitor.at(0.5 + move % 7 / 40, 0.6)
            )

        self.report("Finished rectangle", draw, "answer")

    def step(self):
        self.report("Period step", lambda _: self.visitor.press("Previous period"))

    def slider(self, action, first=0, **options):
        self.report(action, lambda move: self.visitor.slide(SHARES[(first + move) % len(SHARES)]), **options)

    def total_slider(self):
        """A larger total shows the smaller one's run until its own is made, so this awaits any new scene."""
        self.report("Total ε slider", lambda move: self.visitor.slide(TOTAL_SHARES[move]), "scene", moves=3)
        began = time.perf_counter()
        self.rest()
        self.say_time("From there to the final map", time.perf_counter() - began)

    def brush(self):
        """Drags the range's end in one jump, from a third of the span to nearly all of it."""

        def drag(move):
            track = self.page.locator(".vg-track").bounding_box()
            self.page.get_by_role("slider", name="End of the range").hover()
            self.page.mouse.down()
            self.page.mouse.move(track["x"] + SHARES[move % len(SHARES)] * track["width"], track["y"] + 9)
            self.page.mouse.up()

        began = time.perf_counter()
        self.visitor.press("Sum a range")
        self.rest()
        self.say_time("First sum, of the whole span", time.perf_counter() - began)
        self.report("Brush", drag, since="pointermove")
        self.visitor.press("Clear the range")

    def polygons(self):
        """Times the slider on the noisy counts, and keeps the regions of each final map for the peer."""
        kept = {}

        def keep():
            self.rest()
            kept[self.page.get_by_test_id("stSliderThumbValue").inner_text()] = self.page.evaluate(REGIONS)

        self.page.get_by_role("group", name="Right map").get_by_role("button", name="Noisy counts").click()
        self.slider("ε slider, on the noisy counts' polygons", len(SHARES) // 2, rest=keep)
        keep()
        Path(os.environ[FOLDER], "polygons.json").write_text(json.dumps(kept))
        return kept


@contextmanager
def bench_on(browser, name, moves, *arguments):
    began = time.perf_counter()
    with serve(*arguments, command=[*SERVER, "app", "--no-browser"]) as url:
        bench = Bench(Visitor(browser, url, script=STOPWATCH), name, moves)
        bench.visitor.settle()
        bench.say_time("First map, from launch", time.perf_counter() - began)
        bench.rest()
        bench.say_time("Final map, from launch", time.perf_counter() - began)
        yield bench
        bench.visitor.close()


def measure_peer(browser, name, polygons):
    """It steps through the same maps in the same order."""
    quiet = [
        "--server.address=127.0.0.1",
        "--server.headless=true",
        "--browser.gatherUsageStats=false",
        "--logger.level=error",
    ]
    with serve(command=[*SERVER, "run", __file__, *quiet], port_flag="--server.port") as url:
        peer, moves = Visitor(browser, url, script=STOPWATCH), len(polygons) - 1
        expect(peer.page.locator("canvas").first).to_be_visible()
        figures = respond(peer, lambda move: peer.slide((move + 1) / moves), moves, "drawing", peer.idle)
        middling = statistics.median(map(len, polygons.values()))
        print(f"| {name} | `st.pydeck_chart` on those polygons ({middling:,.0f}) | {figures} |", flush=True)
        peer.close()


def fine_project(file):
    """The file's first 30 days, on the finest grid."""
    import veilgrid
    from veilgrid.ui.choice import Choice
    from veilgrid.ui.project import Project

    start = veilgrid.inspect(file).start.tz_localize(None).normalize().to_pydatetime()
    choice = Choice((str(file),), side=1024, period="1d", start=start, end=start + timedelta(30))
    path = Path(os.environ[FOLDER], "fine.vgproject")
    path.write_text(Project(choice).to_json())
    return path


def main():
    parts = ("demo", "file", "fine", "viewer")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=UBER)
    parser.add_argument("--moves", type=int, default=5)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    file, moves, store, only = vars(parser.parse_args()).values()
    print("| Data | Action | Median response | Of it in Python | Most sent |\n|---|---|---|---|---|")
    with TemporaryDirectory() as os.environ[FOLDER], chromium() as browser:
        if "demo" in only:
            with bench_on(browser, "demo", moves) as bench:
                bench.rectangle()
                bench.step()
                bench.brush()
                bench.total_slider()
        if "file" in only and file.exists():
            with bench_on(browser, file.name, moves, file) as bench:
                bench.rectangle()
                bench.step()
                bench.brush()
                bench.slider("ε slider")
                polygons = bench.polygons()
            measure_peer(browser, file.name, polygons)
        if "fine" in only and file.exists():
            with bench_on(browser, f"{file.name}, 30 days at grid 1,024", 3, fine_project(file)) as bench:
                bench.step()
                bench.brush()
        if "viewer" in only and store:
            with bench_on(browser, store.name, moves, store) as bench:
                bench.rectangle()
                bench.step()
                bench.brush()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        timed_server(sys.argv[2:])
    elif FOLDER in os.environ:
        peer_page()
    else:
        sys.path.append(str(ROOT / "tests"))
        from browsing import Visitor, chromium, expect, serve

        main()
