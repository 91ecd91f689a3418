"""What a sequence network is shown: frames of earlier periods, and each node's own record."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import total
from veilgrid.core.time.likeness import likeness
from veilgrid.models import sequence_memory
from veilgrid.models.memory import ShareMemory
from veilgrid.models.sequence_memory import PIXELS, SequenceMemory, hours_of

STEPS = 4
QUARTER_CHANNELS = 8  # a frame's first channels come in fours, one for each quarter of a pixel
_LEAST_MEAN = 0.5  # a split takes three points, so a node that expects fewer than this stays whole
_LEAST_HAZARDOUS = 0.05
_EVEN = np.float32(0.25)


class Question(NamedTuple):
    """`features` has a row for each of the `nodes` that might split. `expected` are counts in pixels."""

    frames: Floats
    nodes: Ints
    features: Floats
    expected: Floats


def question(
    when: datetime, period_hours: float, base: Forecast, memory: SequenceMemory, shares: ShareMemory
) -> Question:
    """About the period for which the tree network forecasts `base`."""
    mean = sequence_memory.filled_down(
        base.tree.nodes, base.mean, np.broadcast_to(_EVEN, shares.shares.shape)
    )
    inner, ages = mean[: len(shares.shares)], memory.ages()
    nodes = np.union1d(quadtree.ROOT, np.flatnonzero(inner > _LEAST_MEAN))
    own, loose, tight = _hazards(base, inner)
    chance = 1 - np.exp(-loose[nodes])

    weights = _kernels(hours_of(when), base.total, memory, ages)
    weight = weights.sum(1)
    often = (memory.times_split(nodes, weights) + 0.5 * chance.clip(0.02, 0.98)[:, None]) / (weight + 0.5)
    # Points that come in clumps split more nodes than the forecast explains.
    levels, parents = quadtree.level(nodes), np.searchsorted(nodes, nodes >> 2)
    excess, doubt = often[:, -1] - chance, chance * (1 - chance)
    level_excess = np.bincount(levels, excess) / (np.bincount(levels, doubt) + 1)

    split_shares, looseness = base.splitting(nodes)
    hazards = _log(np.array([loose[nodes], tight[nodes], own[nodes]]).clip(max=50), 1e-3)
    room = quadtree.depth_of(base.side) - levels
    each = [
        *hazards,
        *(np.log(often / (1.001 - often)).T / 3),
        2 * chance - 1,
        hazards[0, parents],
        excess[parents],
        np.arcsinh(level_excess)[levels],
        _log(mean[nodes]),
        _log(mean[nodes] / mean[nodes[parents]].clip(1e-9)),
        2 * total(split_shares**2) - 1,
        _log(looseness, 1e-3) + 1,
        _log(total(shares.long[1][nodes]), 1) - 2,
        _log(((shares.misses[0] + 0.05) / (shares.misses[1] + 1)).clip(0))[levels] + 1,
        levels / 4 - 1,
        room.clip(max=8) / 4 - 1,
        room == 1,
    ]
    volumes = np.log((memory.totals + 3) / (base.total + 3))
    clumping = weights[3] @ memory.clumping
    whole = [
        *(np.log1p(weight[3:]) / 2 - 1),
        *np.arcsinh(weights @ volumes / (weight + 0.1)),
        _log(base.total, 1) - 1.5,
        _log(base.total_variance / (base.total + 1) ** 2) + 1,
        weights[2] @ (memory.noise == 0) / (weight[2] + 1e-9),
        _log(weights[2] @ memory.noise / (weight[2] + 1e-9), 1),
        np.arcsinh(clumping[0] / (clumping[1] + 1)) / 2,
        np.log(np.clip(period_hours, 1 / 6, 24)) / 2,
    ]
    features = np.hstack([np.transpose(each), np.tile(whole, (len(nodes), 1))], dtype=np.float32)

    expected = mean[PIXELS] + np.float32(1e-6)
    steps = _steps(hours_of(when), period_hours, memory, ages)
    frames = _frames(memory, steps, expected, sequence_memory.level_frame(nodes, chance))
    return Question(frames * np.isfinite(ages[steps])[:, None, None, None], nodes, features, expected)


def _log(values: Array | float, floor: float = 0.01) -> Floats:
    return np.log(values + floor) / 3


def _hazards(base: Forecast, mean: Floats) -> tuple[Floats, Floats, Floats]:
    """Roughly −log of the chance that a node passes the test of uniformity, indexed by node.

    First for the node's own test; then for all tests at and under it, with and without the shares' doubt.
    """
    nodes = np.flatnonzero(mean > _LEAST_HAZARDOUS)
    count, (shares, looseness) = mean[nodes].astype(float), base.splitting(nodes)
    enough = 1 - np.exp(-count) * (1 + count + count**2 / 2)
    purity = total(shares**2)
    unevenness = 4 * np.array([purity + looseness * (1 - purity), purity]) - 1
    statistic = 3 + (np.hypot(count, 3) - 1) * unevenness
    hazards = np.zeros((2, len(mean)), np.float32)
    hazards[:, nodes] = -np.log(1 + 1e-9 - enough * (1 - np.exp(-0.05 * (statistic / 3) ** 3))).clip(max=0)
    own = hazards[0].copy()
    for first in 4 ** np.arange(quadtree.depth_of(base.side) - 1)[::-1]:
        hazards[:, first : 2 * first] += total(hazards[:, 4 * first : 8 * first].reshape(2, -1, 4))
    return own, hazards[0], hazards[1]


def _kernels(hour: float, volume: float, memory: SequenceMemory, ages: Floats) -> Floats:
    """Weights of the remembered periods: four by recency, then by like hours, like totals, and both."""
    recent = 0.5 ** (ages / np.array([0.2, 3, 24, 500])[:, None])
    now, hours = np.array([hour % 168]), memory.hours % 168
    near, wide = likeness(now, hours, 1.2, "type")[0], likeness(now, hours, 3, "all")[0]
    apart = np.log((memory.totals + 3) / (volume + 3)) ** 2
    alike = [near, wide * np.exp(-apart / 0.3), np.exp(-apart / 0.12)]
    return np.vstack([recent, alike * recent[-1]])


def _steps(hour: float, period_hours: float, memory: SequenceMemory, ages: Floats) -> Ints:
    """The slots of a day before, or a week for long periods, and of the latest periods."""
    before = hour - (24 if STEPS * period_hours <= 24 else 168)
    nearest = np.where(np.isfinite(ages), abs(memory.hours - before), np.inf).argmin()
    return np.append(nearest, (memory.periods[0] - np.arange(STEPS - 1, 0, -1)) % len(ages))


def _frames(memory: SequenceMemory, steps: Ints, expected: Floats, levels: Floats) -> Floats:
    """(steps, y, x, channels): how each period departs from what is now expected, and what is expected."""
    counts, volume = memory.counts[steps], (memory.totals[steps, None, None] + 1) / (expected.sum() + 1)
    scaled = expected * volume
    channels = [
        *np.moveaxis(memory.levels[steps] - levels, -1, 0) / 2,
        *np.moveaxis(levels, -1, 0) / 4 - 1,
        2 * np.log((counts + 3) / (scaled + 3)),
        np.arcsinh((counts - scaled) / np.sqrt(scaled + 0.3)),
        _log(expected, 0.1),
        np.log(volume) / 2,
        _log(memory.noise[steps, None, None], 0.3),
    ]
    return np.stack(np.broadcast_arrays(*channels), -1, dtype=np.float32)
