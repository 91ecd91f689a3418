"""Small synthetic stores for the tests of publishing, querying and exporting."""

import io
import os
import signal
import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
from click.testing import CliRunner

import veilgrid
from veilgrid.cli import main
from veilgrid.core.demo import DEMO_BOUNDS, demo_city
from veilgrid.core.privacy import noise
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.publishing import writer
from veilgrid.core.store import database

BOUNDS = DEMO_BOUNDS
WEST, SOUTH, EAST, NORTH = BOUNDS
CHOICES = {
    "bounds": BOUNDS,
    "grid": 32,
    "start": "2024-03-04",
    "epsilon": 1,
    "unit": "row",
    "allow_empty": True,
}
# Noise of scale 0.01 is zero in all but one draw in 10^43.
EXACT = 100


@cache
def _city():
    return demo_city("taxi", days=8, points_per_hour=150)


def city():
    return _city().copy()


def publish(out, data=None, end="2024-03-04T06:00", **options):
    return veilgrid.publish(city() if data is None else data, out, end=end, **CHOICES | options)


def append(out, end, data=None, **options):
    return veilgrid.publish(city() if data is None else data, out, end=end, **options)


def rows_at(times, lon=-30.0, lat=45.0, **columns):
    return pd.DataFrame({"time": times, "lon": lon, "lat": lat, **columns})


def totals(store):
    """Each period's noisy total."""
    return veilgrid.regions(store).groupby("period").noisy_count.sum().tolist()


def true_counts(rows, rectangles, start, end):
    points = rows[(rows.time >= start) & (rows.time < end)][["lon", "lat"]].to_numpy()
    rectangles = np.reshape(rectangles, (-1, 1, 4))
    return ((points >= rectangles[..., :2]) & (points < rectangles[..., 2:])).all(2).sum(1)


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def table_from(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def seed_the_noise(monkeypatch, seed=0):
    """Stands seeded noise in for OpenDP's, so that a test of accuracy cannot fail by chance."""
    seeded = PreviewCurator(np.zeros((1, 1), int), Protection(epsilon=1), np.random.default_rng(seed))
    for name in ("_add_noise", "_uniform"):
        monkeypatch.setattr(noise.ReleaseCurator, name, staticmethod(getattr(seeded, name)))


def publish_in_trouble(
    out,
    options,
    *,
    kill_at=None,
    kill_at_period=None,
    drawn=None,
    size_limit=None,
    fatal=False,
    barrier=None,
    results=None,
):
    """Runs in a child process, three periods to a batch.

    It is killed at its `kill_at`-th SQL statement, or may write no file beyond `size_limit` bytes. If that
    is `fatal`, the system kills it in the middle of the write. It may also be killed once it has drawn
    `kill_at_period` periods. What it draws is copied to the file `drawn`.
    """
    import resource

    writer.BATCH_PERIODS = 3
    statements, open_database = 0, database._open

    def count(_statement):
        nonlocal statements
        statements += 1
        if statements == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments):
        connection = open_database(*arguments)
        connection.set_trace_callback(count)
        return connection

    def recorded(*arguments):
        for packed in release(*arguments):
            with drawn.open("a") as file:
                print(packed.measurements.hex(), packed.belief[:2000].hex(), file=file)
            yield packed

    def progress(stage, done, _total):
        nonlocal barrier
        if stage == "Publishing" and done == kill_at_period:
            os.kill(os.getpid(), signal.SIGKILL)
        if stage == "Reading" and barrier:
            barrier.wait(60)
            barrier = None
        if stage == "Publishing" and size_limit:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))

    database._open, release = traced, writer.Learner.release
    if drawn:
        writer.Learner.release = recorded
    try:
        results.put((publish(out, progress=progress, **options).released, statements))
    except veilgrid.VeilgridError as error:
        results.put((str(error), statements))
