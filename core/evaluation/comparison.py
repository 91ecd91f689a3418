"""Sets what `publish` would release beside the other methods, on both kinds of question."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from veilgrid.core.answers.pool import Pool
from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation.errors import errors_by_period, errors_by_size
from veilgrid.core.evaluation.protocol import Protocol
from veilgrid.core.evaluation.releases import setting_of
from veilgrid.core.evaluation.sample import Sampler
from veilgrid.core.evaluation.simulated_run import SimulatedRun
from veilgrid.core.evaluation.span_rivals import tuned_rivals
from veilgrid.core.evaluation.spans import SpanQuestions
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.base import CreateMethod, Method
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.reading.counts import Points

LIVE = "live"


class Entrant(NamedTuple):
    label: str
    method: type[Method]


ENTRANTS = {
    Veilgrid.name: Entrant(Veilgrid.label, Veilgrid),
    LIVE: Entrant("Veilgrid, live feed", Veilgrid),
} | {name: Entrant(method.label, method) for name, method in METHODS.items()}


def entrants_for(protection: Protection, chosen: Sequence[str] = ()) -> list[str]:
    """Those `chosen`, or all that can give this protection."""
    able = [
        name
        for name, entrant in ENTRANTS.items()
        if name == Veilgrid.name or not (protection.in_all and entrant.method.learns)
    ]
    if unable := [name for name in chosen if name not in able]:
        raise VeilgridError(
            f"There is no method {unable[0]!r} for {protection.promise}. Choose from {', '.join(able)}."
        )
    return list(dict.fromkeys(chosen)) or able


def measure(
    points: Points,
    create: CreateMethod,
    names: Sequence[str],
    protections: Sequence[Protection],
    protocol: Protocol,
    models: Mapping[str, str],
    progress: Progress = no_progress,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows as `errors_by_period` gives, and those of `SpanQuestions.marks` if Veilgrid is named."""
    sampler, seed = Sampler(points, protocol.used(points)), protocol.seed
    stepping = {ENTRANTS[name].method.name: name for name in names if name != Veilgrid.name}
    forecasters = {method: models[name] for method, name in stepping.items() if name in models}
    asked = SpanQuestions(sampler.points, sampler.periods, seed) if protocol.spans else None
    errors: list[pd.DataFrame] = []
    marks: list[dict[str, Any]] = []
    for number, protection in enumerate(protections, 1):

        def report(stage: str, done: int, total: int, at: Protection = protection, n: int = number) -> None:
            progress(f"ε = {at.epsilon:g} ({n} of {len(protections)}). {stage}", done, total)

        sample = sampler.sample(protection, seed)
        counts, entry = sample.counts(sample.periods), {"epsilon": protection.epsilon}
        if Veilgrid.name in names:
            method = create(Veilgrid.name, setting_of(counts), models.get(Veilgrid.name))
            run = SimulatedRun(method, sample, seed, report)
            errors.append(_errors(run, points, protocol).assign(method=Veilgrid.name, **entry))
            if asked:
                answers: dict[str, Any] = {
                    Veilgrid.name: run.answers(asked.boxes, asked.first, asked.end, report)
                }
                answers |= tuned_rivals(sampler, asked, protection, seed, report)
                marks += [
                    {"method": name} | entry | row for name in answers for row in asked.marks(answers[name])
                ]
        # With a cap for the whole run each epsilon has its own rows. Otherwise all can share what is learnt.
        if stepping and (protection.in_all or number == len(protections)):
            table = errors_by_period(
                points,
                create,
                list(stepping),
                [sample.protection] if protection.in_all else protections,
                protocol,
                report if protection.in_all else progress,
                counts=counts,
                forecasters=forecasters,
                pool=Pool(scale_up=sample.scale_up),
            )
            errors.append(table.assign(method=table.method.map(stepping)))
    table = pd.concat(errors).sort_values("method", key=lambda column: column.map(names.index), kind="stable")
    return table.assign(
        label=table.method.map({name: entrant.label for name, entrant in ENTRANTS.items()}),
        private=table.method.map({name: entrant.method.private for name, entrant in ENTRANTS.items()}),
    ).reset_index(drop=True), pd.DataFrame(marks)


def _errors(run: SimulatedRun, points: Points, protocol: Protocol) -> pd.DataFrame:
    """Repeats ask new questions of the one run."""
    rows = []
    for period in protocol.schedule(points)[1]:
        release = run.release(period)
        for repeat, queries in enumerate(protocol.query_sets(points, period)):
            rows += [{"period": period, "repeat": repeat} | row for row in errors_by_size(release, queries)]
    return pd.DataFrame(rows)
