"""Range sums in constant time."""

import numpy as np

from veilgrid.core.arrays import Array, Floats

_CHUNK = 16384  # keeps the temporaries in cache


class SummedArea:
    """Sums a raster over boxes, taking partial cells in proportion to their area."""

    def __init__(self, raster: Array) -> None:
        self._side = len(raster)
        # One spare row and column let a box end on the far edge without a special case.
        table = np.zeros((self._side + 2, self._side + 2))
        table[1:-1, 1:-1] = raster
        self._table = table.cumsum(0).cumsum(1).ravel()

    def sums(self, boxes: Array) -> Floats:
        """The sum in each (x0, y0, x1, y1), which must lie within the grid."""
        sums = np.empty(len(boxes))
        for at in range(0, len(boxes), _CHUNK):
            x0, y0, x1, y1 = np.ascontiguousarray(boxes[at : at + _CHUNK].T)
            corners = self.below(np.stack([x0, x1]), np.stack([y0, y1])[:, None])
            sums[at : at + _CHUNK] = (corners[1, 1] - corners[1, 0]) - (corners[0, 1] - corners[0, 0])
        return sums

    def below(self, x: Array, y: Array) -> Floats:
        """The sum to the south-west of each point; `x` and `y` broadcast."""
        column, row = x.astype(np.intp), y.astype(np.intp)
        across, stride = x - column, self._side + 2
        at = row * stride + column
        south, north = self._table.take(at), self._table[stride:].take(at)
        south += across * (self._table[1:].take(at) - south)
        north += across * (self._table[stride + 1 :].take(at) - north)
        return south + (y - row) * (north - south)
