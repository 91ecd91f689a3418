"""The app's speed in Chromium, beside plain `st.pydeck_chart` on the same polygons.

    python benchmarks/browser.py [FILE] [--moves N]

FILE defaults to the Uber pickups in ../shared/data. A response runs from the mouse button's release until
the new picture has been drawn and a frame has passed. Its Python part is the server's whole script run.
"""

import argparse
import json
import os
import re
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
UBER = ROOT.parent / "shared/data/uber_nyc_2014_04_05.parquet"
FOLDER = "VEILGRID_BENCHMARK"  # where this script's servers log their runs and find their polygons
SHARES = (0.25, 0.75, 0.35, 0.85, 0.45, 0.65)

# Reading a pixel back waits for the drawing, which WebGL otherwise only queues.
STOPWATCH = """
const watch = (window.watch = {});
const start = () => Object.assign(watch, { began: performance.now(), sent: false, ms: null });
addEventListener("pointerup", start, true);
const stop = () => requestAnimationFrame(() => (watch.ms ??= performance.now() - watch.began));
window.WebSocket = class extends WebSocket {
  constructor(...given) {
    super(...given);
    this.addEventListener("message", ({ data }) => (watch.sent ||= data.byteLength > 9000));
  }
};
for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced"]) {
  const draw = WebGL2RenderingContext.prototype[name];
  WebGL2RenderingContext.prototype[name] = function (...given) {
    draw.apply(this, given);
    if (!watch.sent || watch.awaiting !== "map") return;
    watch.sent = false;
    queueMicrotask(() => {
      this.readPixels(0, 0, 1, 1, this.RGBA, this.UNSIGNED_BYTE, new Uint8Array(4));
      stop();
    });
  };
}
new MutationObserver(() => {
  const text = document.querySelector(".vg-figure")?.textContent;
  if (text && text !== watch.answer && watch.awaiting === "answer") stop();
  watch.answer = text ?? watch.answer;
}).observe(document, { subtree: true, childList: true, characterData: true });
"""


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
    import pydeck
    import streamlit as st

    maps = st.cache_resource(lambda: json.loads(Path(os.environ[FOLDER], "polygons.json").read_text()))()
    polygons = maps[st.select_slider("ε", maps, "0.5", width=330)]
    lon, lat = polygons[len(polygons) // 2]["polygon"][0]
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


def write_polygons(rows, bounds, folder):
    """The regions of the noisy counts that Explore opens on, at each ε. Returns their median number."""
    from veilgrid.catalog import create_method
    from veilgrid.core.preview.dataset import Dataset, suggest_periods
    from veilgrid.core.preview.panels import panel
    from veilgrid.core.preview.simulation import Simulation, Trial
    from veilgrid.core.reading import open_source
    from veilgrid.core.space.grid import Grid
    from veilgrid.ui.epsilon import EPSILONS

    source = open_source(rows, guess=True)
    found = source.inspect()
    periods = suggest_periods(found.start, found.end, "1h", "UTC")[:480]
    dataset = Dataset.read(source, Grid(*(bounds or found.bounds)), periods)
    simulation = Simulation(dataset, create_method, 0.5)
    simulation.learning["veilgrid"].wait()
    maps = {}
    for epsilon in EPSILONS:
        view = panel(simulation, "noisy", Trial("veilgrid", dataset.showcase, epsilon)).view
        corners = dataset.grid.to_rectangles(view.boxes).round(5).tolist()
        maps[f"{epsilon:g}"] = [
            {"polygon": [[w, s], [e, s], [e, n], [w, n]], "colour": [2 * shade, 60, 120, 200]}
            for (w, s, e, n), shade in zip(corners, view.shade.tolist(), strict=True)
        ]
    Path(folder, "polygons.json").write_text(json.dumps(maps))
    return len(maps["0.5"])


def respond(visitor, act, moves, awaiting, folder):
    """The median milliseconds in all and in Python. Moves come a moment apart, as a user's would."""
    log, totals, python = Path(folder, "runs"), [], []
    for move in range(moves):
        visitor.page.wait_for_timeout(400)
        earlier = len(log.read_text().split())
        visitor.page.evaluate("awaiting => Object.assign(watch, { awaiting, ms: null })", awaiting)
        act(move)
        totals.append(visitor.page.wait_for_function("watch.ms", polling=100).json_value())
        visitor.idle()
        python.append(max(map(float, log.read_text().split()[earlier:])))
    return f"{statistics.median(totals):.0f} ms | {statistics.median(python):.0f} ms"


def slide(visitor, move):
    visitor.slide(SHARES[move % len(SHARES)] + move // len(SHARES) % 2 / 18)


def measure_explore(visitor, name, moves, folder):
    def rectangle(move):
        visitor.press("Draw a rectangle")
        visitor.drag(visitor.at(0.3 + move / 200, 0.35), visitor.at(0.5 + move % 7 / 40, 0.6))

    def report(action, act, awaiting="map"):
        print(f"| {name} | {action} | {respond(visitor, act, moves, awaiting, folder)} |", flush=True)

    expect(visitor.page.get_by_text("no forecast yet")).to_be_hidden()
    report("Finished rectangle", rectangle, "answer")
    report("ε slider", partial(slide, visitor))
    report("Period step", lambda _: visitor.press("Previous period"))
    visitor.page.get_by_label("Right map").select_option("noisy")
    visitor.settle()
    report("ε slider, on the noisy counts' polygons", partial(slide, visitor))


def main():
    from veilgrid.core.demo import DEMO_BOUNDS, demo_city
    from veilgrid.ui.session import APP_DEMO_DAYS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=UBER)
    parser.add_argument("--moves", type=int, default=9)
    file, moves = vars(parser.parse_args()).values()
    server = [sys.executable, __file__, "--serve"]
    quiet = ["--server.address=127.0.0.1", "--server.headless=true", "--browser.gatherUsageStats=false"]
    print("| Data | Action | Median response | Of it in Python |\n|---|---|---|---|")
    with TemporaryDirectory() as folder, chromium() as browser:
        os.environ[FOLDER] = folder
        cases = [("demo", demo_city(days=APP_DEMO_DAYS), DEMO_BOUNDS), (file.name, file, None)]
        for name, rows, bounds in cases[: 1 + file.exists()]:
            began = time.perf_counter()
            with serve(command=[*server, "app", "--no-browser"]) as url:
                visitor = Visitor(browser, url, script=STOPWATCH)
                visitor.settle()
                if rows is file:
                    visitor.go("Data")
                    visitor.tab("Path")
                    began = time.perf_counter()
                    visitor.fill("Path", file.resolve())
                    expect(visitor.page.get_by_text("Columns", exact=True)).to_be_visible()
                    visitor.press("Explore these rows")
                    expect(visitor.map).to_have_attribute("data-shows", re.compile("estimate"))
                start = "opening the file" if rows is file else "launch"
                print(
                    f"| {name} | First map, from {start} | {time.perf_counter() - began:.1f} s | |",
                    flush=True,
                )
                measure_explore(visitor, name, moves, folder)
                visitor.close()
            polygons = write_polygons(rows, bounds, folder)
            with serve(command=[*server, "run", __file__, *quiet], port_flag="--server.port") as url:
                peer = Visitor(browser, url, script=STOPWATCH)
                expect(peer.page.locator("canvas").first).to_be_visible()
                peer.idle()
                timing = respond(peer, partial(slide, peer), min(moves, 6), "map", folder)
                print(
                    f"| {name} | `st.pydeck_chart` on those polygons ({polygons:,} at ε 0.5) | {timing} |",
                    flush=True,
                )
                peer.close()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        timed_server(sys.argv[2:])
    elif FOLDER in os.environ:
        peer_page()
    else:
        sys.path.append(str(ROOT / "tests"))
        from browsing import Visitor, chromium, expect, serve

        main()
