"""Keeps a method's forecaster in step with a store. Its saved states are only a cache of the measurements."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import cast

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.pool import Pool, ScaleUp
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation.forecast import Evidence, Forecaster, Setting
from veilgrid.core.methods.base import CreateMethod
from veilgrid.core.methods.surveying import release_together
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.privacy.noise import Curator
from veilgrid.core.privacy.span_curator import SpanCurator
from veilgrid.core.progress import Progress
from veilgrid.core.publishing.checkpoints import checkpoints, stretch_at
from veilgrid.core.space.sites import Sites
from veilgrid.core.store.contents import Contents, Identity, PackedRelease
from veilgrid.core.store.packing import (
    pack_measurements,
    pack_state,
    unpack_measurements,
    unpack_raster,
    unpack_state,
)
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.store.pools import PackedPool
from veilgrid.core.time.spans import Span, from_seconds


def publishable_method(identity: Identity, create: CreateMethod) -> Veilgrid:
    """The store's method, with nothing learnt."""
    kept = identity.parameters
    setting = Setting(kept.grid.side, kept.period.hours, identity.support)
    method = create(kept.method, setting, kept.forecaster)
    if not method.publishable:
        raise VeilgridError(f"The method {method.name} may not be published.")
    return cast(Veilgrid, method)


class Learner:
    """Releases periods in order, each from a forecaster that has seen all earlier ones and no later one."""

    def __init__(
        self,
        contents: Contents,
        parameters: Parameters,
        new_method: Callable[[], Veilgrid],
        progress: Progress,
    ) -> None:
        self._contents, self._parameters, self._progress = contents, parameters, progress
        self._new_method, self._method = new_method, new_method()
        self._learnt_until: int | None = None
        self._pools_learnt: set[int] = set()

    @property
    def _forecaster(self) -> Forecaster:
        assert self._method.forecaster
        return self._method.forecaster

    def release(
        self,
        spans: list[Span],
        curator: SpanCurator,
        sites: Sites | None,
        scale_up: ScaleUp | None,
        survey: bool,
    ) -> Iterator[PackedRelease]:
        """One for each span. What they have in common is added to the store first."""
        self._catch_up(spans[0].start)
        self._method.use_sites(sites)
        pool, surveyed = Pool(len(spans), None, scale_up), None
        periods: Iterator[tuple[Measurements, Belief | None]]
        if survey:
            clock = [self._clock(span.start) for span in spans]
            typical = [not self._in_outage(span) for span in spans]
            run = release_together(self._method, curator, clock, typical, self._progress)
            pool, surveyed, periods = replace(pool, texture=run.texture), run.survey, run.periods
            self._learnt_until = spans[-1].end
        else:
            periods = (self._step(span, curator.next_period(), sites) for span in spans)
        number = self._contents.add_pool(PackedPool.of(pool, surveyed)) if survey or scale_up else None
        packed_sites = sites.to_bytes() if sites else None
        for span, (measured, belief) in zip(spans, periods, strict=True):
            parts = pack_measurements(measured), belief.to_bytes() if belief else None, packed_sites, number
            yield PackedRelease(span, int(measured.final.sum()), *parts)

    def _step(self, span: Span, curator: Curator, sites: Sites | None) -> tuple[Measurements, Belief | None]:
        self._catch_up(span.start)
        self._method.use_sites(sites)
        release = self._method.step(self._clock(span.start), curator, learn=not self._in_outage(span))
        self._learnt_until = span.end
        if stretch_at(self._parameters, span.start) < stretch_at(self._parameters, span.end):
            self._keep_state(span.end)
        assert release.measurements
        return release.measurements, release.belief

    def save(self) -> None:
        worth_keeping = checkpoints(self._parameters, self._contents.releases())
        self._contents.drop_states(but=worth_keeping)
        if self._learnt_until in worth_keeping:
            self._keep_state(self._learnt_until)

    def _keep_state(self, until: int) -> None:
        self._contents.keep_state(self._forecaster.version, until, pack_state(self._forecaster.state()))

    def _catch_up(self, until: int) -> None:
        if self._learnt_until is None:
            self._learnt_until = self._restore(until)
        starts = self._contents.starts(Span(self._learnt_until, until))
        worth_keeping = checkpoints(self._parameters, self._contents.releases()) if starts else set()
        for done, start in enumerate(starts, 1):
            earlier, when = self._contents.release(start), self._clock(start)
            self._method.use_sites(earlier.sites_on(self._parameters.grid))
            if earlier.pool and earlier.pool not in self._pools_learnt:
                self._pools_learnt.add(earlier.pool)
                pool = self._contents.pool(earlier.pool).unpacked(self._parameters.grid.side, None)
                if pool.texture:
                    self._forecaster.learn_survey(when, pool.periods, pool.texture.survey)
            if not self._in_outage(earlier.span):
                self._method.relearn(when, unpack_measurements(earlier.measurements))
            if earlier.span.end in worth_keeping:
                self._keep_state(earlier.span.end)
            self._progress("Relearning from the store", done, len(starts))
        self._learnt_until = max(self._learnt_until, until)

    def _restore(self, until: int) -> int:
        if saved := self._contents.state(self._forecaster.version, until):
            try:
                self._forecaster.restore(unpack_state(saved[1]))
                starts, *_, pools, _ = self._contents.releases().T
                self._pools_learnt = set(pools[starts < saved[0]].tolist())
                return saved[0]
            except Exception:  # however a cache is damaged, it can be rebuilt
                self._method = self._new_method()
        history = list(self._contents.history())
        for done, (start, end, counts) in enumerate(history, 1):
            if not self._in_outage(Span(start, end)):
                evidence = Evidence.from_exact(unpack_raster(counts, self._parameters.grid.side))
                self._forecaster.learn(self._clock(start), evidence)
            self._progress("Learning public history", done, len(history))
        return int(self._parameters.start.timestamp())

    def _in_outage(self, span: Span) -> bool:
        return any(outage.overlaps(*span) for outage in self._contents.outages())

    def _clock(self, start: int) -> datetime:
        return from_seconds([start], self._parameters.timezone)[0].tz_localize(None).to_pydatetime()
