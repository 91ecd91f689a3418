"""Tables as Markdown."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd


def show(title: str, corner: str, rows: Mapping[str, Mapping[str, str]], columns: Sequence[str] = ()) -> None:
    table = pd.DataFrame(list(rows.values()), list(rows), list(columns) or None).fillna("")
    lines = [[corner, *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def gain_cell(*gains: pd.Series) -> str:
    """The geometric mean of each, in bold where it is a loss."""
    means = (round(float(np.exp(np.log(gain).mean())), 2) for gain in gains)
    return " / ".join(f"{mean:.2f}" if mean >= 1 else f"**{mean:.2f}**" for mean in means)
