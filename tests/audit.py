"""A statistical audit: a lower bound on the ε that a method spends on two neighbouring data sets.

Run as a script, it prints the table in docs/privacy.md.
"""

import copy
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import beta
from threadpoolctl import threadpool_limits

from veilgrid.catalog import create_method
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.privacy.noise import ReleaseCurator
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.space import quadtree
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

EPSILON, CAP, SIDE = 1.0, 3, 16
FALSE_ALARMS = 1e-5
GRID = Grid(0, 0, 1, 1, SIDE)
PERIODS = Periods.parse("2024-03-04", "2024-03-04T08:00", "1h")
AUDITED = len(PERIODS) - 2  # the last period is there to show what was learnt
ROW, COLUMN = 12, 11
# Other rows in the audited cell: a few, about enough to draw a second look, and surely enough.
SCENES = {"quiet": 2, "borderline": 20, "crowd": 150}


class HalfNoise(ReleaseCurator):
    def __init__(self, counts, protection):
        super().__init__(counts, replace(protection, epsilon=2 * protection.epsilon))


def _preview(counts, protection):
    return PreviewCurator(counts, protection, np.random.default_rng())


def neighbours(unit, scene):
    """Each period's raster without and with one unit, as the reader counts and caps them."""
    rng = np.random.default_rng(0)
    size = 30 * len(PERIODS)
    usual = {"time": PERIODS.starts.repeat(30), "x": rng.uniform(0, 6, size), "y": rng.uniform(0, 6, size)}
    crowd = SCENES[scene] * (CAP if unit == "person" else 1)
    spot = {"time": PERIODS.starts[AUDITED], "x": COLUMN + 0.5, "y": ROW + 0.5}
    without = pd.concat([pd.DataFrame(usual), pd.DataFrame(spot, range(crowd))])
    without["user"] = np.arange(len(without))
    added = pd.DataFrame(spot | {"user": -1}, range(4 * CAP if unit == "person" else 1))
    rasters = []
    for rows in (without, pd.concat([without, added])):
        rows["lon"], rows["lat"] = GRID.unproject(rows.x, rows.y)
        source = open_source(
            rows[["time", "lon", "lat", "user"]], ReadOptions(person="user" if unit == "person" else None)
        )
        rasters.append(list(source.count(GRID, PERIODS, CAP if unit == "person" else None)))
    return rasters


def epsilon_lower_bound(first, second):
    """From two boolean tables of trials by events, with Clopper-Pearson limits that hold for all at once."""
    trials = len(first)
    hits = np.stack([np.concatenate([seen.sum(0), (~seen).sum(0)]) for seen in (first, second)])
    alpha = FALSE_ALARMS / (2 * hits.size)
    least = np.nan_to_num(beta.ppf(alpha, hits, trials - hits + 1))
    most = np.nan_to_num(beta.isf(alpha, hits + 1, trials - hits), nan=1)
    return float(np.log((least / most[::-1]).max().clip(1)))


def audit(name, unit, scene, trials, *, curator=ReleaseCurator, forecaster=None):
    """The bound, and the share of trials in which the audited cell drew a second look."""
    curator = _preview if name == "paper" else curator
    protection = Protection(epsilon=EPSILON, max_per_period=CAP if unit == "person" else 1)
    pair = neighbours(unit, scene)
    warm = create_method(name, Setting(SIDE), forecaster)
    with threadpool_limits(1):
        for index in range(AUDITED):
            warm.step(
                PERIODS.clock(index), PreviewCurator(pair[0][index], protection, np.random.default_rng(index))
            )
        prepared = warm.prepare(PERIODS.clock(AUDITED))
        sums = [quadtree.node_sums(rasters[AUDITED]) for rasters in pair]
        seen = [
            np.array([_trial(warm, prepared, rasters, sums, curator, protection) for _ in range(trials)])
            for rasters in pair
        ]
    return epsilon_lower_bound(*seen), np.concatenate(seen)[:, 0].mean()


def _trial(warm, prepared, rasters, sums, curator, protection):
    """Events that an observer who knows both data sets can read from two successive releases."""
    method, held = copy.deepcopy(warm), curator(rasters[AUDITED], protection)
    release = method.release(prepared, held)
    method.learn(PERIODS.clock(AUDITED), release, held)
    following = method.release(method.prepare(PERIODS.clock(AUDITED + 1)), curator(rasters[-1], protection))

    refined, midway = False, (sums[0] + sums[1]) / 2
    region = release.partition.labels[ROW, COLUMN]
    others = release.partition.totals(rasters[AUDITED])[region] - rasters[AUDITED][ROW, COLUMN]
    cell = SIDE**2 + quadtree.z_order(SIDE)[ROW, COLUMN]
    lean = np.array([(release.noisy[region] - others - midway[cell]) / protection.sensitivity])
    if measured := release.measurements:
        holds = sums[0][measured.nodes] != sums[1][measured.nodes]
        refined = holds.sum() > 1
        lean = (measured.noisy - midway[measured.nodes])[holds] / protection.sensitivity
    # Every count beyond both data sets' values, on one side, is the most telling outcome there is.
    counts = [(lean >= 0.5).all(), (lean <= -0.5).all(), lean[-1] > 0, lean[0] > 0]
    estimate = release.density[ROW, COLUMN] > midway[cell] + np.array([-2, 0, 2]) * protection.sensitivity
    borders = [
        shown.partition.cells[shown.partition.labels[ROW, COLUMN]] <= 4 ** np.arange(4)
        for shown in (release, following)
    ]
    return np.concatenate([[refined], counts, estimate, *borders])


def main(trials):
    print(f"| method | unit | {' | '.join(SCENES)} |\n|---|---|{'---|' * len(SCENES)}")
    cases = [(name, unit, {}) for name in ("veilgrid", "predicted") for unit in ("row", "person")]
    cases += [("veilgrid", "row", {"curator": HalfNoise}), ("paper", "row", {"forecaster": "last"})]
    for name, unit, options in cases:
        results = (audit(name, unit, scene, trials, **options) for scene in SCENES)
        cells = " | ".join(f"{bound:.2f} ({refined:.0%})" for bound, refined in results)
        print(
            f"| `{name}`{', noise halved' if 'curator' in options else ''} | {unit} | {cells} |", flush=True
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
