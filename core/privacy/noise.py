"""The one place where raw counts meet noise. docs/privacy.md gives the argument for it."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.privacy.measurements import Measurements, noise_variance
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space import quadtree


@dataclass(frozen=True)
class Plan:
    """Disjoint quadtree nodes to count, and the share of their remaining budget for a first look."""

    nodes: Ints
    look: float = 0.0


# Given a plan, its looks and their noise scale: finer nodes for the places that deserve them, if any.
Refine = Callable[[Plan, Ints, float], Plan | None]


class Curator(ABC):
    """Holds one period's raster of raw counts and spends its budget, once."""

    def __init__(self, counts: Ints, protection: Protection) -> None:
        self.protection = protection
        self._counts = counts
        self._spent = False

    def measure(self, plan: Plan, refine: Refine | None = None) -> Measurements:
        """Counts the plan's nodes, with a first look that is free wherever it changes nothing.

        A look is the final noisy count plus more noise (gradual release: Koufogiannis, Han and Pappas
        2016), so publishing both costs no more than the final count. Where `refine` splits a node, its
        final count is dropped unseen, the look is charged, and the rest goes to the finer nodes.
        """
        if self._spent:
            raise RuntimeError("This period's budget is already spent.")
        self._spent = True
        depth, running = quadtree.depth_of(len(self._counts)), quadtree.running_sums(self._counts)
        scale, parents, taken = self.protection.scale, quadtree.ROOT, []
        while True:
            nodes, share = plan.nodes.copy(), plan.look
            _require_tiling(nodes, parents, depth)
            first, end = quadtree.cell_runs(nodes, depth)
            noisy = self._add_noise(running[end] - running[first], scale)
            finer = None
            if refine and 0 < share < 1:
                looks = self._blur(noisy, scale, scale / share)
                finer = refine(plan, looks.copy(), scale / share)
            if finer is None:
                taken.append((nodes, noisy, np.full(len(nodes), scale), np.ones(len(nodes), bool)))
                nodes, noisy, scales, final = map(np.concatenate, zip(*taken, strict=True))
                return Measurements(nodes, noisy, scales, final)
            split = np.isin(nodes, quadtree.ancestors(finer.nodes))
            taken.append(
                (nodes, np.where(split, looks, noisy), np.where(split, scale / share, scale), ~split)
            )
            plan, parents, scale = finer, nodes[split], scale / (1 - share)

    def exact(self) -> Ints:
        """The raw counts, for methods that exist only to be compared with."""
        raise VeilgridError("This method reads exact counts, so it cannot be published.")

    def _blur(self, noisy: Ints, scale: float, wider: float) -> Ints:
        """Turns discrete Laplace noise of `scale` into discrete Laplace noise of scale `wider`."""
        # Rounded down, since blurring more often than needed is the safe side.
        blurred = self._uniform(len(noisy)) >= noise_variance(scale) / noise_variance(wider) - 1e-12
        looks = noisy.copy()
        looks[blurred] = self._add_noise(noisy[blurred], wider)
        return looks

    @abstractmethod
    def _add_noise(self, counts: Ints, scale: float) -> Ints: ...

    @abstractmethod
    def _uniform(self, size: int) -> Floats: ...


class ReleaseCurator(Curator):
    """Draws OpenDP's exact discrete Laplace noise. It takes no seed."""

    def _add_noise(self, counts: Ints, scale: float) -> Ints:
        return np.array(_opendp_laplace(scale)(counts.astype(np.int64)), np.int64)

    def _uniform(self, size: int) -> Floats:
        return (np.frombuffer(secrets.token_bytes(8 * size), np.uint64) >> 11) / 2.0**53


@lru_cache(maxsize=64)
def _opendp_laplace(scale: float) -> Any:
    from opendp import domains, measurements, metrics, mod  # slow to import, and previews never need it

    mod.enable_features("contrib")
    space = domains.vector_domain(domains.atom_domain(T="i64")), metrics.l1_distance(T="i64")
    # Rounded up, so that floating-point division never spends more than the budget.
    return measurements.make_laplace(*space, scale=scale * (1 + 1e-12))


def _require_tiling(nodes: Ints, parents: Ints, depth: int) -> None:
    """Each row may be counted once a round, and only where budget is left."""
    levels = quadtree.level(nodes)
    if len(nodes) and nodes.min() > 0 and np.all(nodes >> 2 * levels == 1) and levels.max() <= depth:
        first, end = map(np.sort, quadtree.cell_runs(nodes, depth))
        open_first, open_end = map(np.sort, quadtree.cell_runs(parents, depth))
        home = np.searchsorted(open_first, first, side="right") - 1
        disjoint = np.all(first[1:] >= end[:-1])
        inside = home.min() >= 0 and np.all(end <= open_end[home])
        if disjoint and inside and (end - first).sum() == (open_end - open_first).sum():
            return
    raise RuntimeError("The nodes to count must tile the part of the area that has budget left.")
