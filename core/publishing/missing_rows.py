"""Stops a run whose files do not cover its span, while letting a quiet night through.

Rows decide here only whether the run goes ahead. They never move its span.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading.counts import Counts
from veilgrid.core.time.periods import Periods
from veilgrid.core.time.spans import Span, from_seconds, second_of
from veilgrid.core.wording import Option, Sentence, counted

_DAY = 86_400
_COMPARED = 28  # stretches like the silent one
_QUIET_SHARE = 0.1  # under a seventh, so that a weekly closing counts as usual
_TOO_MANY_TO_MISS = 8  # where so many rows are expected, chance gives none once in 3,000 times
_ENOUGH_TO_JUDGE = 30  # fewer rows may bunch in a part of their period for any reason


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """`kept` is the number of rows in each period that should have some, in order.

    `recount` gives the rows in other periods of the same files.
    """

    counts: Counts
    kept: dict[Span, int]
    outages: list[Span]
    recount: Callable[[Periods], Ints]

    def require_rows(self, skipped: dict[str, int], *, new_store: bool) -> None:
        if not self.kept:
            return
        if self.counts.none_kept:
            raise _refusal(str(self.counts.none_kept), Sentence("Check ", Option("where")))
        if not any(self.kept.values()):
            reasons = "".join(f" Left out {counted(rows, 'row')}: {why}." for why, rows in skipped.items())
            raise _refusal(
                f"No row lies in the area from {self._span.describe(self._timezone)}.{reasons}",
                Sentence("Check the file, the bounds and the time zone"),
            )
        if self.counts.first is not None:
            self._require_the_end()
            self._require_the_start(new_store)

    def _require_the_end(self) -> None:
        last_filled = max(span for span, rows in self.kept.items() if rows)
        # Empty last periods count even where the files go on later, since one stray date is enough for that.
        silence = Span(min(self._file.end, last_filled.end), self._span.end)
        if self._is_slight(silence):
            return
        empty, partial = self._periods_in(silence)
        usual = self._usual_on_other_days(silence, -1)
        if usual is not None:
            missing = self._is_too_quiet(silence, usual)
        elif empty:
            missing = self._file.end < silence.end and not self._is_like_a_gap(silence)
        else:
            missing = self._is_cut_short(last_filled, silence)
        if missing:
            complete = last_filled.start if partial else last_filled.end
            end_there = Sentence("Stop at the last full period with ", Option("end", self._iso(complete)))
            raise _refusal(
                f"The rows stop by {self._iso(silence.start)}, but the span runs to "
                f"{self._iso(silence.end)}, which would leave {_harm(empty, partial)}.",
                end_there if complete > self._span.start else Sentence("Wait for the rest of the rows"),
            )

    def _is_cut_short(self, period: Span, silence: Span) -> bool:
        """For files with no other day to go by."""
        if self.counts.periods.length.on_clock and 2 * _seconds(silence) < _seconds(period):
            return False  # it may well be closing time
        if (just_before := self._usual_rows(silence, -_seconds(silence))) is not None:
            return self._is_too_quiet(silence, just_before)
        return _seconds(self._file) > 0 and self.kept[period] >= _ENOUGH_TO_JUDGE

    def _require_the_start(self, new_store: bool) -> None:
        silence = Span(self._span.start, self._file.start)
        if self._is_slight(silence):
            return
        empty, partial = self._periods_in(silence)
        usual = self._usual_on_other_days(silence, 1)
        midnight = second_of(self._clock(silence.end).normalize(), self._timezone)
        if usual is None and not (new_store and silence.start >= midnight):
            usual = self._at_the_mean_rate(empty)
        if self._is_too_quiet(silence, usual) or (empty and _seconds(silence) > _seconds(self._file) + _DAY):
            full = [span.start for span in self.kept if span.start >= silence.end - self._slack]
            remedy = Sentence("Add the earlier rows")
            if full:
                remedy = Sentence(remedy, " or begin with ", Option("start", self._iso(full[0])))
            raise _refusal(
                f"The rows begin at {self._iso(silence.end)}, but the span begins at "
                f"{self._iso(silence.start)}, which would leave {_harm(empty, partial)}.",
                remedy,
            )

    def _is_too_quiet(self, silence: Span, usual: float | None) -> bool:
        """However few the rows, a silence of days needs a precedent."""
        is_unheard_of = _seconds(silence) > _DAY and not self._is_like_a_gap(silence)
        return (usual or 0) >= (1 if is_unheard_of else _TOO_MANY_TO_MISS)

    def _is_like_a_gap(self, silence: Span) -> bool:
        """Whether the rows are so few that as many periods are empty between two of them."""
        empty, _ = self._periods_in(silence)
        longest = np.diff(np.flatnonzero(list(self.kept.values()))).max(initial=0) - 1
        return 0 < empty <= longest and self._at_the_mean_rate(empty) < _TOO_MANY_TO_MISS

    def _at_the_mean_rate(self, empty: int) -> float:
        return empty * sum(self.kept.values()) / (len(self.kept) - empty)

    def _usual_on_other_days(self, silence: Span, direction: int) -> float | None:
        weekly = self._usual_rows(silence, 7 * _DAY * direction, at_least=2)
        return self._usual_rows(silence, _DAY * direction) if weekly is None else weekly

    def _usual_rows(self, silence: Span, step: int, at_least: int = 1) -> float | None:
        """The rows that the same stretch holds when it is quiet, whole steps away on the clock.

        None where the files hold too few such stretches.
        """
        nearest = math.ceil(_seconds(silence) / abs(step))
        # One step more than is compared, to see how far the rows really reach: one stray date proves nothing.
        shifted = [self._shifted(silence, step * steps) for steps in range(nearest, nearest + _COMPARED + 1)]
        inside = [span for span in shifted[:-1] if self._file.holds(span)]
        if len(inside) < at_least:
            return None
        edges = np.unique(shifted[: len(inside) + 1])
        periods = Periods.between(
            from_seconds(edges, self._timezone).as_unit("us"), self.counts.periods.length
        )
        running = np.append(0, self.recount(periods).cumsum())
        before, through = running[edges.searchsorted(inside)].T
        rows = (through - before)[through > 0 if step < 0 else before < running[-1]]
        return float(np.quantile(rows, _QUIET_SHARE, method="lower")) if len(rows) >= at_least else None

    def _shifted(self, span: Span, seconds: int) -> Span:
        # An exact time's own second is left out: a regular feed has a row there before every silence.
        edges = span.start + (not self.counts.precision), span.end
        clocks = (self._clock(edge) + pd.Timedelta(seconds=seconds) for edge in edges)
        return Span(*sorted(second_of(clock, self._timezone) for clock in clocks))

    def _is_slight(self, silence: Span) -> bool:
        return _seconds(silence) <= self._slack or any(gap.overlaps(*silence) for gap in self.outages)

    def _periods_in(self, silence: Span) -> tuple[int, int]:
        """How many lie wholly in it, and how many lose more than a moment to it."""
        lost = [min(span.end, silence.end) - max(span.start, silence.start) for span in self.kept]
        empty = sum(seconds > 0 and not rows for seconds, rows in zip(lost, self.kept.values(), strict=True))
        return empty, max(sum(seconds > self._slack for seconds in lost) - empty, 0)

    @property
    def _slack(self) -> float:
        """A twentieth of a period, from a minute to an hour."""
        return float(np.clip(180 * self.counts.periods.hours, 60, 3600))

    @property
    def _span(self) -> Span:
        return Span(min(self.kept).start, max(self.kept).end)

    @property
    def _file(self) -> Span:
        assert self.counts.first is not None and self.counts.last is not None
        times = self.counts.first, self.counts.last + self.counts.precision
        return Span(*(math.floor(time.timestamp()) for time in times))

    @property
    def _timezone(self) -> str:
        return self.counts.periods.timezone

    def _clock(self, second: int) -> pd.Timestamp:
        return from_seconds([second], self._timezone)[0].tz_localize(None)

    def _iso(self, second: int) -> str:
        return from_seconds([second], self._timezone)[0].isoformat()


def _seconds(span: Span) -> int:
    return span.end - span.start


def _harm(empty: int, partial: int) -> str:
    harms = ((empty, "empty"), (partial, "part-filled"))
    return " and ".join(f"{counted(periods, 'period')} {harm}" for periods, harm in harms if periods)


def _refusal(finding: str, remedy: Sentence) -> VeilgridError:
    return VeilgridError(
        f"{finding} Nothing was released. ",
        remedy,
        ". If there truly were no rows then, say so with ",
        Option("allow_empty", True),
        ".",
    )
