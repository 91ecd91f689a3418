"""Simulated releases: the one loop that previews, comparisons and training take a method through."""

import zlib
from collections.abc import Container, Iterable, Iterator
from typing import Any, cast

import numpy as np

from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Counts


def simulate(
    method: Method, counts: Counts, protection: Protection, periods: Iterable[int], seed: int = 0
) -> Iterator[Release]:
    """Releases the periods in turn, and learns from each."""
    for period in periods:
        curator = _curator(type(method), counts, protection, period, 0, seed)
        yield method.step(counts.periods.clock(period), curator)


def histories(
    method: Method,
    counts: Counts,
    protection: Protection,
    periods: Iterable[int],
    wanted: Container[int],
    seed: int = 0,
) -> Iterator[Any]:
    """What the method prepares for each period. It is None for those that are not `wanted`."""
    for period in periods:
        when = counts.periods.clock(period)
        yield method.prepare(when) if period in wanted else None
        if method.learns:
            curator = _curator(type(method), counts, protection, period, 0, seed)
            if method.learns_exact_counts:  # so it needs no release
                method.learn(when, cast(Release, None), curator)
            else:
                method.advance(when, curator)


def redraw(
    method: type[Method],
    prepared: Any,
    counts: Counts,
    protection: Protection,
    period: int,
    draw: int,
    seed: int = 0,
) -> Release:
    """Another release of a period, from what a method of the same family had `prepared` for it."""
    curator = _curator(method, counts, protection, period, draw, seed)
    return method(setting_of(counts)).release(prepared, curator)


def history_key(method: type[Method], protection: Protection) -> tuple[str, Protection | None]:
    """Equal for runs that learn the same thing, which need be learnt only once."""
    return method.family(), None if method.learns_exact_counts else protection


def setting_of(counts: Counts) -> Setting:
    return Setting(counts.grid.side, counts.periods.hours)


def _curator(
    method: type[Method], counts: Counts, protection: Protection, period: int, draw: int, seed: int
) -> PreviewCurator:
    """Its noise does not depend on what else is simulated, or in which order."""
    family = zlib.crc32(f"{method.family()} {protection.scale}".encode())
    rng = np.random.default_rng([seed, family, period, draw])
    return PreviewCurator(counts.raster(period), protection, rng)
