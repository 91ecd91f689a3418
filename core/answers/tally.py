"""Periods' beliefs or noisy counts in a form that adds up, and the one model that stands for their sum."""

import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.noisy_regions import SummedRegions
from veilgrid.core.answers.places import Model
from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.space.tree import Tree, fours, total

_HEADER = struct.Struct("<III")  # periods, nodes, and a checksum
_DROPPED_BITS = 18  # of a variance as a float32, which leaves 32 steps in a doubling


@dataclass(frozen=True)
class Tally:
    """For periods that share a pool and sites.

    `values` has three rows over the sorted `nodes`, each summed over the periods that have the node: its
    count where it is a leaf, its variance, and its scatter where it is a leaf. `periods` has a row for
    each: its count of all rows, the usual size of its errors, and their persistence.
    """

    nodes: Ints
    values: Array
    periods: Floats

    @classmethod
    def of(cls, model: Model, factor: float) -> "Tally":
        if isinstance(model, Belief):
            nodes, leaf = model.tree.nodes, model.tree.leaf
            values = np.array([model.mean * leaf, model.variance, model.leaf_scatter * leaf], np.float32)
            count, size, persistence = model.mean[0], model.mean[0], model.persistence
        else:
            nodes, values = model.nodes, np.array([model.unbiased, model.noise, model.spot], np.float32)
            count, size, persistence = model.unbiased @ (model.room > 0), model.spot.sum(), 1
        return cls(nodes, values, np.array([[factor * count, np.sqrt(size), persistence]]))

    @classmethod
    def summed(cls, parts: Iterable[tuple[Ints, "Tally"]], side: int) -> "Tally":
        """From tallies, each with the numbers of its periods. It holds one at a time."""
        sums, seen = np.zeros((3, 2 * side * side)), np.zeros(2 * side * side, bool)
        numbers, periods = [], []
        for members, part in parts:
            seen[part.nodes] = True
            for row, values in zip(sums, part.values, strict=True):
                np.add.at(row, part.nodes, values.astype(float, copy=False))
            numbers.append(members)
            periods.append(part.periods)
        nodes, order = np.flatnonzero(seen), np.concatenate(numbers).argsort()
        return cls(nodes, sums.take(nodes, axis=1).astype(np.float32), np.concatenate(periods)[order])

    def model(self, like: Model) -> Model:
        """`like` is any of the periods. The means are exactly the sum of theirs, for every place.

        So are the variances, but for the errors that recur: those take the size of a place's errors to vary
        from period to period as the whole area's do.
        """
        _, size, persistence = self.periods.T
        weight = (size + 1e-9) / np.linalg.norm(size + 1e-9)
        recurring = (np.sqrt(persistence) @ weight) ** 2
        counts, variance, scatter = self.values.astype(float)
        if not isinstance(like, Belief):
            return SummedRegions(self.nodes, like.side, like.support, counts, variance, recurring * scatter)
        tree = Tree(self.nodes[1::4] >> 2)
        _hand_down(tree, like.room(tree.nodes), counts, variance, scatter)
        growth = 1 - persistence @ weight**2 + recurring
        return replace(
            like,
            tree=tree,
            mean=counts,
            variance=growth * variance,
            persistence=recurring / growth,
            summed_scatter=growth * scatter,
        )

    def to_bytes(self) -> bytes:
        """Counts keep seven digits. The rest is kept to 1%, as ratios to them, which compress well."""
        bits = self.values.astype("<f4").view("<u4")
        coarse = ((bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS).astype("<u2")
        ratios = np.stack([coarse[1] - coarse[0], coarse[2] - coarse[0]], axis=1).view("<u4")[:, 0]
        columns = np.array([np.diff(self.nodes, prepend=0), bits[0], ratios], "<u4")
        planes = columns.view(np.uint8).reshape(3, -1, 4).transpose(0, 2, 1)
        body = self.periods.astype("<f8").tobytes() + planes.tobytes()
        packed: bytes = pa.compress(body, "zstd", asbytes=True)  # several times quicker to read than zlib
        return _HEADER.pack(len(self.periods), len(self.nodes), zlib.crc32(packed)) + packed

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Tally | None":
        """None if they are missing or damaged."""
        periods, nodes, checksum = _HEADER.unpack_from(packed.ljust(_HEADER.size, b"\0"))
        if not nodes or zlib.crc32(packed[_HEADER.size :]) != checksum:
            return None
        try:
            body = pa.decompress(packed[_HEADER.size :], 24 * periods + 12 * nodes, "zstd")
        except (OSError, MemoryError):
            return None
        planes = np.frombuffer(body, np.uint8, offset=24 * periods).reshape(3, 4, nodes)
        columns = np.empty((3, nodes, 4), np.uint8)
        for byte in range(4):
            columns[:, :, byte] = planes[:, byte]
        steps, counts, _ = bits = columns.view("<u4")[:, :, 0]
        coarse = (counts + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
        rest = [(coarse + ratio) << _DROPPED_BITS for ratio in (bits[2], bits[2] >> 16)]
        facts = np.frombuffer(body, "<f8", 3 * periods).reshape(-1, 3).copy()
        return cls(steps.cumsum(dtype=np.int64), np.array([counts, *rest], "<u4").view("<f4"), facts)


def _hand_down(tree: Tree, room: Array, counts: Floats, variance: Floats, scatter: Floats) -> None:
    """In place. What periods hold in a node that others split goes to its children, as they spread it."""
    held = counts.copy()
    for rows, inner in reversed(tree.levels):
        held[inner] += total(fours(held)[rows])
    moving = variance * counts / held.clip(1e-300)
    for rows, inner in tree.levels:
        share = fours(room)[rows] / room[inner, None].clip(1e-300)
        cut = share**2 * moving[inner, None] + share * (1 - share).clip(0) * scatter[inner, None]
        fours(moving)[rows] += cut
        fours(variance)[rows] += cut
        fours(counts)[rows] += share * counts[inner, None]
        fours(scatter)[rows] += share * scatter[inner, None]
    tree.sum_upwards(counts)
