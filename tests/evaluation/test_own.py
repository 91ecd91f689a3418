"""`veilgrid.compare` with a user's own methods, in worker processes, and in a notebook."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from jupyter_client.manager import start_new_kernel

import veilgrid
from veilgrid.core.demo import DEMO_BOUNDS, demo_city
from veilgrid.core.evaluation import comparison
from veilgrid.core.evaluation.workers import Job, run_jobs

SMALL = {"bounds": DEMO_BOUNDS, "grid": 32, "queries": 50, "scored_periods": 3, "epsilon": 1, "spans": False}
# A script with no main guard, whose two jobs go to workers however many cores there are.
SCRIPT = """
import signal, time, loky
from veilgrid.core.evaluation.workers import Job, run_jobs
loky.cpu_count = lambda: 2
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
def work(_):
    print("working", flush=True)
    time.sleep(600)
print("began", flush=True)
run_jobs([Job(work), Job(work)], 2, lambda *_: None)
"""


@pytest.fixture(scope="module")
def trips():
    return demo_city(days=1, points_per_hour=300)


def method(release, **traits):
    return type("Mine", (veilgrid.Method,), {"release": release} | traits)()


def forecaster(**traits):
    parts = {"forecast": lambda *_: np.ones((8, 8)), "learn": lambda *_: None}
    return type("Flat", (veilgrid.Forecaster,), parts | traits)()


def errors(found, name):
    return found.summary.query("method == @name and metric == 'absolute'").error.to_numpy()


def test_an_own_method_is_marked_as_ours_are(trips):
    exact = method(lambda self, when, counts, scale, rng: counts, private=False)
    flipped = method(lambda self, when, counts, scale, rng: counts[::-1], name="<b>Flipped")
    found = veilgrid.compare(trips, methods=["ug", exact, flipped], **SMALL | {"epsilon": 100})
    assert errors(found, "Mine") == pytest.approx(errors(found, "ug"))
    assert errors(found, "<b>Flipped")[-2] > 3 * errors(found, "ug")[-2]
    assert found.summary.groupby("method").private.all().to_dict() == {
        "ug": True,
        "Mine": False,
        "<b>Flipped": True,
    }
    assert "<b>" not in found._repr_html_()


def test_a_learning_method_sees_each_period_once_at_its_own_scale(trips):
    histories = []

    def release(self, when, counts, scale, rng):
        self.seen = [*getattr(self, "seen", []), (when.hour, scale)]
        histories.append(self.seen)
        return counts

    people = {"epsilon": [1, 4], "person": "user", "max_per_period": 2}
    veilgrid.compare(trips, methods=method(release, learns=True), **SMALL | people)
    assert {seen[0][1] for seen in histories} == {2, 0.5} and max(map(len, histories)) > 18
    assert all(seen == [(hour, seen[0][1]) for hour in range(len(seen))] for seen in histories)


def test_an_own_forecaster_drives_the_methods_and_is_ranked(trips):
    class Last(veilgrid.Forecaster):
        last = None

        def forecast(self, when):
            return self.last

        def learn(self, when, counts):
            self.last = counts

    class Mirrored(Last):
        def learn(self, when, counts):
            self.last = counts[::-1, ::-1]

    options = SMALL | {"methods": ["veilgrid", "forecast", "paper"], "epsilon": 5}
    good = veilgrid.compare(trips, forecaster=Last, forecasters=[Last(), Mirrored(), "last"], **options)
    bad = veilgrid.compare(trips, forecaster=Mirrored(), **options)
    assert errors(good, "forecast")[:4].sum() < errors(bad, "forecast")[:4].sum()
    assert "Veilgrid's model: Last. Paper's model: Last." in good.about
    deviance = good.forecasters.set_index("forecaster").deviance
    assert deviance.index.tolist() == ["Last", "Mirrored", "last"] and deviance.idxmax() == "Mirrored"


@pytest.mark.parametrize("name", ["live", "predicted"])
def test_a_forecaster_reaches_the_method_that_it_is_given_for(trips, name):
    found = veilgrid.compare(trips, methods=name, forecaster={name: forecaster()}, **SMALL)
    assert found.models == {name: "Flat"}
    with pytest.raises(veilgrid.VeilgridError, match="relative or absolute"):
        found.verdict("mae")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"methods": method(lambda *_: np.ones((5, 5)))},
            "Mine.release must return a square array whose side",
        ),
        ({"methods": method(lambda *_: None)}, r"not one of shape \(\)"),
        ({"methods": method(lambda *_: [[np.nan]])}, "returned NaN"),
        ({"methods": method(print, name="UG")}, "Two methods are called 'UG'"),
        ({"methods": [print]}, "neither a name nor a `veilgrid.Method`"),
        ({"forecaster": "oracle"}, "no forecaster 'oracle'"),
        ({"methods": "ag", "forecaster": forecaster()}, "None of these methods would use Flat"),
        ({"methods": "live", "forecaster": {"paper": forecaster()}}, "None of these methods would use Flat"),
        ({"methods": "ag", "forecaster": {"ag": "last"}}, "'ag', which is not a method with a forecaster"),
        ({"forecaster": {"live": "last", "veilgrid": "tree"}}, "'live' and 'veilgrid' share one forecaster"),
        ({"methods": "ag", "forecasters": [forecaster(), forecaster()]}, "Two forecasters are called 'Flat'"),
        ({"methods": "live", "forecaster": forecaster(error=None)}, "Flat.error must be a number"),
        ({"methods": "live", "forecaster": forecaster(error=np.nan)}, "Flat.error must be a number"),
        ({"epsilon": []}, "at least one `epsilon`"),
    ],
)
def test_a_mistake_gets_its_cause(trips, options, message):
    with pytest.raises(veilgrid.VeilgridError, match=message):
        veilgrid.compare(trips, **SMALL | options)


def test_workers_change_no_result(trips, monkeypatch):
    mine = method(lambda self, when, counts, scale, rng: counts + rng.laplace(0, scale, counts.shape))
    options = SMALL | {"methods": ["veilgrid", "live", "ag", mine], "epsilon": [0.5, 2], "spans": True}
    alone = veilgrid.compare(trips, **options)
    monkeypatch.setattr(comparison, "_WORTH_A_WORKER", 0)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    shared = veilgrid.compare(trips, **options)
    pd.testing.assert_frame_equal(shared.summary, alone.summary)
    pd.testing.assert_frame_equal(shared.spans, alone.spans)


def test_stopping_leaves_no_thread_holding_the_rows(monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    before, rows = set(threading.enumerate()), np.zeros(10**6)
    with pytest.raises(KeyboardInterrupt):
        run_jobs([Job(partial(print, rows))] * 6, 2, lambda *_: stop(time.sleep(0.1)))
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_a_script_that_has_no_main_guard(tmp_path, ending):
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], start_new_session=True, **pipes
    ) as script:
        assert [script.stdout.readline() for _ in range(3)] == ["began\n", "working\n", "working\n"]
        assert len(psutil.Process(script.pid).children()) >= 2
        # Ctrl-C reaches the whole group.
        (os.killpg if ending == signal.SIGINT else os.kill)(script.pid, ending)
        _, said = script.communicate(timeout=60)  # the pipes close when the last worker ends
    assert said.count("KeyboardInterrupt") == (ending == signal.SIGINT)


def test_the_documented_examples_display_in_a_notebook():
    page = (Path(__file__).parents[2] / "docs" / "research.md").read_text("utf-8")
    method_cell, forecaster_cell = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    kernel, client = start_new_kernel(startup_timeout=120)

    def shown(cell):
        messages = []
        reply = client.execute_interactive(cell, output_hook=messages.append, timeout=600)
        assert reply["content"]["status"] == "ok", reply["content"]
        assert not [message for message in messages if message["content"].get("name") == "stderr"]
        return {
            kind: data for message in messages for kind, data in message["content"].get("data", {}).items()
        }

    try:
        shown("from veilgrid.core.evaluation import comparison; comparison._WORTH_A_WORKER = 0")
        whole = shown(method_cell)["text/html"]
        assert "data:image/svg+xml" in whole and "<th>Blocks</th>" in whole and "best private method" in whole
        assert "Absolute error by ε" in shown("found.chart('absolute', by='epsilon')")["image/svg+xml"]
        assert "<td>Smoothing</td>" in shown(f"{forecaster_cell}mine.forecasters")["text/html"]
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
