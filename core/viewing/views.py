"""What a map can show: regions, each with a shade on one log scale and numbers for its tooltip."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.space import quadtree
from veilgrid.core.space.partition import Partition

SHADES = 127
_DECADES = 3.0
_HEADROOM = 1.5  # single cells run denser than the smoothed map
_SMOOTHING_CELLS = 1.8
_LEVELS_APART = 3  # two partitions differ fully where one's regions are 4³ times the other's
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

Ticks = tuple[tuple[float, str], ...]  # places along the legend, from 0 to 1, and their labels


RAW_BADGE = "Raw data: not for sharing"


@dataclass(frozen=True)
class View:
    """With no `boxes`, the arrays have an entry for every cell, or else for each of `shapes`, which are ids.

    `signed` shades run from -SHADES. In an unsigned view, the first of `numbers` is the count whose density
    the shade shows.
    """

    boxes: Ints | None
    shade: Ints
    numbers: dict[str, Array]
    legend: str
    ticks: Ticks
    signed: bool = False
    borders: bool = False
    shapes: tuple[str, ...] = ()


class Panel(NamedTuple):
    """A view with its captions. `raw` marks one that discloses the data. `when` is for its tooltip."""

    key: str
    view: View
    note: str = ""
    badge: str = ""
    raw: bool = False
    when: str = ""


@dataclass(frozen=True)
class Scale:
    """Colour by density, so that a large region does not look busy for its size. `top` is rows a cell."""

    top: float
    cell_km2: float

    @classmethod
    def fitting(cls, density: Array, cell_km2: float) -> "Scale":
        """The scale for a busy period. It goes by where 97% of the rows are, not by the one busiest cell."""
        values = np.sort(_smooth(density.clip(0)), axis=None)
        top = values[np.searchsorted(values.cumsum(), 0.97 * values.sum())]
        return cls(max(_HEADROOM * float(top), 0.5), cell_km2)

    def cells(self, raster: Array, name: str) -> View:
        """A raster, cell by cell."""
        return self._view(None, raster.ravel(), raster.ravel(), name)

    def smoothed(self, counts: Ints) -> View:
        """Lone rows are too small to see in their cells, so each is spread over its neighbours."""
        return self.cells(_smooth(counts), "Smoothed count")

    def regions(self, partition: Partition, counts: Array, name: str, others: dict[str, Array]) -> View:
        """A partition's counts. `others` are further numbers for the tooltip."""
        view = self._view(partition.boxes, counts, counts / partition.cells, name)
        return replace(view, numbers=view.numbers | others, borders=True)

    def errors(self, partition: Partition, estimate: Floats, truth: Floats) -> View:
        """How far each region's estimate is over or under its true count, by density."""
        error = estimate - truth
        shade = self._shade(np.abs(error) / partition.cells) * np.sign(error).astype(np.int8)
        at, label = self._ticks()[-1]
        ticks = (0.5 - at / 2, f"−{label}"), (0.5, "0"), (0.5 + at / 2, f"+{label}")
        numbers = {"Error": error, "Estimate": estimate, "True count": truth}
        return View(partition.boxes, shade, numbers, "error per km²", ticks, signed=True, borders=True)

    def _view(self, boxes: Ints | None, counts: Array, density: Array, name: str) -> View:
        return View(boxes, self._shade(density), {name: counts}, "count per km²", self._ticks())

    def _shade(self, density: Array) -> Ints:
        place = 1 + np.log10((density / self.top).astype(np.float32).clip(1e-9, 1)) / _DECADES
        return np.ceil(SHADES * place.clip(0)).astype(np.int8)

    def _ticks(self) -> Ticks:
        top = math.log10(self.top / self.cell_km2)
        powers = range(math.ceil(top - _DECADES), math.floor(top) + 1)
        return tuple((1 + (power - top) / _DECADES, _power_of_ten(power)) for power in powers)


def _power_of_ten(power: int) -> str:
    return f"{10**power:,g}" if -4 < power < 6 else "10" + str(power).translate(_RAISED)


def difference(merged: Partition, predicted: Partition) -> View:
    """Where two quadtree partitions differ, and which is the finer there."""
    sizes = [partition.cells[partition.labels] for partition in (merged, predicted)]
    finer = [
        partition.boxes[keep(partition.cells, other[partition.boxes[:, 1], partition.boxes[:, 0]])]
        for partition, other, keep in ((merged, sizes[1], np.less_equal), (predicted, sizes[0], np.less))
    ]
    boxes = np.concatenate(finer)
    in_merged, in_predicted = (size[boxes[:, 1], boxes[:, 0]] for size in sizes)
    levels = quadtree.level(in_merged) - quadtree.level(in_predicted)
    shade = (SHADES * 0.6 * (levels / _LEVELS_APART).clip(-1, 1)).astype(np.int8)
    numbers = {"Cells in merged region": in_merged, "Cells in predicted region": in_predicted}
    ticks = (0.15, "coarser"), (0.5, "same"), (0.85, "finer")
    return View(boxes, shade, numbers, "predicted is", ticks, signed=True, borders=True)


def _smooth(raster: Array) -> Floats:
    from scipy.ndimage import gaussian_filter  # slow to import

    return gaussian_filter(raster.astype(np.float32), _SMOOTHING_CELLS, radius=6)
