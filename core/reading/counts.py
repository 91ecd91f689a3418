"""Exact counts and points by period. They are raw data: only a curator may turn them into a release."""

import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods
from veilgrid.core.wording import Sentence

_BYTES_IN_MEMORY = 16 << 20
_ENTRY = np.dtype([("cell", np.uint32), ("count", np.uint32)])


def tally(keys: Ints, weights: Ints | None = None) -> tuple[Ints, Ints]:
    """The distinct keys in order, and the weight of each. `np.unique` takes several times as long."""
    if weights is None:
        keys = np.sort(keys)
    else:
        order = np.argsort(keys)
        keys, weights = keys[order], weights[order]
    ends = np.flatnonzero(np.append(keys[1:] != keys[:-1], len(keys) > 0))
    return keys[ends], np.diff(ends + 1 if weights is None else weights.cumsum()[ends], prepend=0)


class Counts:
    """Each period's raster. Past a fixed size, the non-empty cells wait in a nameless temporary file.

    `batches` are (keys, counts) to be added up, with keys distinct and ascending within each. A key is
    (period * side + row) * side + column. `skipped` gives the rows left out, by reason.

    `first` and `last` are the times of the input's first and last usable row, in the span or not, and
    `precision` is how long a time can stand for: a day, if they are dates. `has_clock_times` is whether any
    lacked an offset. Like `skipped`, these are for the data's holder alone.
    """

    first: pd.Timestamp | None = None
    last: pd.Timestamp | None = None
    precision = pd.Timedelta(0)
    has_clock_times = False
    none_kept: Sentence | None = None  # why, if the filter keeps no row

    def __init__(self, grid: Grid, periods: Periods, batches: Iterable[tuple[Ints, Ints]]) -> None:
        self.grid, self.periods = grid, periods
        self.skipped: dict[str, int] = {}
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._totals = np.zeros(len(periods), np.int64)
        # For each batch: its place in the file, its first period, and where each period's entries begin.
        self._runs: list[tuple[int, int, Ints]] = []
        for keys, counts in batches:
            if len(keys):
                self._append(keys, counts)

    def _append(self, keys: Ints, counts: Ints) -> None:
        if counts.max() >> 32:
            raise VeilgridError("One cell of one period counts over 4 billion, which is the limit.")
        cells = self.grid.side**2
        first, last = keys[[0, -1]] // cells
        ends = np.searchsorted(keys, np.arange(first, last + 2) * cells)
        filled = np.flatnonzero(np.diff(ends))
        self._totals[first + filled] += np.add.reduceat(counts, ends[filled])
        self._runs.append((self._file.tell(), int(first), ends.astype(np.uint32)))
        entries = np.empty(len(keys), _ENTRY)
        entries["cell"], entries["count"] = keys & (cells - 1), counts
        self._file.write(entries.data)

    @classmethod
    def of(
        cls, grid: Grid, periods: Periods, period: ArrayLike, cell: ArrayLike, count: ArrayLike = 1
    ) -> "Counts":
        """Sums counts given in any order. A cell is numbered row * side + column."""
        keys = np.asarray(period, np.int64) * grid.side**2 + np.asarray(cell, np.int64)
        weights = np.broadcast_to(np.asarray(count, np.int64), keys.shape)
        return cls(grid, periods, [tally(keys.ravel(), weights.ravel())])

    def __len__(self) -> int:
        return len(self.periods)

    def __iter__(self) -> Iterator[Ints]:
        return (self.raster(index) for index in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        parts = [self._entries(index) for index in range(len(self))]
        entries = np.concatenate(parts)
        period = np.arange(len(self)).repeat([len(part) for part in parts])
        arguments = self.grid, self.periods, period, entries["cell"], entries["count"]
        return Counts.of, arguments, {name: value for name, value in vars(self).items() if name[0] != "_"}

    def raster(self, index: int) -> Ints:
        return self.summed([range(len(self))[index]], self.grid.side)

    def summed(self, indices: Iterable[int], side: int) -> Ints:
        """The raster of some periods together, on the grid or a coarser one."""
        raster, own = np.zeros(side**2, np.int64), self.grid.side
        for entries in map(self._entries, indices):
            cell = entries["cell"]
            if side != own:
                cell = cell // own // (own // side) * side + cell % own // (own // side)
            np.add.at(raster, cell, entries["count"].astype(np.int64))
        return raster.reshape(side, side)

    def totals(self) -> Ints:
        """The number of rows in each period."""
        return self._totals.copy()

    def _entries(self, index: int) -> Any:
        parts = []
        with self._lock:
            for place, first, ends in self._runs:
                if 0 <= index - first < len(ends) - 1:
                    start, end = ends[index - first : index - first + 2].tolist()
                    self._file.seek(place + start * _ENTRY.itemsize)
                    parts.append(self._file.read((end - start) * _ENTRY.itemsize))
        return np.frombuffer(b"".join(parts), _ENTRY)


@dataclass(frozen=True)
class Points:
    """The rows inside an area and span, in grid coordinates, sorted by period."""

    grid: Grid
    periods: Periods
    period: Ints
    x: Floats
    y: Floats
    person: Ints | None = None

    def __len__(self) -> int:
        return len(self.period)

    def of(self, index: int) -> Floats:
        """One period's points, as rows of (x, y)."""
        part = slice(*np.searchsorted(self.period, np.array([index, index + 1], self.period.dtype)))
        return np.column_stack([self.x[part], self.y[part]])

    def counts(self) -> Counts:
        cell = self.y.astype(np.int64) * self.grid.side + self.x.astype(np.int64)
        return Counts.of(self.grid, self.periods, self.period, cell)
