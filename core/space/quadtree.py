"""Quadtree nodes as integers.

The root is 1 and node n has the children 4n (south-west), 4n+1 (south-east), 4n+2 (north-west) and
4n+3 (north-east). So sorted nodes run level by level, with siblings side by side, and the cells under
a node are one run of the Z-order curve.
"""

from functools import cache

import numpy as np

from veilgrid.core.arrays import Array, Bools, Ints

ROOT = np.array([1])
QUADRANTS = np.arange(4)


def depth_of(side: int) -> int:
    """The level of single cells in a grid."""
    return side.bit_length() - 1


def level(nodes: Ints) -> Ints:
    return (np.frexp(nodes)[1].astype(np.int64) - 1) >> 1


def children(nodes: Ints) -> Ints:
    """One row of four for each node."""
    return 4 * nodes[:, None] + QUADRANTS


def descendants(nodes: Ints, steps: Ints) -> Ints:
    """The nodes that lie `steps` levels under each node, in one flat array."""
    sizes = 4**steps
    return np.repeat(nodes * sizes - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())


def cell_runs(nodes: Ints, depth: int) -> tuple[Ints, Ints]:
    """Where each node's cells start and end on the Z-order curve."""
    cells = 4 ** (depth - level(nodes))
    first = nodes * cells - 4**depth
    return first, first + cells


@cache
def z_order(side: int) -> Ints:
    """A raster of each cell's place on the Z-order curve."""
    steps = np.arange(side)
    spaced = sum(((steps >> bit) & 1) << (2 * bit) for bit in range(side.bit_length()))
    return np.asarray(2 * np.reshape(spaced, (-1, 1)) + spaced)


@cache
def z_cells(side: int) -> Ints:
    """The flat raster index of each place on the Z-order curve."""
    cells = np.empty(side * side, np.int64)
    cells[z_order(side).ravel()] = np.arange(side * side)
    return cells


def boxes(nodes: Ints, side: int) -> Ints:
    y, x = np.divmod(z_cells(side)[cell_runs(nodes, depth_of(side))[0]], side)
    size = side >> level(nodes)
    return np.column_stack([x, y, x + size, y + size])


def paint(leaves: Ints, values: Array, side: int) -> Array:
    """A raster in which every cell takes its leaf's value. The leaves must tile the grid."""
    first, end = cell_runs(leaves, depth_of(side))
    order = np.argsort(first)
    return np.repeat(values[order], (end - first)[order])[z_order(side)]


def node_sums(raster: Array) -> Array:
    """The sum of a raster under every node, indexed by node."""
    side = len(raster)
    sums = np.zeros(2 * side * side, np.result_type(raster, np.int64))
    values, first = raster.ravel()[z_cells(side)].astype(sums.dtype), side * side
    while first:
        sums[first : 2 * first] = values
        values, first = values[0::4] + values[1::4] + values[2::4] + values[3::4], first // 4
    return sums


def usable_cells(nodes: Ints, side: int, support: Array | None) -> Ints:
    """How many cells each node has, or how many of those in `support`."""
    return (side >> level(nodes)) ** 2 if support is None else node_sums(support)[nodes]


def ancestors(nodes: Ints) -> Ints:
    """Every node that lies above one of `nodes`, sorted."""
    above = (nodes[:, None] >> 2 * np.arange(1, level(nodes).max(initial=0) + 1)).ravel()
    return distinct(above[above > 0])


def lie_under(nodes: Ints, others: Ints) -> Bools:
    """Whether each node has one of the `others` above it."""
    return np.asarray(np.isin(nodes[:, None] >> np.arange(2, 22, 2), others).any(1))


def distinct(*nodes: Ints) -> Ints:
    """All of them once, sorted. `np.unique` hashes, which takes several times as long."""
    every = np.sort(np.concatenate(nodes))
    return np.concatenate([every[:1], every[1:][every[1:] != every[:-1]]])


def grow(splits: Ints) -> Ints:
    """All nodes of the tree whose inner nodes are the sorted `splits`, sorted."""
    return np.concatenate([ROOT, children(splits).ravel()])


def running_sums(raster: Array) -> Array:
    """The sum of a raster before each place on the Z-order curve, and last of all its whole sum."""
    return np.concatenate([[0], raster.ravel()[z_cells(len(raster))].cumsum()])


def inherited_sums(values: Array, side: int) -> Array:
    """A raster in which each cell has the sum of its own value and its ancestors', indexed by node."""
    sums = values[1:2]
    for first in 4 ** np.arange(1, depth_of(side) + 1):
        sums = sums.repeat(4) + values[first : 2 * first]
    return sums[z_order(side)]


def cell_counts(x: Array, y: Array, side: int) -> Ints:
    """A raster of how many points lie in each cell, from their cells' columns and rows."""
    return np.bincount(y * side + x, minlength=side**2).reshape(side, side)


def coarsened(raster: Array, side: int) -> Array:
    """The sums of a raster in the cells of a coarser grid."""
    zoom = len(raster) // side
    return raster if zoom == 1 else raster.reshape(side, zoom, -1).sum(1).reshape(side, side, zoom).sum(2)


def refined(raster: Array, zoom: int) -> Array:
    """Each cell's value in all its parts, on a grid with `zoom` times as many cells a side."""
    return raster.repeat(zoom, 0).repeat(zoom, 1)
