"""The tree network: its inputs, and a forward pass that runs on numpy arrays and torch tensors alike.

Two small networks weigh a memory's summaries. One gives the period's total. The other is shared by
every split of the quadtree, and treats the four children alike.
"""

from datetime import datetime
from functools import cache
from typing import Any

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import total
from veilgrid.models.memory import LONG_HALF_LIFE, Reading, ShareMemory
from veilgrid.models.weights import Weights

TOTAL_DEPARTURES, SPLIT_DEPARTURES = 16, 8


def total_inputs(reading: Reading, when: datetime, period_hours: float, age: int) -> Floats:
    """One row for each series: the log of its base, the departures, then all else."""
    turn = (when.hour + when.minute / 60 + period_hours / 2) / 24 * 2 * np.pi * np.arange(1, 4)
    clock = np.concatenate([np.sin(turn), np.cos(turn)]) * (period_hours < 12)
    day = np.eye(7)[when.weekday()]
    calendar = np.array([*clock, day[0], *day[4:], *_history(period_hours, age)])
    rows = [
        np.log(reading.base) / 4,
        *reading.departures,
        *reading.weights,
        *(np.log(1.001 - reading.weights) / 4),
        *reading.unruliness,
        np.arcsinh(reading.estimate / reading.deviation) / 3,
    ]
    return np.hstack([np.transpose(rows), np.tile(calendar, (len(reading.base), 1))]).astype(np.float32)


def split_inputs(
    memory: ShareMemory,
    reading: Reading,
    splits: Ints,
    masses: Floats,
    volume: float,
    period_hours: float,
    age: int,
) -> tuple[Floats, Floats]:
    """The inputs of each child, (splits, 4, n), laid out as for totals; and those of each split."""
    children, levels = quadtree.children(splits), quadtree.level(splits)
    neighbours = _neighbours(int(np.sqrt(len(masses) // 2)))[:, children]
    mass = masses[splits]
    beside = np.log(4 * masses[neighbours] / mass[:, None] + 0.02) / 3
    around = np.log(masses[neighbours >> 2] / mass[:, None] + 0.02) / 3
    each = [
        np.log(reading.base) / 4,
        *reading.departures,
        *reading.weights,
        reading.base,
        np.log(reading.deviation) / 3 + 1,
        np.arcsinh(reading.estimate / reading.deviation) / 3,
    ]
    for west_east, south_north, corner in (beside, around):
        each += [np.maximum(west_east, south_north), np.minimum(west_east, south_north), corner]
    # A child that divides unevenly, beyond doubt, cannot be empty.
    inner = np.where(children < len(memory.shares), children, 0)
    each += [3 * total(memory.shares[inner] ** 2) - 1, np.log1p(total(memory.long[1][inner]) / 40) / 3]

    # Where well-measured splits give nearly all to one child, the places are points, such as stations.
    trust = mass / (total(reading.deviation**2) + 0.01) * (total(reading.deviation**2) < 0.2)
    purity = total(reading.base**2 - reading.deviation**2 / 2)
    by_level = np.bincount(levels, trust * purity, 12), np.bincount(levels, trust, 12)
    pure = (by_level[0] + 0.4) / (by_level[1] + 1)
    pure_below = (by_level[0][3:].sum() + 0.4) / (by_level[1][3:].sum() + 1)
    whole = [
        levels / 4 - 1,
        levels == 0,
        np.log(mass * volume + 1e-3) / 4,
        np.log(mass * 4.0**levels + 1e-3) / 4,
        np.log(mass / masses[np.maximum(splits >> 2, 1)]) / 2,
        np.log(masses[np.maximum(splits >> 2, 1)] / masses[np.maximum(splits >> 4, 1)]) / 2,
        *reading.unruliness,
        3 * pure[levels] - 1.5,
        3 * pure[np.maximum(levels - 1, 0)] - 1.5,
        *np.broadcast_arrays(3 * pure_below - 1.5, *_history(period_hours, age), levels)[:-1],
    ]
    return np.stack(each, -1, dtype=np.float32), np.stack(whole, -1, dtype=np.float32)


def predict_total(weights: Weights, inputs: Any) -> tuple[Any, Any]:
    """The log of the mean, and of the squared relative error of the rate."""
    hidden = _layer(weights, "total.2", _layer(weights, "total.1", inputs).clip(min=0)).clip(min=0)
    outputs = _layer(weights, "total.out", hidden)
    return _gated(inputs, outputs, TOTAL_DEPARTURES), outputs[..., -1] - 2


def predict_splits(weights: Weights, each: Any, whole: Any) -> tuple[Any, Any]:
    """The children's logits, and the log of each split's concentration."""
    hidden = (_layer(weights, "split.each", each) + _layer(weights, "split.whole", whole)[:, None]).clip(
        min=0
    )
    for name in ("split.1", "split.2"):
        siblings = _layer(weights, f"{name}.siblings", total(hidden.swapaxes(1, 2)) / 4)
        hidden = hidden + (_layer(weights, name, hidden) + siblings[:, None]).clip(min=0)
    outputs = _layer(weights, "split.out", hidden)
    return _gated(each, outputs, SPLIT_DEPARTURES), total(outputs[..., -1]) / 4 + 2


def _layer(weights: Weights, name: str, inputs: Any) -> Any:
    outputs = inputs.reshape(-1, inputs.shape[-1]) @ weights[f"{name}.weight"]
    outputs += weights[f"{name}.bias"]
    return outputs.reshape(*inputs.shape[:-1], -1)


def _gated(inputs: Any, outputs: Any, departures: int) -> Any:
    """The log of the base, plus as much of each departure as the network lets through, plus a correction."""
    gated = (inputs[..., 1 : 1 + departures] * outputs[..., :departures]).sum(-1)
    return 4 * inputs[..., 0] + gated + outputs[..., departures]


def _history(period_hours: float, age: int) -> tuple[float, float]:
    remembered = min(age * min(period_hours, 1), LONG_HALF_LIFE)
    return np.log(np.clip(period_hours, 1 / 6, 24)) / 2, np.log1p(remembered) / 3 - 1


@cache
def _neighbours(side: int) -> Array:
    """Each node's three neighbours that are not its siblings; nearer nodes stand in at the area's edge."""
    table = np.ones((3, 2 * side**2), np.int32)
    for size in 2 ** np.arange(1, quadtree.depth_of(side) + 1):
        nodes, steps = quadtree.z_order(int(size)) + size**2, np.arange(size)
        outward = (steps + 2 * (steps & 1) - 1).clip(0, size - 1)
        table[:, nodes] = nodes[:, outward], nodes[outward], nodes[outward][:, outward]
    return table
