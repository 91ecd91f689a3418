"""The app's speed in Chromium, beside plain `st.pydeck_chart` on the same polygons.

    python benchmarks/browser.py [FILE] [--moves N]

FILE defaults to the Uber pickups in ../shared/data. A response runs from the mouse button's release until
the new picture has been drawn and a frame has passed. Its Python part is the server's whole script run.
Each move starts from a final map, so that one refined in the background is never taken for the response.
"""

import argparse
import json
import os
import re
import statistics
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
UBER = ROOT.parent / "shared/data/uber_nyc_2014_04_05.parquet"
FOLDER = "VEILGRID_BENCHMARK"  # where this script's servers log their runs and find their polygons
# Along the slider. Each is far from the one before, and none comes again soon enough to be cached.
SHARES = [share + shift for shift in (0, 1 / 18) for share in (0.25, 0.75, 0.35, 0.85, 0.45, 0.95)]
LEARNING_MS = 600_000

# Reading a pixel back waits for the drawing, which WebGL otherwise only queues.
STOPWATCH = """
const watch = (window.watch = {});
addEventListener("pointerup", () => Object.assign(watch, { began: performance.now(), ms: null }), true);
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
new MutationObserver(() => {
  const map = document.querySelector(".vg-map")?.dataset.shows;
  const answer = document.querySelector(".vg-figure")?.textContent;
  for (const [part, text] of Object.entries({ map, answer })) {
    if (text && text !== seen[part]) stop(part);
    seen[part] = text ?? seen[part];
  }
}).observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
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
    polygons = maps["polygons"][st.select_slider("ε", maps["polygons"], maps["opening"], width=330)]
    lon, lat = maps["middle"]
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


def write_polygons(rows, bounds, first_epsilon, folder):
    """The regions of the noisy counts in the period that Explore opens on, at each ε. Says how many."""
    from veilgrid.api import previews
    from veilgrid.core.preview.panels import panel
    from veilgrid.core.preview.simulation import Trial
    from veilgrid.core.privacy.protection import Protection
    from veilgrid.core.reading import open_source
    from veilgrid.ui.epsilon import EPSILONS

    opening = Protection(epsilon=first_epsilon)
    dataset = previews.read_dataset(open_source(rows, guess=True), "", bounds=bounds)
    simulation, period, grid = previews.simulation(dataset), dataset.opening_period(opening), dataset.grid
    simulation.ladder.follow(period, opening)
    simulation.ladder.task.wait()
    maps = {}
    for epsilon in EPSILONS:
        view = panel(simulation, "noisy", Trial("veilgrid", period, opening.at(epsilon))).view
        corners = grid.to_rectangles(view.boxes).round(5).tolist()
        maps[f"{epsilon:g}"] = [
            {"polygon": [[w, s], [e, s], [e, n], [w, n]], "colour": [2 * shade, 60, 120, 200]}
            for (w, s, e, n), shade in zip(corners, view.shade.tolist(), strict=True)
        ]
    first, middle = f"{opening.epsilon:g}", list(map(float, grid.unproject(grid.side / 2, grid.side / 2)))
    Path(folder, "polygons.json").write_text(
        json.dumps({"polygons": maps, "opening": first, "middle": middle})
    )
    return f"{len(maps[first]):,} at ε {first}"


def respond(visitor, act, moves, awaiting, folder, rest=lambda: None):
    """The median milliseconds in all and in Python. Moves come a moment apart, as a user's would."""
    log, totals, python = Path(folder, "runs"), [], []
    for move in range(moves):
        rest()
        visitor.page.wait_for_timeout(400)
        earlier = len(log.read_text().split())
        visitor.page.evaluate(
            "awaiting => Object.assign(watch, { awaiting, began: null, ms: null })", awaiting
        )
        act(move)
        totals.append(visitor.page.wait_for_function("watch.ms", polling=100).json_value())
        while not (runs := log.read_text().split()[earlier:]):
            visitor.page.wait_for_timeout(20)
        python.append(float(runs[0]))
    return f"{statistics.median(totals):.0f} ms | {statistics.median(python):.0f} ms"


def slider_of(visitor):
    shares = cycle(SHARES)
    return lambda _move: visitor.slide(next(shares))


def wait_for_final_map(visitor):
    visitor.settle()
    expect(visitor.page.locator(".st-key-history")).not_to_contain_text("Learning at", timeout=LEARNING_MS)
    visitor.settle()


def measure_explore(visitor, name, moves, folder):
    def rectangle(move):
        visitor.press("Draw a rectangle")
        visitor.drag(visitor.at(0.3 + move / 200, 0.35), visitor.at(0.5 + move % 7 / 40, 0.6))

    def report(action, act, awaiting="map"):
        timing = respond(visitor, act, moves, awaiting, folder, lambda: wait_for_final_map(visitor))
        print(f"| {name} | {action} | {timing} |", flush=True)

    slide = slider_of(visitor)
    report("Finished rectangle", rectangle, "answer")
    report("ε slider", slide)
    report("Period step", lambda _: visitor.press("Previous period"))
    visitor.page.get_by_role("group", name="Right map").get_by_role("button", name="Noisy counts").click()
    report("ε slider, on the noisy counts' polygons", slide)


def main():
    from veilgrid.core.demo import DEMO_BOUNDS, demo_city
    from veilgrid.ui.session import APP_DEMO_DAYS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=UBER)
    parser.add_argument("--moves", type=int, default=9)
    file, moves = vars(parser.parse_args()).values()
    server = [sys.executable, __file__, "--serve"]
    quiet = [
        "--server.address=127.0.0.1",
        "--server.headless=true",
        "--browser.gatherUsageStats=false",
        "--logger.level=error",
    ]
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
                for which in ("First", "Final"):
                    took = time.perf_counter() - began
                    print(f"| {name} | {which} map, from {start} | {took:.1f} s | |", flush=True)
                    wait_for_final_map(visitor)
                epsilon = float(visitor.page.get_by_test_id("stSliderThumbValue").inner_text())
                measure_explore(visitor, name, moves, folder)
                visitor.close()
            polygons = write_polygons(rows, bounds, epsilon, folder)
            with serve(command=[*server, "run", __file__, *quiet], port_flag="--server.port") as url:
                peer = Visitor(browser, url, script=STOPWATCH)
                expect(peer.page.locator("canvas").first).to_be_visible()
                peer.idle()
                timing = respond(peer, slider_of(peer), min(moves, 6), "drawing", folder)
                print(
                    f"| {name} | `st.pydeck_chart` on those polygons ({polygons}) | {timing} |",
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
