"""Each part of the method, and every other method, against the best of all six published rivals."""

from pathlib import Path

import pandas as pd
from cases import HOURLY
from headline import EPSILONS, PROTOCOL, for_rows
from markdown import gain_cell, show

from veilgrid.core.evaluation import METRICS, gains
from veilgrid.core.evaluation.comparison import ENTRANTS

_WITH_ST_LSTM = {name: f"{name} st-lstm" for name in ("veilgrid", "live")}


def ablation(data: Path) -> None:
    each = []
    for case in HOURLY:
        first = for_rows(case, data).summary
        others = tuple(name for name in ENTRANTS if name not in set(first.method))
        summary = pd.concat([first, case.compare(data, methods=others, epsilon=EPSILONS, **PROTOCOL).summary])
        with_network = case.compare(
            data,
            methods=tuple(_WITH_ST_LSTM),
            forecaster="st-lstm",
            epsilon=EPSILONS,
            spans=False,
            **PROTOCOL,
        ).summary
        each.append(gains(pd.concat([summary, with_network.replace({"method": _WITH_ST_LSTM})])))
    gain, rows = pd.concat(each), {}
    labels = {name: entrant.label for name, entrant in ENTRANTS.items()}
    labels |= {new: f"{labels[name]}, with ST-LSTM" for name, new in _WITH_ST_LSTM.items()}
    for name, label in labels.items():
        own = gain.loc[name]
        cells = {f"ε {e:g}": gain_cell(*(own[metric, e] for metric in METRICS)) for e in EPSILONS}
        rows[label] = cells | {"both": gain_cell(*(own[metric].stack() for metric in METRICS))}
    show("An hour, on the four files: gain over the best of six rivals", "method", rows)
