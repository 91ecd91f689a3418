"""The paper's method on one period, a step at a time."""

from functools import cached_property

import numpy as np

from veilgrid.core.arrays import Array, Ints
from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.evaluation.releases import redraw
from veilgrid.core.methods.paper import Paper
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.history import Standing
from veilgrid.core.preview.panels import privacy_badge
from veilgrid.core.preview.slides import BLOCK, Corner, Picture, Slide
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space import quadtree
from veilgrid.core.space.partition import Partition
from veilgrid.core.viewing.views import RAW_BADGE, SHADES, Panel, View
from veilgrid.core.wording import counted

_RAW = RAW_BADGE, True
_LEARNT = privacy_badge(Paper)
_BOTH_RAW = "Both maps show raw data."


class Lesson:
    """Each step sets what goes in beside what comes out. `model` is the one that the paper's method uses."""

    def __init__(self, dataset: Dataset, period: int, model: Standing) -> None:
        self._dataset, self._period, self._model = dataset, period, model
        self._scale, self._side = dataset.scale, dataset.grid.side
        self._depth = quadtree.depth_of(self._side)
        self._truth = dataset.counts.raster(period)
        self._merged = merging.merge(self._truth)

    @property
    def passes(self) -> int:
        """Of merging, up to the last in which anything merges."""
        return max(self._depth - int(quadtree.level(self._merged).min()), 1)

    def counts(self) -> Slide:
        rows, side = counted(self._truth.sum(), "row"), self._side
        empty = np.floor(100 * (self._truth == 0).mean())
        smoothed = Panel("rows", self._scale.smoothed(self._truth), "The rows", *_RAW)
        return self._slide(
            f"Count the period's {rows} in {side} × {side} cells of equal area. {empty:.0f}% of the cells "
            "are empty, and noise in every one would add up to large errors.",
            _BOTH_RAW,
            Picture(smoothed, dots=self._dataset.points.of(self._period)),
            self._cells(),
        )

    def merging(self, done: int) -> Slide:
        """The pass that follows so many."""
        before, after = (self._merged_up_to(self._depth - passes) for passes in (done, done + 1))
        last = done + 1 == self.passes
        outcome = "Nothing more can merge" if last else f"Pass {done + 1} of {self.passes}"
        return self._slide(
            "Four neighbours merge if each is one region and their counts are even, by a χ² test. "
            f"{outcome}: {len(before):,} regions {'have become' if last else 'become'} {len(after):,}.",
            _BOTH_RAW,
            self._regions("before", before, f"Before pass {done + 1}") if done else self._cells(),
            self._regions("merged", after, "The merged partition" if last else f"After pass {done + 1}"),
        )

    def matrix(self) -> Slide:
        return self._slide(
            f"Give each cell the level of its region, from 0 for the whole area to {self._depth} for a "
            "single cell. This structure matrix is always the same size, so a network can learn from it.",
            "Both maps show raw data: borders tell where the rows are.",
            self._regions("merged", self._merged, "The merged partition"),
            self._levels("matrix", self._matrix, "The structure matrix", _RAW),
        )

    def prediction(self) -> Slide:
        error = np.abs(self._predicted_matrix - self._matrix).mean()
        basis = (
            f"From the {counted(self._period, 'period')} before it, the model predicts this period's matrix"
            if self._period
            else "The first period has none before it, so the model can only guess its matrix"
        )
        coarser = len(self._predicted) < 0.75 * len(self._merged)
        why = " It is coarser, since most small regions come by chance." * (coarser and self._period > 0)
        return self._slide(
            f"{basis}. On average it is off by {error:.2f} of a level.{why}",
            "The left map is raw data. The right one was learnt from earlier raw data.",
            self._levels("matrix", self._matrix, "The true matrix", _RAW),
            self._prediction(),
        )

    def partition(self) -> Slide:
        partition = Partition.from_nodes(self._predicted, self._side)
        view = self._scale.regions(partition, partition.totals(self._forecast.density()), "Forecast", {})
        return self._slide(
            "From the whole area down, split a region wherever the predicted levels under it are deeper than "
            f"its own. That gives {counted(len(partition), 'region')}, ready before the period begins.",
            "No raw data of this period, but both maps were learnt from earlier raw data.",
            self._prediction(),
            Picture(Panel("predicted", view, "The predicted partition, and its forecast", *_LEARNT), ",.1f"),
        )

    def noise(self, protection: Protection, draw: int) -> Slide:
        release = redraw(Paper, self._forecast, self._dataset.counts, protection, self._period, draw)
        partition, true = release.partition, release.partition.totals(self._truth)
        exact = self._scale.regions(partition, true, "True count", {})
        noisy = self._scale.regions(partition, release.noisy, "Noisy count", {})
        return self._slide(
            "Count the rows in the predicted regions, add Laplace noise of scale "
            f"1/ε = {protection.scale:.3g}, and publish. This draw changes "
            f"{(release.noisy != true).sum():,} of the {counted(len(true), 'count')}.",
            "The left map is raw data. On the right, the borders still disclose earlier rows.",
            Picture(Panel("exact", exact, "True counts in the predicted regions", *_RAW)),
            Picture(Panel("noisy", noisy, f"Noisy counts at ε = {protection.epsilon:g}", *_LEARNT)),
        )

    @cached_property
    def _matrix(self) -> Array:
        return merging.encode(self._merged, self._side)

    @cached_property
    def _forecast(self) -> Forecast:
        return self._model.exact_forecast(self._period)

    @cached_property
    def _predicted(self) -> Ints:
        return merging.predicted_leaves(self._forecast)

    @cached_property
    def _predicted_matrix(self) -> Array:
        """As the model gives it. One that predicts only counts has those merged."""
        matrix = self._forecast.structure
        if matrix is None:
            return merging.encode(self._predicted, self._side)
        return quadtree.refined(matrix, self._side // len(matrix)).clip(0, self._depth)

    @cached_property
    def _corner(self) -> Corner:
        """The block with most different levels, and of those the busiest."""
        variety = sum(
            quadtree.coarsened(self._matrix == level, self._side // BLOCK) > 0
            for level in range(self._depth + 1)
        )
        rows = quadtree.coarsened(self._truth, self._side // BLOCK)
        y, x = divmod(int(np.argmax(variety + rows / (rows.max() + 1))), len(rows))
        return x * BLOCK, y * BLOCK

    def _merged_up_to(self, level: int) -> Ints:
        """The leaves when merging has come up to a level: larger regions are still in parts of that size."""
        return quadtree.descendants(self._merged, (level - quadtree.level(self._merged)).clip(0))

    def _slide(self, text: str, discloses: str, left: Picture, right: Picture) -> Slide:
        return Slide(text, discloses, (left, right), self._dataset.grid, self._corner)

    def _cells(self) -> Picture:
        return Picture(Panel("cells", self._scale.cells(self._truth, "True count"), "Counts in cells", *_RAW))

    def _regions(self, key: str, leaves: Ints, title: str) -> Picture:
        partition = Partition.from_nodes(leaves, self._side)
        view = self._scale.regions(partition, partition.totals(self._truth), "True count", {})
        return Picture(Panel(key, view, title, *_RAW))

    def _prediction(self) -> Picture:
        return self._levels("predicted-matrix", self._predicted_matrix, "The predicted matrix", _LEARNT)

    def _levels(self, key: str, matrix: Array, title: str, badge: tuple[str, bool]) -> Picture:
        levels = matrix.ravel()
        shade = (1 + (SHADES - 1) * (levels / self._depth) ** 2).astype(np.int8)
        ticks = tuple(((level / self._depth) ** 2, str(level)) for level in range(self._depth, 2, -1))
        view = View(None, shade, {"Level": levels}, "level", ((0, "0"), *ticks))
        return Picture(Panel(key, view, title, *badge), ".1f" if (levels % 1).any() else ".0f")
