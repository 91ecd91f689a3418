"""Two releases of a whole span that anyone could write, with advantages that no real user has.

Each is tuned on the true answers and then marked on fresh noise.
It is told the share of rows that its cap kept.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from veilgrid.core.answers.moments import median_count
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.evaluation.sample import Sampler, noise_for
from veilgrid.core.evaluation.spans import SpanQuestions
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.progress import Progress
from veilgrid.core.space.summed_area import SummedArea

_CAPS = 2 ** np.arange(11)


class _Rows(NamedTuple):
    """Kept rows in the unit square. Time is cut only at `edges`, where some question starts or ends."""

    x: Floats
    y: Floats
    stretch: Ints
    edges: Ints
    side: int
    scale: float

    def cells(self, parts: int) -> Ints:
        return (self.y * parts).astype(np.intp) * parts + (self.x * parts).astype(np.intp)

    def running(self, parts: int, scale: float, rng: np.random.Generator) -> Floats:
        """Every period's noisy grid, summed up to each edge."""
        shape = len(self.edges) - 1, parts, parts
        counts = np.bincount(self.stretch * parts**2 + self.cells(parts), minlength=np.prod(shape))
        # A sum of n Laplace variables is the difference of two gamma variables of shape n.
        more, less = rng.gamma(np.diff(self.edges)[:, None, None], scale, (2, *shape))
        return np.concatenate([np.zeros((1, parts, parts)), (counts.reshape(shape) + more - less).cumsum(0)])


def _grid(rows: _Rows, asked: SpanQuestions, rng: np.random.Generator, parts: int) -> Floats:
    """A fixed noisy grid in every period, summed."""
    running, answers = rows.running(parts, rows.scale, rng), []
    for _, periods, boxes in asked.windows:
        before, after = running[np.searchsorted(rows.edges, [periods.start, periods.stop])]
        answers.append(SummedArea(after - before).sums(boxes * parts / rows.side))
    return np.concatenate(answers)


def _marginals(
    rows: _Rows, asked: SpanQuestions, rng: np.random.Generator, parts: int, share: float
) -> Floats:
    """One noisy map of the whole span, with a `share` of the budget, times a noisy total for each period."""
    running, scale = rows.running(1, rows.scale / (1 - share), rng).ravel(), rows.scale / share
    whole = np.bincount(rows.cells(parts), minlength=parts**2) + rng.laplace(0, scale, parts**2)
    whole *= whole > max(2, np.log(parts)) * scale
    before, after = running[np.searchsorted(rows.edges, [asked.first, asked.end])]
    inside = SummedArea(whole.reshape(parts, parts)).sums(asked.boxes * parts / rows.side)
    return inside / max(whole.sum(), 1) * (after - before)


_RIVALS: dict[str, tuple[Callable[..., Floats], list[tuple[Any, ...]]]] = {
    "grid": (_grid, [(parts,) for parts in (2, 4, 8, 12, 16, 24, 32, 48, 64, 96)]),
    "marginals": (_marginals, list(product((8, 16, 32, 64, 128, 256), (0.3, 0.6)))),
}
SPAN_RIVALS = {"grid": "Fixed grid", "marginals": "Marginals"}


def tuned_rivals(
    sampler: Sampler, asked: SpanQuestions, protection: Protection, seed: int, progress: Progress
) -> Iterator[tuple[str, Floats]]:
    """Each rival's name and answers."""
    rng, points, periods = noise_for("rivals", protection, seed), sampler.points, sampler.periods
    edges = np.unique([periods.start, periods.stop, *asked.first, *asked.end])
    stretch, side = np.searchsorted(edges, points.period, "right") - 1, points.grid.side

    def keep(capped: Protection) -> _Rows:
        kept = sampler.kept(capped, rng)
        x, y = (axis[kept].astype(float) / side for axis in (points.x, points.y))
        return _Rows(x, y, stretch[kept], edges, side, capped.scale)

    def answer(name: str, rows: _Rows, settings: tuple[Any, ...]) -> Floats:
        sums = _RIVALS[name][0](rows, asked, rng, *settings)
        return median_count(sums * len(points) / len(rows.x), 1.25)

    choices = [protection]
    if protection.in_all:
        caps = _CAPS[: np.searchsorted(_CAPS, sampler.rows_per_person[0].max()) + 1]
        choices = [replace(protection, max_per_person=int(cap)) for cap in caps]
    tried: dict[str, list[tuple[float, Protection, tuple[Any, ...]]]] = {name: [] for name in _RIVALS}
    for done, capped in enumerate(choices):
        rows = keep(capped)
        for name, (_, every) in _RIVALS.items():
            for settings in every:
                error = np.log(asked.errors(answer(name, rows, settings))).mean()
                tried[name].append((error, capped, settings))
                progress("Tuning the rivals", done, len(choices))
    for name, trials in tried.items():
        _, capped, settings = min(trials, key=lambda trial: trial[0])
        yield name, answer(name, keep(capped), settings)
