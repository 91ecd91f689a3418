"""A synthetic city, with streets, rush hours, weekends and one surprise crowd. It lies in the open sea."""

from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Bools, Floats

Form = Literal["taxi", "stations"]

DEMO_BOUNDS = (-30.08, 44.95, -29.92, 45.05)  # west, south, east, north
DEMO_START = pd.Timestamp("2024-03-04")  # a Monday
DEMO_DAYS = 14
_POINTS_PER_HOUR = {"taxi": 1200.0, "stations": 60.0}
_STATIONS = 120
_SLOTS_PER_HOUR = 6
_CROWD_HOURS = 2

# Places are in the unit square, from its south-west corner.
_STADIUM = (0.27, 0.76)
# Each district has a street grid of its own: centre, radius, angle and block size.
_DISTRICTS = (
    (0.50, 0.57, 0.24, 0.45, 0.018),
    (0.23, 0.66, 0.27, 0.05, 0.030),
    (0.76, 0.72, 0.28, -0.35, 0.030),
    (0.33, 0.24, 0.27, 0.20, 0.027),
    (0.68, 0.29, 0.24, 0.75, 0.030),
)
# Each use of land: its share of trips, its hubs (x, y, spread, weight), and its peaks (hour, spread, height)
# on working days and at weekends.
_USES = (
    (
        0.40,
        ((0.22, 0.66, 0.09, 1), (0.77, 0.75, 0.09, 1), (0.35, 0.19, 0.08, 0.9), (0.66, 0.28, 0.07, 0.6)),
        ((8, 1.1, 3.0), (13, 4, 0.6), (19, 2, 0.7)),
        ((11.5, 2.5, 1.2), (19, 2.2, 1.1)),
    ),
    (
        0.33,
        ((0.51, 0.58, 0.045, 1), (0.58, 0.65, 0.025, 0.3), (0.5, 0.55, 0.13, 0.4)),
        ((17.7, 1.4, 3.4), (12.5, 2.5, 1.0)),
        ((15, 3.5, 0.6),),
    ),
    (
        0.17,
        ((0.42, 0.50, 0.02, 1), (0.43, 0.28, 0.02, 0.5), (0.68, 0.68, 0.018, 0.35)),
        ((22, 1.9, 1.6),),
        ((23.5, 2.4, 3.8), (14, 2, 0.5)),
    ),
    (
        0.10,
        ((0.55, 0.50, 0.006, 1), (0.9, 0.1, 0.012, 0.8)),
        ((8.5, 1.5, 1.4), (18, 3.5, 1.4)),
        ((16, 4.5, 1.4),),
    ),
)


def demo_city(
    form: Form = "taxi", *, days: int = DEMO_DAYS, points_per_hour: float | None = None, seed: int = 0
) -> pd.DataFrame:
    """Synthetic trips from `DEMO_START`, inside `DEMO_BOUNDS`, with the columns time, lon, lat and user.

    Taxis are hailed along the streets, and `stations` has a few fixed docks. The seed changes the trips,
    never the city.
    """
    rng = np.random.default_rng(seed)
    rate = (_POINTS_PER_HOUR[form] if points_per_hour is None else points_per_hour) / _SLOTS_PER_HOUR
    places = _addresses() if form == "taxi" else _stations()
    hours = (np.arange(days * 24 * _SLOTS_PER_HOUR) + 0.5) / _SLOTS_PER_HOUR
    weather = rng.lognormal(0, 0.08, days).repeat(24 * _SLOTS_PER_HOUR)
    since_crowd = hours - (surprise_start(days) - DEMO_START) / pd.Timedelta(hours=1)
    streams: list[tuple[Floats, Floats]] = [
        (share * weather * _rhythm(hours, working, weekend), _appeal(places, hubs))
        for share, hubs, working, weekend in _USES
    ]
    crowd = 0.7 * ((since_crowd > 0) & (since_crowd < _CROWD_HOURS))
    streams.append((crowd, _appeal(places, ((*_STADIUM, 0.012, 1),))))

    slots, spots = [], []
    for volume, appeal in streams:
        slots.append(np.arange(len(hours)).repeat(rng.poisson(rate * volume)))
        spots.append(rng.choice(len(places), len(slots[-1]), p=appeal))
    slot, spot = np.concatenate(slots), np.concatenate(spots)
    seconds = ((slot + rng.random(len(slot))) * 3600 / _SLOTS_PER_HOUR).astype(np.int64)
    order = np.argsort(seconds)
    position = places[spot[order]]
    if form == "taxi":
        position = (position + rng.normal(0, 0.0008, position.shape)).clip(0.001, 0.999)
    lon, lat = _to_degrees(position).T
    # Cubing makes a few people ride very often, as a cap on each person's rows expects.
    user = (rng.random(len(slot)) ** 3 * max(rate * 300, 10)).astype(np.int64)
    time = DEMO_START + pd.to_timedelta(seconds[order], unit="s")
    return pd.DataFrame({"time": time, "lon": lon, "lat": lat, "user": user})


def surprise_start(days: int = DEMO_DAYS) -> pd.Timestamp:
    """When a crowd that no earlier day foretells starts to leave the stadium."""
    return DEMO_START + pd.Timedelta(days=days * 3 // 4, hours=21)


def demo_streets() -> list[Floats]:
    """The two ends of each street, as rows of longitude and latitude."""
    return [_to_degrees(street[[0, -1]]) for street in _streets()]


def demo_river() -> Floats:
    """The river's outline, as rows of longitude and latitude."""
    x = np.linspace(0, 1, 80)
    centre, half_width = _river(x)
    banks = np.column_stack([x, centre + half_width]), np.column_stack([x, centre - half_width])[::-1]
    return _to_degrees(np.concatenate(banks))


def _to_degrees(position: Floats) -> Floats:
    low, high = np.reshape(DEMO_BOUNDS, (2, 2))
    return low + position * (high - low)


def _river(x: Floats) -> tuple[Floats, Floats]:
    return 0.39 + 0.035 * np.sin(7 * x + 1) + 0.1 * (x - 0.5), 0.012 + 0.016 * x


def _on_land(position: Floats) -> Bools:
    centre, half_width = _river(position[:, 0])
    return np.abs(position[:, 1] - centre) > half_width + 0.004


@cache
def _streets() -> list[Floats]:
    """Streets as closely spaced points. Main roads join the districts and bridge the river."""
    centres = np.array(_DISTRICTS)[:, :2]
    radii = np.array(_DISTRICTS)[:, 2]
    roads = [(centres[0], centre) for centre in centres[1:]] + [(centres[4], np.array([0.92, 0.085]))]
    streets = [np.linspace(start, end, 200) for start, end in roads]
    for index, (x, y, radius, angle, block) in enumerate(_DISTRICTS):
        along = np.arange(-radius, radius, 0.0015)
        for turn in (angle, angle + np.pi / 2):
            for offset in np.arange(-radius, radius, block):
                line = np.array([x, y]) + np.outer(along, [np.cos(turn), np.sin(turn)])
                line += offset * np.array([-np.sin(turn), np.cos(turn)])
                reach = np.linalg.norm(line[:, None] - centres, axis=2) / radii
                outskirts = 0.85 + 0.15 * np.sin(19 * line[:, 0] + 1) * np.sin(15 * line[:, 1] + 2)
                built = (reach[:, index] < outskirts) & (np.abs(line - 0.5).max(1) < 0.49)
                keep = (reach.argmin(1) == index) & built & _on_land(line)
                pieces = np.split(np.arange(len(line)), np.flatnonzero(np.diff(keep)) + 1)
                streets += [line[piece] for piece in pieces if keep[piece[0]] and len(piece) > 4]
    return streets


@cache
def _addresses() -> Floats:
    places = np.concatenate(_streets())
    return places[_on_land(places)]


@cache
def _stations() -> Floats:
    places = _addresses()
    demand = np.sqrt(sum(share * _appeal(places, hubs) for share, hubs, _, _ in _USES))
    docks = np.random.default_rng(1).choice(places, _STATIONS - 1, replace=False, p=demand / demand.sum())
    return np.vstack([docks, _STADIUM])


def _appeal(places: Floats, hubs: tuple[tuple[float, float, float, float], ...]) -> Floats:
    """The chance that a trip starts at each place. Some doors are far busier than their neighbours."""
    doors = np.random.default_rng(2).lognormal(0, 0.9, len(places))
    appeal = np.zeros(len(places))
    for x, y, spread, weight in hubs:
        near = doors * (1 + ((places - (x, y)) ** 2).sum(1) / (4 * spread**2)) ** -3
        appeal += weight * near / near.sum()
    return appeal / appeal.sum()


def _rhythm(hours: Floats, *weeks: tuple[tuple[float, float, float], ...]) -> Floats:
    """Volume at each hour since Monday's midnight, averaging 1 over a week. A day runs from 04:00."""

    def volume(at: Floats) -> Floats:
        working, weekend = (
            0.08
            + sum(
                height * np.exp(-0.5 * (((at - peak + 12) % 24 - 12) / spread) ** 2)
                for peak, spread, height in peaks
            )
            for peaks in weeks
        )
        return np.where((at - 4) // 24 % 7 < 5, working, weekend)

    return volume(hours) / volume(np.arange(0, 168, 0.25)).mean()
