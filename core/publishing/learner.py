"""Keeps a method's forecaster in step with a store. Its saved state is only a cache of the measurements."""

from collections.abc import Callable
from datetime import datetime

from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation.forecast import Evidence, Forecaster, Setting
from veilgrid.core.methods.base import CreateMethod, Method
from veilgrid.core.privacy.noise import Curator
from veilgrid.core.progress import Progress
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
from veilgrid.core.time.spans import Span, from_seconds


def publishable_method(identity: Identity, create: CreateMethod) -> Method:
    """The store's method, with nothing learnt."""
    kept = identity.parameters
    setting = Setting(kept.grid.side, kept.period.hours, identity.support)
    method = create(kept.method, setting, kept.forecaster)
    if not method.publishable:
        raise VeilgridError(f"The method {method.name} may not be published.")
    return method


class Learner:
    """Releases periods in order, each from a forecaster that has seen all earlier ones and no later one."""

    def __init__(
        self, contents: Contents, parameters: Parameters, new_method: Callable[[], Method], progress: Progress
    ) -> None:
        self._contents, self._parameters, self._progress = contents, parameters, progress
        self._new_method, self._method = new_method, new_method()
        self._learnt_until: int | None = None

    @property
    def _forecaster(self) -> Forecaster:
        assert self._method.forecaster
        return self._method.forecaster

    def release(self, span: Span, curator: Curator, sites: Sites | None) -> PackedRelease:
        self._catch_up(span.start)
        self._method.use_sites(sites)
        release = self._method.step(self._clock(span.start), curator, learn=not self._in_outage(span))
        self._learnt_until = span.end
        assert release.measurements
        belief = release.belief.to_bytes() if release.belief else None
        measurements = pack_measurements(release.measurements)
        return PackedRelease(
            span, len(release.partition), measurements, belief, sites.to_bytes() if sites else None
        )

    def save(self) -> None:
        """After a gap is filled, the state that has seen the later periods is the one worth keeping."""
        if self._learnt_until == (end := self._contents.last_period().end):
            self._contents.keep_state(self._forecaster.version, end, pack_state(self._forecaster.state()))

    def _catch_up(self, until: int) -> None:
        if self._learnt_until is None:
            self._learnt_until = self._restore(until)
        starts = self._contents.starts(Span(self._learnt_until, until))
        for done, start in enumerate(starts, 1):
            earlier = self._contents.release(start)
            if not self._in_outage(earlier.span):
                grid = self._parameters.grid
                self._method.use_sites(Sites.from_bytes(earlier.sites, grid) if earlier.sites else None)
                self._method.relearn(self._clock(start), unpack_measurements(earlier.measurements))
            self._progress("Relearning from the store", done, len(starts))

    def _restore(self, until: int) -> int:
        if saved := self._contents.state(self._forecaster.version, until):
            try:
                self._forecaster.restore(unpack_state(saved[1]))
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
