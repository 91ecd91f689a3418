"""Random synthetic cities, as varied as possible, for pretraining. No real data went into them."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
from scipy import ndimage, signal

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.space import quadtree

PERIOD_HOURS = (1 / 6, 1 / 4, 1 / 2, 1, 1, 1, 1, 1, 1, 1, 2, 6, 24)
# Kinds of trip: (peak hour, spread in hours, weight on weekdays, weight at weekends).
_TRIPS = np.array(
    [
        (8, 1.2, 1, 0.15),
        (17.5, 1.7, 1, 0.3),
        (13.5, 3.5, 0.7, 1),
        (21, 2.3, 0.6, 0.8),
        (24.5, 2, 0.2, 1),
        (14, 9, 0.3, 0.3),
    ]
)
_MONDAY = datetime(2024, 1, 1)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_clock(rng: np.random.Generator, period_hours: float, periods: int) -> list[datetime]:
    first = _MONDAY + timedelta(days=int(rng.integers(7)), hours=int(rng.integers(24)) * (rng.random() < 0.3))
    return [first + timedelta(hours=period_hours * index) for index in range(periods)]


def trip_volumes(rng: np.random.Generator, clock: list[datetime], period_hours: float) -> Floats:
    """Each kind of trip's rate in each period, (periods, kinds), with a mean total near one."""
    hours = (clock[0] - _MONDAY).total_seconds() / 3600 + period_hours * np.arange(len(clock) + 1)
    week = np.arange(168 * 6) / 6
    # Some data is stamped in another zone's time, and some has no rhythm.
    shift = rng.uniform(-12, 12) if rng.random() < 0.15 else rng.normal(0, 0.5)
    flat = log_uniform(rng, 0.3, 30) if rng.random() < 0.15 else log_uniform(rng, 0.003, 0.1)
    trend = rng.normal(0, 0.07) * np.array([-2, -1, 0, 1, 2, 1, -1])
    rhythms = []
    for peak, spread, weekday, weekend in _TRIPS:
        days = np.roll(np.repeat([weekday, weekend], [5, 2]), -(peak > 23).astype(int))
        days = days * np.exp(trend + rng.normal(0, 0.08, 7) + np.repeat(rng.normal(0, 0.4, 2), [5, 2]))
        apart = (week[:, None] - 24 * np.arange(7) - peak - shift - rng.normal(0, 0.5) + 84) % 168 - 84
        bumps = np.exp(-0.5 * (apart / spread / log_uniform(rng, 0.7, 1.4)) ** 2)
        rhythms.append(bumps @ days * rng.gamma(1.2) * (0.3 if spread > 5 or peak > 23 else 1))
    rhythm = np.transpose(rhythms)
    rhythm += flat * rhythm.mean(0)
    running = np.vstack([np.zeros(len(_TRIPS)), rhythm.cumsum(0)]) / rhythm.sum(1).mean() / 6
    passed = running[np.rint(hours % 168 * 6).astype(int)] + (hours // 168)[:, None] * running[-1]
    volumes = np.diff(passed, axis=0).clip(1e-9) / period_hours

    mood = log_uniform(rng, 0.3, 1.6)
    level = np.zeros(len(clock))
    for memory, size in ((0.3, 0.08), (3, 0.25), (20, 0.25), (300, 0.3)):
        level += _drift(rng, len(clock), memory / period_hours) * mood * rng.uniform(0, size)
    for _ in range(rng.poisson(len(clock) * min(period_hours, 2) / 250 * mood)):  # storms and holidays
        start, length = rng.integers(len(clock)), 1 + int(log_uniform(rng, 2, 36) / period_hours)
        level += (abs(np.arange(len(clock)) - start) < length / 2) * rng.normal(-0.2, 0.6)
    for _ in range(rng.poisson(len(clock) * min(period_hours, 2) / 1200)):  # lasting changes
        level += (np.arange(len(clock)) >= rng.integers(len(clock))) * rng.normal(0, 0.7)
    return volumes * np.exp(level[:, None] + 0.12 * mood * _drift(rng, volumes.shape, 12 / period_hours))


def crowds(rng: np.random.Generator, periods: int, usual: float) -> Floats:
    """The size of a rare crowd in each period."""
    sizes = np.zeros(periods + 4)
    for start in rng.integers(periods, size=rng.poisson(periods / 200)):
        sizes[start : start + rng.choice([1, 1, 2, 4])] = usual * log_uniform(rng, 0.3, 30)
    return sizes[:periods]


def city_counts(
    rng: np.random.Generator, clock: list[datetime], period_hours: float, points: float, side: int
) -> Iterator[tuple[Ints, bool]]:
    """Each period's raster for one new city, and whether a crowd is in it."""
    ground = _ground(rng, side)
    cells = np.flatnonzero(ground > ground.mean() * 1e-3)
    stations = len(cells) < 2000
    contrast, roughness = log_uniform(rng, 0.3, 1.2), rng.uniform(0.1, 0.7) if stations else 0.15
    maps = np.array([_field(rng, side, rng.uniform(1.1, 1.7)).ravel()[cells] for _ in _TRIPS])
    maps = ground.ravel()[cells] * np.exp(contrast * maps + roughness * rng.normal(size=maps.shape))
    maps = (maps / maps.sum(1, keepdims=True)).astype(np.float32)
    volumes = (points * trip_volumes(rng, clock, period_hours)).astype(np.float32)

    # Local swings over hours, days and weeks, on a coarser grid for speed.
    y, x = np.divmod(cells, side)
    block = (y * 64 // side) * 64 + x * 64 // side
    fields = np.array([_field(rng, 64, rng.uniform(0.5, 1.3)).ravel() for _ in range(72)], np.float32)
    swings = [
        _drift(rng, (len(clock), 24), memory / period_hours) * log_uniform(rng, low, high) / np.sqrt(24)
        for memory, low, high in ((log_uniform(rng, 0.5, 3), 0.08, 0.45), (20, 0.03, 0.25), (500, 0.03, 0.35))
    ]
    group = rng.uniform(0, 0.3) * (rng.random() < 0.6)
    sizes, centre, spread = crowds(rng, len(clock), points), np.zeros(2), 1.0
    for index, swing in enumerate(np.hstack(swings).astype(np.float32)):
        rate = (volumes[index] @ maps * np.exp(swing @ fields)[block]).cumsum(dtype=float)
        parties = rng.poisson(rate[-1] * (1 - group))
        drawn = cells[np.searchsorted(rate, np.sort(rng.random(parties)) * rate[-1])]
        drawn = np.repeat(drawn, rng.geometric(1 - group, parties))
        if sizes[index]:
            if sizes[index] != sizes[index - 1]:
                centre, spread = rng.uniform(0, side, 2), side * log_uniform(rng, 0.002, 0.03)
            crowd = rng.normal(centre, spread, (int(sizes[index]), 2)).clip(0, side - 1).astype(int)
            drawn = np.concatenate([drawn, crowd[:, 0] * side + crowd[:, 1]])
        yield np.bincount(drawn, minlength=side**2).reshape(side, side), bool(sizes[index])


def tracked(
    rng: np.random.Generator, rasters: Iterator[tuple[Ints, bool]], reports: int
) -> Iterator[tuple[Ints, bool]]:
    """Makes each point a vehicle that reports about so many positions. Some stay put for periods."""
    resting, stays, speed = rng.uniform(0.05, 0.6), rng.uniform(0.1, 0.95), log_uniform(rng, 0.001, 0.015)
    parked = np.empty((0, 2))
    for counts, crowded in rasters:
        side = len(counts)
        places = np.argwhere(counts).repeat(counts[counts > 0], 0) + 0.5
        chance = rng.random(len(places))
        moving = places[chance > resting]
        parked = np.vstack([parked[rng.random(len(parked)) < stays], places[chance < resting * (1 - stays)]])
        heading = np.vstack([rng.normal(0, speed * side, moving.shape), np.zeros_like(parked)])
        trails = np.vstack([moving, parked]) + heading * (np.arange(reports)[:, None, None] - reports / 2)
        y, x = trails[rng.random(trails.shape[:2]) < 0.9].clip(0, side - 1).astype(int).T
        yield quadtree.cell_counts(x, y, side), crowded


def _drift(rng: np.random.Generator, shape: int | tuple[int, ...], memory: float) -> Floats:
    """Unit noise that forgets over `memory` steps of the first axis."""
    kept, shocks = np.exp(-1 / memory), rng.normal(size=shape)
    shocks[1:] *= np.sqrt(1 - kept**2)
    return signal.lfilter([1], [1, -kept], shocks, axis=0)


def _field(rng: np.random.Generator, side: int, smoothness: float) -> Floats:
    """A unit random field with detail at every scale."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) * side
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(side, side))) / (frequency + 1.5) ** smoothness)
    return (field - field.mean()) / field.std()


def _ground(rng: np.random.Generator, side: int) -> Floats:
    """Where trips start: districts cut by water, then either streets and venues, or stations."""
    y, x = np.mgrid[:side, :side] / side
    density = np.full((side, side), log_uniform(rng, 1e-4, 0.1))
    size, middle = log_uniform(rng, 0.04, 0.25), rng.uniform(0.25, 0.75, 2)
    for _ in range(rng.integers(1, 7)):
        turn, (cx, cy) = rng.uniform(0, np.pi), middle + rng.normal(0, size, 2)
        along = ((x - cx) * np.cos(turn) + (y - cy) * np.sin(turn)) / (size * log_uniform(rng, 0.5, 1.5))
        across = ((y - cy) * np.cos(turn) - (x - cx) * np.sin(turn)) / (size * log_uniform(rng, 0.25, 1))
        density += rng.gamma(0.7) * np.exp(-(np.hypot(along, across) ** rng.uniform(1, 3)))
    density *= np.exp(rng.uniform(0.3, 1.3) * _field(rng, side, rng.uniform(1.1, 1.8)))
    shore = _field(rng, side, 2.2)
    density *= (shore > rng.uniform(-2, 0)) & (abs(_field(rng, side, 2.5)) > rng.uniform(-0.05, 0.15))
    density = density.ravel() + 1e-9
    if rng.random() < 0.45:
        count = int(log_uniform(rng, 15, 700))
        chance = density ** rng.uniform(0.4, 0.8)
        places = rng.choice(side**2, 2 * count, p=chance / chance.sum())
        # Stations keep their distance from each other.
        gap = max(1, int(np.sqrt(chance.sum() ** 2 / (chance @ chance) / count) * rng.uniform(0.1, 0.7)))
        places = rng.permutation(
            places[np.unique(places // side // gap * side + places % side // gap, return_index=True)[1]]
        )[:count]
        ground = np.zeros(side**2)
        ground[places] = density[places] / chance[places] * rng.lognormal(0, rng.uniform(0.4, 1), len(places))
        return ground.reshape(side, side)
    turn, block = rng.uniform(0, np.pi), log_uniform(rng, 1.5, 10) / side
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    streets = (along % block < 1 / side) | (across % (block * rng.uniform(1, 3)) < 1 / side)
    density *= (streets.ravel() + log_uniform(rng, 0.02, 1)) * rng.lognormal(
        0, rng.uniform(0.2, 0.9), side**2
    )
    venues = np.zeros(side**2)
    chance = density ** rng.uniform(0.1, 0.8)
    places = rng.choice(side**2, rng.integers(2, 40), p=chance / chance.sum())
    venues[places] = rng.lognormal(0, 1.2, len(places))
    venues *= density.sum() / venues.sum() * log_uniform(rng, 0.02, 0.3)
    return density.reshape(side, side) + ndimage.gaussian_filter(
        venues.reshape(side, side), rng.uniform(0.3, 1.2)
    )
