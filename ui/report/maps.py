"""The scenes of a report's map."""

from dataclasses import replace

import pandas as pd

from veilgrid.core.demo import DEMO_BOUNDS
from veilgrid.core.querying.summed import Summed
from veilgrid.core.space.partition import Partition
from veilgrid.core.viewing.drawing import Drawing, Shape
from veilgrid.core.viewing.summed import district_view
from veilgrid.core.viewing.views import Panel, Scale, View
from veilgrid.ui.scene import Ground, Scene

_TITLES = {"cells": "Density", "spots": "Hot spots", "districts": "Districts"}
_NUMBERS = {"estimate": "Estimate", "low": "90% from", "high": "90% to"}


def scenes(summed: Summed, hot_spots: pd.DataFrame, districts: pd.DataFrame) -> dict[str, bytes]:
    """By the key of their view. A shape's id has its row's index."""
    grid = summed.store.grid
    scale = Scale.fitting(summed.density, grid.cell_km2)
    spots = [
        Shape(f"h{index}", str(place), box, fixed=True)
        for place, (index, box) in enumerate(hot_spots.get("geometry", {}).items(), 1)
    ]
    cells = _cell_view(summed, scale)
    views: dict[str, tuple[View, list[Shape]]] = {"cells": (cells, [])}
    if spots:
        views["spots"] = cells, spots
    if len(districts) and len(drawn := districts.dropna(subset="per_km2")):
        shapes = [
            Shape(f"d{row.Index}", str(row.name), row.geometry, district=True, fixed=True)
            for row in drawn.itertuples()
        ]
        views["districts"] = district_view(shapes, drawn.reset_index(drop=True), scale), shapes
    return {
        key: Scene.of(
            grid,
            [Panel(key, view)],
            ground=Ground(synthetic=grid.bounds == DEMO_BOUNDS),
            height="var(--map-height)",
            choices={"Show": {key: _TITLES[key] for key in views}},
            shapes=Drawing(fixed=shapes),
            hint="Drag to move, scroll to zoom, and point for numbers.",
        ).whole()
        for key, (view, shapes) in views.items()
    }


def _cell_view(summed: Summed, scale: Scale) -> View:
    boxes, cells = summed.cells()
    view = scale.regions(Partition(boxes, summed.store.grid.side), cells["count"].to_numpy(), "", {})
    numbers = {label: cells[column].to_numpy() for column, label in _NUMBERS.items()}
    return replace(view, borders=False, numbers=numbers)
