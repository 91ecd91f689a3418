"""Maps of sums over many periods, and maps by district."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from veilgrid.core.viewing.brush import Stretch
from veilgrid.core.viewing.drawing import Shape
from veilgrid.core.viewing.views import Panel, Scale, View

DISTRICTS = "districts"
_NUMBERS = {"estimate": "Estimate", "low": "90% from", "high": "90% to", "truth": "True count"}


def scale_for(stretch: Stretch, scale: Scale) -> Scale:
    """A period's scale, stretched so that a colour stands for the same rate in a sum of any length."""
    return replace(scale, top=scale.top * max(len(stretch.periods), 1))


def as_sum(panel: Panel, stretch: Stretch) -> Panel:
    """With captions that say so, if it is one."""
    if not stretch.is_sum:
        return panel
    when = f"Sum of {stretch}. {stretch.gap}".strip()
    view = replace(panel.view, legend=f"summed {panel.view.legend}")
    return panel._replace(view=view, note=f"{when} {panel.note}", when=when)


def blank_panel(key: str, scale: Scale, why: str, badge: str = "Nothing to show") -> Panel:
    return Panel(key, replace(scale.cells(np.empty(0), "Count"), boxes=np.empty((0, 4), int)), why, badge)


def district_view(
    shapes: Sequence[Shape],
    ranking: pd.DataFrame,
    scale: Scale,
    columns: Sequence[str] = ("estimate", "low", "high"),
) -> View:
    """Each shape coloured by the density of the first of a ranking's `columns`. Blank ones are left clear.

    Districts are far less dense than the fullest cells, so the scale's top comes down to their estimates.
    """
    table = ranking.sort_index().dropna(subset=columns[0])
    density = (table[columns[0]] / table.km2).to_numpy()
    fullest = (table.estimate / table.km2).to_numpy().max(initial=0) * scale.cell_km2 or scale.top
    scale = replace(scale, top=10 ** (np.ceil(2 * np.log10(fullest)) / 2))
    numbers = {_NUMBERS[column]: table[column].to_numpy() for column in columns}
    return replace(
        scale.cells(density * scale.cell_km2, ""),
        numbers=numbers | {"Per km²": density, "Area, km²": table.km2.to_numpy()},
        shapes=tuple(shapes[row].id for row in table.index),
    )
