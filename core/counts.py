"""Exact counts and points by period. They are raw data: only a curator may turn them into a release."""

import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.grid import Grid
from veilgrid.core.periods import Periods

_BYTES_IN_MEMORY = 64 << 20
_ENTRY = np.dtype([("cell", np.uint32), ("count", np.int64)])


class Counts:
    """Each period's raster. Past a fixed size, the non-empty cells wait in a nameless temporary file.

    `batches` are (keys, counts), with distinct keys ascending throughout. A key is
    (period * side + row) * side + column. `skipped` gives the rows left out, by reason.
    """

    def __init__(self, grid: Grid, periods: Periods, batches: Iterable[tuple[Ints, Ints]]) -> None:
        self.grid, self.periods = grid, periods
        self.skipped: dict[str, int] = {}
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._totals, sizes = np.zeros((2, len(periods)), np.int64)
        for keys, counts in batches:
            entries = np.empty(len(keys), _ENTRY)
            entries["cell"], entries["count"] = keys & (grid.side**2 - 1), counts
            self._file.write(entries.data)
            ends = np.searchsorted(keys, np.arange(len(periods) + 1) * grid.side**2)
            sizes += np.diff(ends)
            self._totals += np.diff(np.concatenate([[0], counts.cumsum()])[ends])
        self._offsets = np.concatenate([[0], sizes.cumsum()]) * _ENTRY.itemsize

    @classmethod
    def of(
        cls, grid: Grid, periods: Periods, period: ArrayLike, cell: ArrayLike, count: ArrayLike = 1
    ) -> "Counts":
        """Sums counts given in any order. A cell is numbered row * side + column."""
        keys = np.asarray(period, np.int64) * grid.side**2 + np.asarray(cell, np.int64)
        distinct, position = np.unique(keys, return_inverse=True)
        sums = np.bincount(position, np.broadcast_to(count, keys.shape)).astype(np.int64)
        return cls(grid, periods, [(distinct, sums)])

    def __len__(self) -> int:
        return len(self.periods)

    def __iter__(self) -> Iterator[Ints]:
        return (self.raster(index) for index in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        parts = [self._entries(index) for index in range(len(self))]
        entries = np.concatenate(parts)
        period = np.arange(len(self)).repeat([len(part) for part in parts])
        arguments = self.grid, self.periods, period, entries["cell"], entries["count"]
        return Counts.of, arguments, {"skipped": self.skipped}

    def raster(self, index: int) -> Ints:
        entries = self._entries(range(len(self))[index])
        raster = np.zeros(self.grid.side**2, np.int64)
        raster[entries["cell"]] = entries["count"]
        return raster.reshape(self.grid.side, -1)

    def totals(self) -> Ints:
        """The number of rows in each period."""
        return self._totals.copy()

    def _entries(self, index: int) -> Any:
        start, end = self._offsets[index : index + 2]
        with self._lock:
            self._file.seek(start)
            return np.frombuffer(self._file.read(end - start), _ENTRY)


@dataclass(frozen=True)
class Points:
    """The rows inside an area and span, in grid coordinates, sorted by period. Person -1 has no id."""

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
