"""Tables as Markdown."""

from collections.abc import Mapping

import pandas as pd

from veilgrid.core.evaluation import METRICS, gains
from veilgrid.core.evaluation.tables import RIVALS


def show(title: str, corner: str, rows: Mapping[str, Mapping[str, str]]) -> None:
    table = pd.DataFrame.from_dict(dict(rows), orient="index").fillna("")
    lines = [[corner, *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def marked(value: float, low: float = 0, high: float = float("inf")) -> str:
    """In bold if it misses its target."""
    return f"{value:.2f}" if low <= round(value, 2) <= high else f"**{value:.2f}**"


def gain_cells(
    summary: pd.DataFrame, target: float = 1, method: str = "veilgrid", rivals: tuple[str, ...] = RIVALS
) -> dict[str, str]:
    """Relative / absolute gain at each epsilon."""
    gain = gains(summary, rivals).loc[method]
    return {
        f"ε {epsilon:g}": " / ".join(marked(gain[metric, epsilon], round(target, 2)) for metric in METRICS)
        for epsilon in sorted(summary.epsilon.unique())
    }
