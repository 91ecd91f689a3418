"""Sets what `publish` would release beside the other methods, on both kinds of question."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from veilgrid.core.answers.pool import Pool
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.evaluation import own
from veilgrid.core.evaluation.errors import errors_by_period, errors_by_size
from veilgrid.core.evaluation.forecasters import compare_forecasters
from veilgrid.core.evaluation.protocol import Protocol
from veilgrid.core.evaluation.sample import Sampler
from veilgrid.core.evaluation.simulated_run import SimulatedRun
from veilgrid.core.evaluation.span_rivals import SPAN_RIVALS, tuned_rivals
from veilgrid.core.evaluation.spans import SpanQuestions
from veilgrid.core.evaluation.workers import Job, run_jobs
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.base import CreateMethod, Method
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.reading.counts import Points

LIVE = "live"
_MOST_WORKERS = 8
_ROWS_IN_WORKERS = 60_000_000  # each holds the rows
_WORTH_A_WORKER = 2**21  # cells in all periods: less takes no longer than starting one


class Entrant(NamedTuple):
    label: str
    method: type[Method]


ENTRANTS = {
    Veilgrid.name: Entrant(Veilgrid.label, Veilgrid),
    LIVE: Entrant("Veilgrid, live feed", Veilgrid),
} | {name: Entrant(method.label, method) for name, method in METHODS.items()}


def entrants_for(protection: Protection, chosen: Sequence[Any] = ()) -> dict[str, Entrant]:
    """Those `chosen`, by name or as a user's own methods, or else all that can give this protection."""
    able = {
        name: entrant
        for name, entrant in ENTRANTS.items()
        if name == Veilgrid.name
        or not (protection.in_all and entrant.method.learns and not entrant.method.learns_exact_counts)
    }
    found: dict[str, Entrant] = {}
    for choice in chosen:
        if not isinstance(choice, str):
            method = own.as_method(own.instance(choice, own.Method))
            taken = ENTRANTS | found
            if any(method.name in (name, entrant.label) for name, entrant in taken.items()):
                raise VeilgridError(f"Two methods are called {method.name!r}. Give yours another `name`.")
            found[method.name] = Entrant(method.label, method)
        elif choice in able:
            found[choice] = able[choice]
        else:
            raise VeilgridError(
                f"There is no method {choice!r} for {protection.promise}. Choose from {', '.join(able)}."
            )
    return found or able


class _Part(NamedTuple):
    """Rows as `errors_by_period` gives, and as `SpanQuestions.marks` does."""

    errors: list[pd.DataFrame]
    marks: list[dict[str, Any]]


def measure(
    points: Points,
    create: CreateMethod,
    entrants: Mapping[str, Entrant],
    protections: Sequence[Protection],
    protocol: Protocol,
    models: Mapping[str, own.Model],
    progress: Progress = no_progress,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows as `errors_by_period` gives, and those of `SpanQuestions.marks` if Veilgrid is an entrant.

    No result depends on which other entrants there are, or on how the work is shared out.
    """
    sampler = Sampler(points, protocol.used(points))
    has_spans = protocol.spans and Veilgrid.name in entrants
    spans = SpanQuestions(sampler.points, sampler.periods, protocol.seed) if has_spans else None
    contest, jobs = _Contest(sampler, create, protocol, spans), []

    def stays(names: Iterable[str]) -> bool:
        return any(name not in ENTRANTS or isinstance(models.get(name), own.Forecaster) for name in names)

    if Veilgrid.name in entrants:
        model = models[Veilgrid.name]
        jobs += [Job(partial(contest.run, model, each), stays([Veilgrid.name])) for each in protections[::-1]]
    for group, some in _groups(entrants, protections):
        used = {name: models[name] for name in group if name in models}
        jobs.append(Job(partial(contest.step, group, used, some), stays(group)))
    if spans:
        jobs += [Job(partial(contest.rivals, each)) for each in protections]
    parts: list[_Part] = run_jobs(jobs, _workers_for(points, protocol), progress)

    order = {name: place for place, name in enumerate([*entrants, *SPAN_RIVALS])}

    def in_order(table: pd.DataFrame) -> pd.DataFrame:
        if table.empty:
            return table
        return table.iloc[np.lexsort((table.epsilon, table.method.map(order)))].reset_index(drop=True)

    table = in_order(pd.concat([errors for part in parts for errors in part.errors]))
    return table.assign(
        label=table.method.map({name: entrant.label for name, entrant in entrants.items()}),
        private=table.method.map({name: entrant.method.private for name, entrant in entrants.items()}),
    ), in_order(pd.DataFrame([mark for part in parts for mark in part.marks]))


def rank_forecasters(
    points: Points,
    create: CreateMethod,
    models: Sequence[own.Model],
    protection: Protection,
    protocol: Protocol,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """A row of scores for each forecaster, when it learns from the releases of a live feed."""
    contest = _Contest(Sampler(points, protocol.used(points)), create, protocol)
    jobs = [Job(partial(contest.train, model, protection), not isinstance(model, str)) for model in models]
    tables = run_jobs(
        jobs, _workers_for(points, protocol), lambda _, *at: progress("Ranking forecasters", *at)
    )
    return pd.concat(tables, ignore_index=True)


def _workers_for(points: Points, protocol: Protocol) -> int:
    if len(protocol.used(points)) * points.grid.side**2 < _WORTH_A_WORKER:
        return 1
    return min(_MOST_WORKERS, _ROWS_IN_WORKERS // len(points))


def _groups(
    entrants: Mapping[str, Entrant], protections: Sequence[Protection]
) -> Iterator[tuple[dict[str, Entrant], Sequence[Protection]]]:
    """Those that go period by period, slowest first, and the protections at which they share a history."""
    families: dict[str, dict[str, Entrant]] = {}
    for name, entrant in sorted(entrants.items(), key=lambda item: not item[1].method.learns):
        # Those of ours that have no history go together, so that their questions are worked out once.
        family = entrant.method.family() if entrant.method.learns or name not in ENTRANTS else ""
        if name != Veilgrid.name:
            families.setdefault(family, {})[name] = entrant
    for group in families.values():
        method = next(iter(group.values())).method
        # With a cap for the whole run, each epsilon has its own rows.
        if protections[0].in_all or not method.learns_exact_counts:
            yield from ((group, [each]) for each in protections[::-1])
        else:
            yield group, protections


@dataclass(frozen=True)
class _Contest:
    """Its methods are the jobs."""

    sampler: Sampler
    create: CreateMethod
    protocol: Protocol
    spans: SpanQuestions | None = None

    def run(self, model: own.Model, protection: Protection, progress: Progress) -> _Part:
        """What `publish` would give. Repeats ask new questions of the one run."""
        points, protocol = self.sampler.points, self.protocol
        method = own.create_with(
            self.create, Veilgrid, Setting(points.grid.side, points.periods.hours), model
        )
        run = SimulatedRun(method, self.sampler.sample(protection, protocol.seed), protocol.seed, progress)
        entry, rows = {"method": Veilgrid.name, "epsilon": protection.epsilon}, []
        for period in protocol.schedule(points)[1]:
            release = run.release(period)
            for repeat, queries in enumerate(protocol.query_sets(points, period)):
                asked = entry | {"period": period, "repeat": repeat}
                rows += [asked | row for row in errors_by_size(release, queries)]
        if not (spans := self.spans):
            return _Part([pd.DataFrame(rows)], [])
        marks = spans.marks(run.answers(spans.boxes, spans.first, spans.end, progress))
        return _Part([pd.DataFrame(rows)], [entry | mark for mark in marks])

    def rivals(self, protection: Protection, progress: Progress) -> _Part:
        spans, marks = self.spans, []
        assert spans
        for name, answers in tuned_rivals(self.sampler, spans, protection, self.protocol.seed, progress):
            marks += [{"method": name, "epsilon": protection.epsilon} | mark for mark in spans.marks(answers)]
        return _Part([], marks)

    def step(
        self,
        group: Mapping[str, Entrant],
        models: Mapping[str, own.Model],
        protections: Sequence[Protection],
        progress: Progress,
    ) -> _Part:
        sample = self.sampler.sample(protections[-1], self.protocol.seed)
        table = errors_by_period(
            sample.points,
            self.create,
            [entrant.method for entrant in group.values()],
            [sample.protection] if sample.protection.in_all else protections,
            self.protocol,
            progress,
            counts=sample.counts(sample.periods),
            forecasters={group[name].method.name: model for name, model in models.items()},
            pool=Pool(scale_up=sample.scale_up),
        )
        names = {entrant.method.name: name for name, entrant in group.items()}
        return _Part([table.assign(method=table.method.map(names))], [])

    def train(self, model: own.Model, protection: Protection, progress: Progress) -> pd.DataFrame:
        def create(name: str, setting: Setting, _: str | None) -> Method:
            return own.create_with(self.create, METHODS[name], setting, model)

        sample, names = self.sampler.sample(protection, self.protocol.seed), [own.name_of(model)]
        counts = sample.counts(sample.periods)
        return compare_forecasters(
            sample.points, create, names, protection, self.protocol, progress, counts=counts
        )
