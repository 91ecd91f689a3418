"""The baselines beside DPBench's own implementations (Hay et al. 2016)."""

from pathlib import Path

import numpy as np
import pandas as pd
from markdown import show

from veilgrid.catalog import create_method
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.summed_area import SummedArea

_RUNS, _SIDE = 200, 128
_OURS = {"UG": "ug", "AG": "ag", "QuadTree": "quad-opt", "HB": "hb"}


def dpbench(data: Path) -> None:
    static, rng, rows = data / "static", np.random.default_rng(0), {}
    boxes = pd.read_csv(static / "queries.csv")[["col_from", "row_from", "col_to", "row_to"]].to_numpy(float)
    for histogram, epsilon, name, theirs in pd.read_csv(static / "dpbench_errors.csv").itertuples(
        index=False
    ):
        counts = (
            np.load(static / f"{histogram}_256_256.npy").reshape(_SIDE, 2, _SIDE, 2).sum((1, 3)).astype(int)
        )
        method, truth = create_method(_OURS[name], Setting(_SIDE)), SummedArea(counts).sums(boxes)
        releases = (
            method.release(None, PreviewCurator(counts, Protection(epsilon=epsilon), rng))
            for _ in range(_RUNS)
        )
        errors = [np.abs(release.sums(boxes) - truth).mean() for release in releases]
        # The doubt is that of DPBench's figure, which is a mean of eight runs.
        cell = f"{np.mean(errors) / theirs:.2f} ± {np.std(errors) / 8**0.5 / theirs:.2f}"
        rows.setdefault(f"{histogram}, ε {epsilon:g}", {})[method.label] = cell
    show("Our mean absolute error over DPBench's", "histogram", rows)
