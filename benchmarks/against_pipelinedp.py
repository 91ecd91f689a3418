"""Times `publish` and PipelineDP's local back end on the same synthetic rows, grid, periods and cap.

python benchmarks/against_pipelinedp.py [--peer-python VENV/bin/python]

The peer's Python needs `pip install pipeline-dp`. Both sides are timed from rows in memory, without
imports. The peer is handed each row's cell and keeps nothing; Veilgrid reads the rows and writes a store.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

EPSILON, CAP = 1.0, 2
CASES = ((64, 168), (256, 24))  # cells a side, and hourly periods


def time_peer(file, side, periods):
    import pipeline_dp as dp

    rows = np.load(file)
    by_period = [rows[rows[:, 0] == period].tolist() for period in range(periods)]
    cells = list(range(side * side))
    extractors = dp.DataExtractors(
        partition_extractor=lambda row: row[1],
        privacy_id_extractor=lambda row: row[2],
        value_extractor=lambda _: 0,
    )
    counting = dp.AggregateParams(
        metrics=[dp.Metrics.COUNT], noise_kind=dp.NoiseKind.LAPLACE, max_contributions=CAP
    )
    began = time.perf_counter()
    for period in by_period:
        accountant = dp.NaiveBudgetAccountant(total_epsilon=EPSILON, total_delta=0)
        counts = dp.DPEngine(accountant, dp.LocalBackend()).aggregate(period, counting, extractors, cells)
        accountant.compute_budgets()
        assert len(list(counts)) == len(cells)
    return time.perf_counter() - began


def time_both(folder, side, periods, peer_python):
    """Seconds for the peer and for Veilgrid."""
    import pandas as pd

    import veilgrid
    from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, demo_city
    from veilgrid.core.space.grid import Grid

    rows, hour = demo_city("taxi", days=periods // 24), pd.Timedelta(hours=1)
    x, y = (axis.astype(int) for axis in Grid(*DEMO_BOUNDS, side).project(rows.lon, rows.lat))
    np.save(folder / "rows.npy", np.column_stack([(rows.time - DEMO_START) // hour, y * side + x, rows.user]))
    command = [peer_python, __file__, "--as-peer", folder / "rows.npy", str(side), str(periods)]
    peer = float(subprocess.check_output(command))

    choices = {"bounds": DEMO_BOUNDS, "grid": side, "start": DEMO_START, "epsilon": EPSILON}
    choices |= {"person": "user", "max_per_period": CAP}
    veilgrid.publish(rows, folder / f"imports_{side}", end=DEMO_START + hour, **choices)
    began = time.perf_counter()
    veilgrid.publish(rows, folder / f"store_{side}", end=DEMO_START + periods * hour, **choices)
    return peer, time.perf_counter() - began


def main(peer_python):
    print("| grid | periods | PipelineDP, ms a period | Veilgrid | speed-up |\n|---|--:|--:|--:|--:|")
    for side, periods in CASES:
        with tempfile.TemporaryDirectory() as folder:
            peer, ours = 1000 * np.array(time_both(Path(folder), side, periods, peer_python)) / periods
        print(f"| {side} x {side} | {periods} | {peer:.1f} | {ours:.1f} | {peer / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--as-peer", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        print(time_peer(options.as_peer[0], *map(int, options.as_peer[1:])))
    else:
        main(options.peer_python)
