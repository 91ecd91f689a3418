"""Methods and forecasters measured on a user's own rows. The results are for their holder alone."""

import html
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from veilgrid.api.previews import read_dataset
from veilgrid.catalog import create_method
from veilgrid.core import evaluation
from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation import Protocol, own
from veilgrid.core.evaluation.comparison import ENTRANTS, Entrant, entrants_for, measure, rank_forecasters
from veilgrid.core.evaluation.protocol import METRICS, PAPER_EPSILONS
from veilgrid.core.evaluation.spans import span_table
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.dataset import MAX_PERIODS, Dataset, Subject
from veilgrid.core.privacy.protection import Protection, mixed_units
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.wording import Option
from veilgrid.models import FORECASTERS

if TYPE_CHECKING:
    from veilgrid.core.evaluation.charts import Chart

_EXTENT = ("bounds", "grid", "start", "end", "period", "timezone")
_PROTOCOL = tuple(field.name for field in fields(Protocol))
_FAMILIES = {name: method.family() for name, (_, method) in ENTRANTS.items() if method.default_forecaster}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Methods' errors, with what they were measured on. `models` has the forecaster of each that uses one."""

    subject: Subject
    protections: Sequence[Protection]
    models: Mapping[str, str]
    errors: pd.DataFrame
    span_errors: pd.DataFrame
    forecasters: pd.DataFrame | None

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._labelled(evaluation.summarise(self.errors))

    @cached_property
    def gains(self) -> pd.DataFrame:
        """The best private rival's error over each method's. It is empty if no such rival was measured."""
        return evaluation.gains(self.summary).dropna()

    @cached_property
    def spans(self) -> pd.DataFrame | None:
        """Veilgrid against the two tuned rivals, as `span_table` has it, if those questions were asked."""
        if self.span_errors.empty:
            return None
        return self._labelled(span_table(self.span_errors).reset_index().assign(method=Veilgrid.name)).drop(
            columns="method"
        )

    @cached_property
    def typical_rows(self) -> pd.Series:
        """For each size, the mean count of the rectangles that hold any row."""
        return self.errors.groupby("size")["occupied true"].mean()

    def verdict(self, metric: str = "relative") -> list[str]:
        return evaluation.verdict(self.summary, metric, self.subject.sizes())

    def epsilon_needed(self, target: float, metric: str = "relative") -> pd.DataFrame:
        """For rectangles that hold any row."""
        needed = evaluation.epsilon_needed(self._occupied, target, metric)
        return self._labelled(needed.assign(metric=metric, target=target))

    def chart(self, metric: str = "relative", by: str = "size") -> "Chart":
        """An Altair chart of the error by "size" or by "epsilon"."""
        from veilgrid.core.evaluation.charts import chart  # Altair is slow to import

        return chart(self.summary, metric, by, self.about)

    def charts(self) -> str:
        """A web page that opens offline."""
        from veilgrid.core.evaluation.charts import report

        return report(self.summary, self.about)

    @property
    def about(self) -> str:
        epsilons = ", ".join(f"{protection.epsilon:g}" for protection in self.protections)
        models = {METHODS[ENTRANTS[name].method.family()].label: model for name, model in self.models.items()}
        using = "".join(
            f" {label}'s model: {FORECASTERS[model].label if model in FORECASTERS else model}."
            for label, model in models.items()
        )
        first = self.protections[0]
        return f"{self.subject}, at ε = {epsilons} {'in all, ' * first.in_all}for each {first.unit}.{using}"

    def __repr__(self) -> str:
        tables = (f"{title}\n{table.round(3)}" for title, table in self._shown().items())
        return "\n\n".join([self.about, *tables, *self.verdict()])

    def _repr_html_(self) -> str:
        picture = b64encode(self.chart().to_svg().encode()).decode()
        parts = [f'<img alt="{html.escape(self.about)}" src="data:image/svg+xml;base64,{picture}">']
        parts += [f"<p>{html.escape(sentence)}</p>" for sentence in self.verdict()]
        parts += [f"<h4>{title}</h4>{table.round(3).to_html()}" for title, table in self._shown().items()]
        return "\n".join(parts)

    def _shown(self) -> dict[str, pd.DataFrame]:
        means = self.summary.pivot_table("error", "method", ["metric", "epsilon"], sort=False)
        tables = {"Mean error over the query sizes": means[[name for name in METRICS if name in means]]}
        if len(self.gains):
            tables["Gain: the best private rival's error over each method's"] = self.gains
        if self.spans is not None:
            tables["Places that have rows"] = self.spans.set_index(["epsilon", "span"]).loc[:, :"coverage"]
        if self.forecasters is not None:
            tables["Forecasters"] = self.forecasters.set_index("forecaster").loc[:, :"seconds"]
        return tables

    @cached_property
    def _occupied(self) -> pd.DataFrame:
        return evaluation.summarise(self.errors, occupied=True)

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        unit = self.protections[0].unit_in_tables
        return table.assign(model=table.method.map(self.models.get), unit=unit, **self.subject.columns())


def compare(
    data: Any,
    *,
    methods: Any = (),
    epsilon: float | Iterable[float] | None = None,
    total_epsilon: float | Iterable[float] | None = None,
    person: str | None = None,
    max_per_period: int | None = None,
    max_per_person: int | None = None,
    forecaster: Any = None,
    forecasters: Any = False,
    reading: ReadOptions | None = None,
    progress: Progress = no_progress,
    on_start: Callable[[Dataset, range], None] | None = None,
    **options: Any,
) -> Comparison:
    """Measures `methods`, or all, on `data`, which is what `publish` takes. Nothing is published.

    A method is a name or a `veilgrid.Method`, and a forecaster a name or a `veilgrid.Forecaster`.
    `forecaster` replaces the methods' own; in a dict, only those of the methods named. `forecasters`, a
    list or True for all, are ranked too. `options` are those of `veilgrid compare` for the area, the span
    and the protocol. `on_start` is given the rows and the periods used, once every check has passed.
    """
    if unknown := set(options) - {*_EXTENT, *_PROTOCOL}:
        raise TypeError(f"compare() got an unexpected keyword argument {min(unknown)!r}")
    protocol = Protocol(**{name: options.pop(name) for name in _PROTOCOL if name in options})
    if total_epsilon is not None and epsilon is not None:
        raise mixed_units()
    in_all = total_epsilon is not None
    epsilons = _listed(total_epsilon if in_all else PAPER_EPSILONS if epsilon is None else epsilon)
    protect = partial(Protection, in_all=in_all, max_per_period=max_per_period, max_per_person=max_per_person)
    if not (protections := [protect(epsilon=float(each)) for each in sorted(set(epsilons))]):
        raise VeilgridError("Give at least one ", Option("total_epsilon" if in_all else "epsilon"), ".")
    entrants = entrants_for(protections[0], _listed(methods))
    models = _models(entrants, forecaster)
    ranked = _ranked(forecasters)
    if in_all and ranked:
        raise VeilgridError(
            Option("forecasters"), " scores a live feed, so it cannot go with ", Option("total_epsilon"), "."
        )
    if not isinstance(dataset := data, Dataset):
        reading = replace(reading or ReadOptions(), **({"person": person} if person else {}))  # type: ignore[arg-type]
        _require_one_unit(protections[0], reading)
        dataset = _read(data, reading, protocol, **options)
    points, used = dataset.points, protocol.used(dataset.points)
    if on_start:
        on_start(dataset, used)
    errors = measure(points, create_method, entrants, protections, protocol, models, progress)
    subject, last, scores = dataset.subject(used), protections[-1], None
    if ranked:
        scores = rank_forecasters(points, create_method, ranked, last, protocol, progress)
        scores = scores.assign(epsilon=last.epsilon, unit=last.unit, **subject.columns())
    return Comparison(
        subject, protections, {name: own.name_of(models[name]) for name in models}, *errors, scores
    )


def _read(data: Any, reading: ReadOptions, protocol: Protocol, **extent: Any) -> Dataset:
    source = open_source(data, reading, guess=True)
    files = [Path(file).name for file in _listed(data) if isinstance(file, str | PathLike)]
    most = max(MAX_PERIODS, protocol.max_periods)
    dataset = read_dataset(source, ", ".join(files) or "the table", most=most, **extent)
    used = protocol.used(dataset.points)
    dataset.counts.skipped = source.count(dataset.grid, dataset.periods[used.start : used.stop]).skipped
    return dataset


def _require_one_unit(protection: Protection, reading: ReadOptions) -> None:
    if (protection.unit == "person") != bool(reading.person):
        people = Option("person")
        parts = people, " and ", Option("total_epsilon"), ", or ", people, " and ", Option("max_per_period")
        raise VeilgridError("Give ", *parts, " together, or none of them to protect single rows.")


def _models(entrants: Mapping[str, Entrant], chosen: Any) -> dict[str, own.Model]:
    by_family = _by_family(chosen if isinstance(chosen, Mapping) else dict.fromkeys(_FAMILIES, chosen))
    models = {
        name: _model(by_family.get(method.family()) or method.default_forecaster)
        for name, (_, method) in entrants.items()
        if method.default_forecaster
    }
    used = [by_family.get(_FAMILIES[name]) for name in models]
    for choice in by_family.values():
        if choice and not isinstance(choice, str) and not any(choice is each for each in used):
            raise VeilgridError(
                f"None of these methods would use {own.name_of(_model(choice))}. "
                "Add one that it is for, such as 'live', or rank it with ",
                Option("forecasters"),
                ".",
            )
    return models


def _by_family(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The methods of a family share one history, and so one forecaster."""
    first: dict[str, str] = {}
    for name, choice in chosen.items():
        if name not in _FAMILIES:
            raise VeilgridError(
                Option("forecaster"),
                f" names {name!r}, which is not a method with a forecaster. "
                f"Choose from {', '.join(_FAMILIES)}.",
            )
        if chosen[other := first.setdefault(_FAMILIES[name], name)] != choice:
            raise VeilgridError(f"{other!r} and {name!r} share one forecaster, so they cannot be given two.")
    return {family: chosen[name] for family, name in first.items()}


def _ranked(forecasters: Any) -> list[own.Model]:
    models = [_model(each) for each in (FORECASTERS if forecasters is True else _listed(forecasters or ()))]
    names = [own.name_of(model) for model in models if not isinstance(model, str)]
    for name in names:
        if names.count(name) > 1:
            raise _name_taken(name)
    return models


def _name_taken(name: str) -> VeilgridError:
    return VeilgridError(f"Two forecasters are called {name!r}. Give yours another `name`.")


def _model(choice: Any) -> own.Model:
    if not isinstance(choice, str):
        made: own.Forecaster = own.instance(choice, own.Forecaster)
        if own.name_of(made) in FORECASTERS:
            raise _name_taken(own.name_of(made))
        return made
    if choice not in FORECASTERS:
        raise VeilgridError(f"There is no forecaster {choice!r}. Choose from {', '.join(FORECASTERS)}.")
    return choice


def _listed(given: Any) -> list[Any]:
    is_one = isinstance(given, str | pd.DataFrame) or not isinstance(given, Iterable)
    return [given] if is_one else list(given)
