"""Bottom-up uniformity merging, and the structure matrix that encodes the resulting partition."""

from collections.abc import Callable

import numpy as np

from veilgrid.core.arrays import Array, Bools, Floats, Ints
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.space import quadtree

CHI_SQUARED_95 = {4: 7.815, 16: 24.996}  # by the number of parts compared


def is_uniform(parts: Array) -> Bools:
    """Whether each row of 4 or 16 equal-area counts passes Pearson's test of evenness at the 5% level."""
    size = parts.shape[1]
    parts = parts.astype(float, copy=False)
    total = parts @ np.ones(size)
    return size * np.einsum("ij,ij->i", parts, parts) - total**2 <= CHI_SQUARED_95[size] * total


def merge(raster: Array) -> Ints:
    """The sorted leaves left when four siblings merge wherever each is uniform and so are the four together.

    The raster holds counts or expected counts. Negative values, which noise can leave, count as zero.
    """
    sums = quadtree.node_sums(raster.clip(0))
    split = np.zeros(len(sums), bool)
    for level in reversed(range(quadtree.depth_of(len(raster)))):
        first = 4**level
        any_child_split = split[4 * first : 8 * first].view(np.uint32) > 0
        split[first : 2 * first] = any_child_split | ~is_uniform(sums[4 * first : 8 * first].reshape(-1, 4))
    nodes = quadtree.grow(np.flatnonzero(split))
    return nodes[~split[nodes]]


def encode(leaves: Ints, side: int) -> Floats:
    """The structure matrix: each cell holds its leaf's level, from 0 (the whole area) to log2(side)."""
    return quadtree.paint(leaves, quadtree.level(leaves).astype(np.float32), side)


def decode(matrix: Array, side: int) -> Ints:
    """Sorted leaves that tile the grid, from a matrix of any shape and values. It undoes `encode`.

    From the root down, a node splits if the mean level under it is nearer its children's than its own.
    """
    depth = quadtree.depth_of(side)
    rows, columns = (np.arange(side) * size // side for size in matrix.shape)
    sums = quadtree.node_sums(np.nan_to_num(matrix).clip(0, depth)[rows][:, columns])
    return split_downwards(lambda nodes, level: sums[nodes] > (level + 0.5) * 4 ** (depth - level), side)


def predicted_leaves(forecast: Forecast) -> Ints:
    """The merged partition that a forecast expects: its own borders, or else its counts merged."""
    if forecast.structure is None:
        return merge(forecast.density())
    return decode(forecast.structure, forecast.side)


def split_downwards(should_split: Callable[[Ints, int], Bools], side: int) -> Ints:
    """The sorted leaves of a tree grown from the root, by asking about the nodes of each level in turn."""
    nodes, leaves = quadtree.ROOT, []
    for level in range(quadtree.depth_of(side)):
        split = should_split(nodes, level)
        leaves.append(nodes[~split])
        nodes = quadtree.children(nodes[split]).ravel()
    return np.concatenate([*leaves, nodes])


def agreement(first: Ints, second: Ints) -> float:
    """The share of two partitions' regions that they have in common: the Dice coefficient of their leaves."""
    return 2 * len(np.intersect1d(first, second, assume_unique=True)) / (len(first) + len(second))
