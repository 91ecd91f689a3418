"""The error to expect of a run, before any noise is drawn. It is from raw data: for the holder, never stored.

The errors are mean absolute errors over the mean true count, for squares around rows whose sides are 1/32
to 1/2 of the area's. The form below is a rule of thumb, with constants fitted to measured runs.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.estimation.capping import choose_cap
from veilgrid.core.privacy.people_curator import PeopleCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.time.length import Length

WHOLE_RUN = "the whole run"
HOW_ROUGH = "Rough: it can be off by a factor of two or so."
_SPANS = {"an hour": "1h", "a day": "1d", "a week": "1w"}
_READABLE = 0.25  # the most error at which one period's map is worth reading
_CLEAR_CLASS = 3  # noise scales. The highest of the empty classes reaches about so far
_SIDES = (2, 4, 8, 16, 32)
_MAP, _MAP_POWER = 2.7, 0.6  # how the error of the run's map falls with a place's rows, in noise scales
_DIRECT = 1.6  # the error of a place's count in one period, in noise scales
_CHANCE, _DRIFT = 1.2, 0.09  # how a count strays from the usual: with its square root, and in proportion


@dataclass(frozen=True)
class Advice:
    """`errors` are shares of a typical place's count, by span: an hour, a day, a week and the whole run.

    `period` is the shortest of those worth releasing, or None where only the whole run is. `swamped` says
    that noise would drown even the run's total, and `may_lower_cap` that a cap which the user set adds to it.
    """

    errors: dict[str, float]
    period: str | None
    swamped: bool
    may_lower_cap: bool

    def figures(self, period: Length) -> dict[str, str]:
        """The errors in words, for a run with such periods."""
        short = [span for span, text in _SPANS.items() if Length.parse(text).nominal < period.nominal]
        return {
            span + " (as the period)" * (span in short): _percent(error)
            for span, error in self.errors.items()
        }

    @property
    def verdict(self) -> str:
        if self.swamped:
            cap = "a smaller cap on each person's rows, " * self.may_lower_cap
            return (
                f"Noise would swamp even the total of this whole run. It needs {cap}a larger ε, "
                "or more data: a longer span or a wider area."
            )
        if self.period:
            return f"Recommended period: {Length.parse(self.period)}, the shortest within {_READABLE:.0%}."
        if _rounded(self.errors[WHOLE_RUN]) <= _READABLE:
            return "Only sums over most of the run are worth reading, so one long period would do."
        return "Only large parts of the area, summed over the whole run, are worth reading."


def advise(
    raster: Ints,
    periods: int,
    period: Length,
    finest: pd.Timedelta | None,
    protection: Protection,
    people: tuple[Ints, Ints] | None,
) -> Advice:
    """`raster` has all of the run's rows, whose times tell nothing shorter than `finest`, if they have any.

    For a person in all, `people` has the numbers of rows that people have, and how many have each.
    """
    rows, kept, doubt, unseen, is_seen = max(int(raster.sum()), 1), 1.0, 0.0, 0.0, True
    own_cap = protection.max_per_person or protection.max_per_period or 1
    if people:
        rehearsal = _Rehearsal(*people, protection)
        protection, scale_up = choose_cap(rehearsal)
        kept = float(people[0].clip(max=scale_up.cap) @ people[1] / max(people[0] @ people[1], 1)) or 1.0
        # Noise hides the most active people, and the scale-up falls short by their rows.
        doubt, unseen = scale_up.doubt, 1 - kept * scale_up.factor
        is_seen = rehearsal.fullest_class >= _CLEAR_CLASS
    noise = protection.scale / kept
    swamped = not is_seen or bool(doubt + 2 * (noise / rows) ** 2 >= 1)
    places = rows * _shares(raster)

    def error(length: pd.Timedelta) -> float:
        summed, part = max(length / period.nominal, 1), length / (periods * period.nominal)
        expected = _error(places, part, summed, noise, kept, doubt + 2 * unseen**2)
        return max(expected, 1.0) if swamped else expected

    lengths = {span: Length.parse(text).nominal for span, text in _SPANS.items()}
    whole = periods * period.nominal
    asked = {span: at for span, at in lengths.items() if finest is not None and finest <= at <= whole}
    errors = {span: error(length) for span, length in (asked | {WHOLE_RUN: whole}).items()}
    shortest = next((_SPANS[span] for span in asked if _rounded(errors[span]) <= _READABLE), None)
    return Advice(errors, shortest, swamped, may_lower_cap=bool(is_seen and own_cap > 1))


def _error(places: Floats, part: float, summed: float, noise: float, kept: float, doubt: float) -> float:
    """Of places with so many rows in the run, over a `part` of it that sums so many periods.

    The run's map is only so sharp. What sets the part apart from the rest is measured, or else missed.
    """
    count = places * part
    in_the_map = _MAP**2 * (noise / places) ** (2 * _MAP_POWER) + doubt / 2
    measured = summed * (_DIRECT * noise / count) ** 2 + _CHANCE**2 * (1 / kept - 1) / count
    missed = _CHANCE**2 / count + _DRIFT**2
    variance = in_the_map + (1 - part) * measured * missed / (measured + missed)
    return float(np.exp(np.log(variance).mean() / 2))


def _shares(raster: Ints) -> Floats:
    """For each size of square, the share of all rows that lie in the same one as a row does."""
    sides = [min(side, len(raster)) for side in _SIDES]
    squares = [raster.reshape(side, len(raster) // side, side, -1).sum((1, 3)) for side in sides]
    return np.array([max(((held / max(held.sum(), 1)) ** 2).sum(), 1 / held.size) for held in squares])


def _rounded(error: float) -> float:
    return round(error, 2) if error < 0.1 else round(error * 20) / 20


def _percent(error: float) -> str:
    return "100% or more" if error >= 1 else "under 1%" if error < 0.01 else f"{_rounded(error):.0%}"


class _Rehearsal(PeopleCurator):
    """Answers with exact counts, to show the cap that noisy ones would about choose. It draws nothing."""

    fullest_class = 0.0  # in noise scales

    def __init__(self, rows: Ints, people: Ints, protection: Protection) -> None:
        super().__init__(rows, people, protection, None)  # type: ignore[arg-type]

    def classes(self, share: float) -> tuple[Ints, float]:
        counts, scale = super().classes(share)
        self.fullest_class = counts.max() / scale
        return counts, scale

    def _measure(self, counts: Ints, sensitivity: int, share: float) -> tuple[Ints, float]:
        return counts, self._take(share, sensitivity).scale
