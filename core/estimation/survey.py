"""The survey: one fine map of all a run's periods, which shows the streets and stations that none does alone.

Sizes are in noise scales, so that one set of rules serves every epsilon and every cap.
"""

import numpy as np

from veilgrid.core.answers.belief import Belief
from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.estimation.denoising import denoise
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.privacy.measurements import Measurements, noise_variance
from veilgrid.core.privacy.noise import Plan
from veilgrid.core.privacy.span_curator import SpanCurator
from veilgrid.core.space import quadtree
from veilgrid.core.space.grid import SIDES
from veilgrid.core.space.summed_area import SummedArea
from veilgrid.core.space.tree import Tree, fours, total

_FEWEST_PERIODS, _REMEMBERED_PERIODS = 24, 672
_TOTAL_SHARE = 0.01
_FIRST_REGION = 100  # the mean count of a region of the first round
# For each round: its look's share of the budget that is left, the look that splits a region, and the mean
# count of the parts.
_ROUNDS = ((0.25, 2, 14), (0.3, 3, 2), (0.45, 4, 1 / 3))
_FINEST_START = 4  # a level. Few large regions keep large sums sharp
_MOST_STEPS = 5
_MOST_REGIONS = 250_000  # in one round; a draw of noise takes some microseconds
_RINGS = (1, 3, 9)  # the reach of a region's neighbourhoods, in its own sides


def is_worth_taking(periods: int, known_periods: int) -> bool:
    """For a run of so many periods, by a forecaster that has learnt from so many."""
    return periods >= max(_FEWEST_PERIODS, min(known_periods, _REMEMBERED_PERIODS) / 2)


def survey_side(side: int) -> int:
    """Sums over many periods are sharp enough to show where in a cell its rows lie."""
    return min(4 * side, max(SIDES))


def take_survey(curator: SpanCurator, periods: int, sites: Bools | None) -> Measurements:
    """Counts the whole span in regions that shrink towards its rows, or with `sites` one by one."""
    rows = curator.whole(_TOTAL_SHARE).measure(Plan(quadtree.ROOT)).noisy[0]
    signal = max(rows / curator.protection.scale, 1)
    # The more rows there are, the smaller a share maps them well enough. Few periods differ little from it.
    # Nor does one period of a sample of each person's rows say as much about all of them.
    share = np.clip(0.24 * (signal / 1e4) ** -0.22, 0.08, 0.36) * (1.6 if curator.protection.in_all else 1)
    share = float(max(share, 0.85 / periods**0.4))
    surveyor = curator.whole(share)
    if sites is not None:
        return surveyor.measure(Plan(_one_site_each(sites)))
    depth, rounds = quadtree.depth_of(curator.fine_side), list(_ROUNDS)

    def refine(plan: Plan, looks: Ints, scale: float) -> Plan | None:
        _, limit, part = rounds.pop(0)
        room = depth - quadtree.level(plan.nodes)
        split = (looks > limit * scale) & (room > 0)
        if not split.any():
            return None
        parts = looks[split] / (part * scale * plan.look / (1 - plan.look))
        most = np.minimum(room[split], _MOST_STEPS)
        while (4 ** (steps := _levels(parts).clip(1, most))).sum() > _MOST_REGIONS and steps.max() > 1:
            parts /= 2
        return Plan(quadtree.descendants(plan.nodes[split], steps), rounds[0][0] if rounds else 0)

    level = int(np.clip(_levels(np.array(signal * share / _FIRST_REGION)), 2, min(depth, _FINEST_START)))
    return surveyor.measure(Plan(np.arange(4**level, 2 * 4**level), rounds[0][0]), refine)


def survey_belief(measured: Measurements, side: int, setting: Setting) -> Belief:
    """Each region is denoised among its like, and then made to agree with the looks above it."""
    tree = Tree(quadtree.ancestors(measured.nodes[measured.final]))
    at, final = tree.find(measured.nodes), measured.final
    look, precision, mean, variance = np.zeros((4, len(tree.nodes)))
    look[at[~final]] = measured.noisy[~final]
    precision[at[~final]] = 1 / (noise_variance(measured.scale[~final]) + 1e-6)
    zoom, support = side // setting.side, setting.support
    if support is not None:
        support = quadtree.refined(support, zoom)
        final = final & (quadtree.node_sums(support)[measured.nodes] > 0)
    regions, noisy, scale = at[final], measured.noisy[final], measured.scale[final]

    mean[regions] = np.where(noisy > 2 * scale, noisy, 0.1 * noisy.clip(0))
    nearby = [*_rings(tree, mean, regions, side), _inherited(tree, look)[regions]]
    context = np.column_stack([*np.log(nearby / scale + 0.02), quadtree.level(tree.nodes[regions])])
    for value in np.unique(scale):
        like = scale == value
        mean[regions[like]], variance[regions[like]] = denoise(noisy[like], value, context[like])
    return Belief(side, tree, *_agreed(tree, mean + 1e-9, variance + 1e-9, look, precision), 0, support, zoom)


def _levels(parts: Floats) -> Ints:
    return np.rint(np.log2(parts) / 2).astype(int)


def _one_site_each(sites: Bools) -> Ints:
    tree = Tree(np.flatnonzero(quadtree.node_sums(sites) > 1))
    return tree.nodes[tree.leaf]


def _rings(tree: Tree, counts: Floats, regions: Ints, side: int) -> list[Floats]:
    """What each region would hold at the density of each ring around it."""
    table, boxes = SummedArea(tree.spread(counts, side)), quadtree.boxes(tree.nodes[regions], side)
    size = boxes[:, 2] - boxes[:, 0]
    rings, inside, inner_area = [], counts[regions], size**2
    for reach in _RINGS:
        wide = (boxes + reach * size[:, None] * np.array([-1, -1, 1, 1])).clip(0, side)
        held, area = table.sums(wide), (wide[:, 2:] - wide[:, :2]).prod(1)
        rings.append((held - inside).clip(0) / (area - inner_area).clip(1) * size**2)
        inside, inner_area = held, area
    return rings


def _inherited(tree: Tree, look: Floats) -> Floats:
    """Each node's even share of the nearest look above it."""
    shares = look.clip(0)
    for rows, inner in tree.levels:
        fours(shares)[rows] = np.where(fours(look)[rows] > 0, fours(look)[rows], shares[inner, None] / 4)
    return shares


def _agreed(
    tree: Tree, mean: Floats, variance: Floats, look: Floats, precision: Floats
) -> tuple[Floats, Floats]:
    """Gaussian smoothing on the tree, from the leaves' moments, in which no mean turns negative."""
    summed_mean, summed_variance = mean.copy(), variance.copy()
    for rows, inner in reversed(tree.levels):
        summed_mean[inner] = below = total(fours(mean)[rows])
        summed_variance[inner] = doubt = total(fours(variance)[rows])
        gain = doubt * precision[inner] / (1 + doubt * precision[inner])
        mean[inner], variance[inner] = below + gain * (look[inner] - below), doubt * (1 - gain)
    for rows, inner in tree.levels:
        gain = fours(variance)[rows] / summed_variance[inner, None]
        moved = fours(mean)[rows] + gain * (mean[inner] - summed_mean[inner])[:, None]
        moved = np.maximum(moved, 0.05 * fours(mean)[rows])
        fours(mean)[rows] = moved * (mean[inner] / total(moved))[:, None]
        fours(variance)[rows] = fours(variance)[rows] * (1 - gain) + gain**2 * variance[inner, None]
    return mean, variance
