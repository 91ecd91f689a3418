"""Exact counts of points in boxes."""

import numpy as np

from veilgrid.core.arrays import Floats, Ints


def count_in_boxes(points: Floats, boxes: Floats) -> Ints:
    """How many (x, y) lie in each (x0, y0, x1, y1), which holds its west and south edges.

    In order of x, a box is a stretch of points, of which those between two ranks of y are wanted. A wavelet
    matrix (Claude and Navarro 2012) counts them with one pass for each bit of the ranks.
    """
    x, y = points[np.argsort(points[:, 0])].T
    sorted_y, ranks = np.unique(y, return_inverse=True)
    limits = np.searchsorted(sorted_y, boxes.T[1::2])
    stretch = np.searchsorted(x, boxes.T[0::2])[:, None].repeat(2, 1)
    below = np.zeros_like(limits)
    for bit in reversed(range(len(sorted_y).bit_length())):
        clear = ranks >> bit & 1 == 0
        clear_before = np.concatenate([[0], clear.cumsum()])
        among_clear, limit_set = clear_before[stretch], limits >> bit & 1
        below += limit_set * (among_clear[1] - among_clear[0])
        stretch = among_clear + limit_set * (clear_before[-1] + stretch - 2 * among_clear)
        ranks = np.concatenate([ranks[clear], ranks[~clear]])
    return below[1] - below[0]
