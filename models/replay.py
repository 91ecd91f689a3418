"""The recent periods that a sequence network trains on."""

from datetime import datetime, timedelta

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.models import frames

CAPACITY = 256
STEPS = 4
FEATURES = 11
_MONDAY = datetime(2001, 1, 1)


def hours_of(when: datetime) -> float:
    """Hours since a Monday's midnight."""
    return (when - _MONDAY) / timedelta(hours=1)


class Replay:
    """The last `CAPACITY` frames, of log(1 + count) and mean quadtree level, and their times in hours."""

    def __init__(self, side: int, period_hours: float) -> None:
        self.restore(np.empty((0, 2, side, side), np.float16), np.empty(0))
        self._lags = np.array([max(24, STEPS * period_hours), *period_hours * np.arange(STEPS - 1, 0, -1)])

    def __len__(self) -> int:
        return len(self.hours)

    def restore(self, stored: Array, hours: Floats) -> None:
        self.frames, self.hours = stored, hours
        self._sum = _unlogged(stored).sum(0, dtype=float)

    def add(self, hour: float, counts: Floats, structure: Floats) -> None:
        coarse = frames.block_sums(counts)
        frame = np.array(
            [[np.log1p(coarse), frames.block_sums(structure) * coarse.size / counts.size]], np.float16
        )
        dropped = int(len(self) == CAPACITY)
        self._sum += _unlogged(frame)[0]
        self._sum -= _unlogged(self.frames[:dropped]).sum(0)
        self.frames = np.concatenate([self.frames[dropped:], frame])
        # The local clock goes back when summer time ends.
        self.hours = np.maximum.accumulate(np.append(self.hours[dropped:], hour))

    def usual_counts(self) -> Floats:
        return self._sum[0].clip(0) / len(self)

    def question(self, hour: float) -> tuple[Floats, Floats, Floats]:
        """The network's inputs for a period to come."""
        return self._inputs(np.array([hour]), self._sum[None] / len(self))

    def examples(self, chosen: Ints) -> tuple[tuple[Floats, Floats, Floats], Floats]:
        """Inputs and targets for stored periods. A target is left out of its own usual frame."""
        targets = _unlogged(self.frames[chosen])
        return self._inputs(self.hours[chosen], (self._sum - targets) / (len(self) - 1)), targets

    def _inputs(self, hours: Floats, mean: Floats) -> tuple[Floats, Floats, Floats]:
        """The frames of a day before and of the last few periods, their features, and the usual frame."""
        earlier = (np.searchsorted(self.hours, hours[:, None] - self._lags + 1e-6) - 1).clip(0)
        sequence = self.frames[earlier].astype(np.float32)
        usual = np.array([[np.log(frames.with_floor(counts.clip(0))), levels] for counts, levels in mean])
        volume = np.log1p(np.expm1(sequence[:, :, 0]).sum((2, 3))) - np.log1p(mean[:, :1].sum((2, 3)).clip(0))
        angles = 2 * np.pi * hours[:, None] / [24, 12, 8, 168]
        weekend = hours[:, None] // 24 % 7 >= 5
        calendar = np.hstack([np.sin(angles), np.cos(angles), weekend, weekend * np.sin(angles[:, :1])])
        return sequence, np.dstack([calendar[:, None].repeat(STEPS, 1), volume]), usual


def _unlogged(stored: Array) -> Floats:
    values = stored.astype(np.float32)
    values[:, 0] = np.expm1(values[:, 0])
    return values
