"""DAWA: Li, Hay, Miklau and Wang, "A data- and workload-aware algorithm for range queries", PVLDB 2014."""

from functools import cache

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.methods.baseline import Baseline
from veilgrid.core.methods.hierarchy import Layer, reconcile
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.space.partition import Partition
from veilgrid.core.space.workload import random_boxes

PARTITION_SHARE = 0.25
_WORKLOAD_PER_SIZE = 8
_SHARES_TRIED = np.arange(0, 1, 0.05)[:, None]


class Dawa(Baseline):
    """Cuts the Hilbert curve into even buckets, then counts a tree over them that suits the workload."""

    name, label = "dawa", "DAWA"

    def count(self, counts: Ints, curator: PreviewCurator) -> tuple[Partition, Array]:
        side, scale = len(counts), curator.protection.scale
        along = counts.ravel()[hilbert_cells(side)]
        starts = even_buckets(along, scale, curator.rng)
        partition = Partition(_bucket_boxes(starts, side), side)
        shares = tree_shares(_coverage(partition))
        return partition, count_tree(np.add.reduceat(along, starts), shares, scale, curator.rng)


@cache
def hilbert_cells(side: int) -> Ints:
    """The flat raster index of each place on the Hilbert curve."""
    x = y = np.zeros(1, np.int64)
    for size in 2 ** np.arange(side.bit_length() - 1):
        x, y = np.r_[y, x, x + size, 2 * size - 1 - y], np.r_[x, y + size, y + size, size - 1 - x]
    return y * side + x


def even_buckets(along: Ints, scale: float, rng: np.random.Generator) -> Ints:
    """Where the buckets of least noisy cost start, among the halves, quarters and so on of the curve."""
    noise_scale = scale / PARTITION_SHARE
    floor = scale / (1 - PARTITION_SHARE)
    occupied = np.flatnonzero(along)
    totals, least, whole = along, np.full(len(along), floor), [np.ones(len(along), bool)]
    for step in range(1, len(along).bit_length()):
        totals, bucket = totals[::2] + totals[1::2], occupied >> step
        above_mean = (along[occupied] - totals[bucket] / 2**step).clip(0)
        deviation = 2 * np.bincount(bucket, above_mean, len(totals))
        # One row moves this bucket's deviation by at most 2 - 2 / length, and a competing one's by 2.
        noise = rng.laplace(0, (4 - 2 / 2**step) * noise_scale, len(totals))
        cost, halves = floor + (deviation + noise).clip(0), least[::2] + least[1::2]
        whole.append(cost <= halves)
        least = np.minimum(cost, halves)
    buckets: Ints = np.zeros(1, np.int64)
    starts = []
    for step in reversed(range(len(whole))):
        kept = whole[step][buckets]
        starts.append(buckets[kept] << step)
        buckets = np.concatenate([2 * buckets[~kept], 2 * buckets[~kept] + 1])
    return np.sort(np.concatenate(starts))


def count_tree(exact: Array, shares: list[Floats], scale: float, rng: np.random.Generator) -> Floats:
    """Counts a binary tree over the buckets. Each node takes its share of what its ancestors left."""
    left, budgets = np.array([(1 - PARTITION_SHARE) / scale]), []
    for share in reversed([np.ones(len(exact)), *shares]):
        left = left.repeat(2)[: len(share)]
        budgets.append(left * share)
        left = left * (1 - share)
    layers, holders = [], np.arange(len(exact))
    for budget in reversed(budgets):
        exact = np.bincount(holders, exact)
        noise = rng.laplace(0, 1, len(exact)) / np.where(budget > 0, budget, np.inf)
        layers.append(Layer(holders, np.where(budget > 0, exact + noise, 0), budget**2))
        holders = np.arange(len(exact)) // 2
    return reconcile(layers[0].noisy, 1 / layers[0].precision, layers[1:])


def _bucket_boxes(starts: Ints, side: int) -> Ints:
    """A bucket is a square, or two side by side."""
    ends = np.append(starts[1:], side * side)
    square = 2 ** (np.log2(ends - starts).astype(np.int64) // 2)
    y, x = np.divmod(hilbert_cells(side)[np.stack([starts, ends - 1])], side)
    x, y = x // square, y // square
    return np.column_stack([x.min(0), y.min(0), x.max(0) + 1, y.max(0) + 1]) * square[:, None]


@cache
def _workload(side: int) -> Floats:
    return random_boxes(side, _WORKLOAD_PER_SIZE, np.random.default_rng(0)).astype(np.float32)


def _coverage(partition: Partition) -> Floats:
    """How much of each bucket (rows) each query of the workload (columns) takes."""
    x0, y0, x1, y1 = partition.boxes.T.astype(np.float32)[:, :, None]
    west, south, east, north = _workload(partition.side).T
    width, height = np.minimum(x1, east) - np.maximum(x0, west), np.minimum(y1, north) - np.maximum(y0, south)
    return width.clip(0) * height.clip(0) / ((x1 - x0) * (y1 - y0))


def tree_shares(coverage: Floats) -> list[Floats]:
    """Each inner node's share, layer by layer upwards, chosen greedily to lower the workload's variance.

    For the tree under each node it carries the workload's `error`, the `variance` of the node's total,
    and that total's `covariance` with each query. Counting the node is a rank-one update of all three.
    """
    variance: Floats = np.ones(len(coverage))
    covariance, error = coverage, _squares(coverage)
    shares = []
    for depth in reversed(range((len(coverage) - 1).bit_length())):
        apart = _pairs(_squares(covariance))
        covariance, variance, error = _pairs(covariance), _pairs(variance), _pairs(error)
        together = _squares(covariance)
        # Ancestors will answer some of the queries that span both children, so those count for less.
        benefit = apart + (together - apart) * 2 ** (-depth / 2)
        own, rest = _SHARES_TRIED**2, (1 - _SHARES_TRIED) ** 2
        share = _SHARES_TRIED[((error - benefit * own / (rest + variance * own)) / rest).argmin(0), 0]
        own, rest = share**2, (1 - share) ** 2
        shrink = 1 / (rest + variance * own)
        error, variance = (error - together * own * shrink) / rest, variance * shrink
        covariance *= shrink[:, None].astype(np.float32)
        shares.append(share)
    return shares


def _squares(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def _pairs(values: Floats) -> Floats:
    """The sums of neighbouring rows. An odd one out stays as it is."""
    sums = values[::2].copy()
    sums[: len(values) // 2] += values[1::2]
    return sums
