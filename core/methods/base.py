"""The interface that every method has."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any, ClassVar

from veilgrid.core.estimation.forecast import Forecaster, Setting
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.privacy.noise import Curator
from veilgrid.core.space.sites import Sites


class Method(ABC):
    """Turns each period's counts, held by a curator, into a release.

    `step` is the one way through a period. Its parts are apart so that a simulation can keep what `prepare`
    returned, and call `release` again with other noise. Only `learn` changes the method.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    private: ClassVar[bool]  # end to end, granting rivals the true total as their papers do
    publishable: ClassVar[bool] = False
    headline: ClassVar[bool] = False  # Veilgrid and the paper's five, which are shown first
    rival: ClassVar[bool] = False  # published and private, so gains are measured against it
    learns: ClassVar[bool] = False  # a release depends on earlier periods
    learns_exact_counts: ClassVar[bool] = False  # so its history is the same at every epsilon
    variant_of: ClassVar[str | None] = None  # the method that it measures and learns exactly like
    default_forecaster: ClassVar[str | None] = None

    def __init__(self, setting: Setting, forecaster: Forecaster | None = None) -> None:
        self.setting = setting
        self.forecaster = forecaster

    @classmethod
    def family(cls) -> str:
        """The members of a family can share one history and one draw of noise."""
        return cls.variant_of or cls.name

    def step(self, when: datetime, curator: Curator, *, learn: bool = True) -> Release:
        """Releases the period that starts at `when` on the local clock, and learns from it."""
        prepared = self.prepare(when)
        release = self.release(prepared, curator)
        if learn:
            self.learn(when, release, curator)
        return replace(release, prepared=prepared)

    def advance(self, when: datetime, curator: Curator) -> None:
        """A step whose release nobody will ask anything of."""
        self.step(when, curator)

    def prepare(self, when: datetime) -> Any:
        """What the method carries into a period."""
        return self.forecaster.forecast(when) if self.forecaster else None

    @abstractmethod
    def release(self, prepared: Any, curator: Curator) -> Release: ...

    def with_answers(self, prepared: Any, release: Release) -> Release:
        """This method's release, given that of the head of its family."""
        return release

    def learn(self, when: datetime, release: Release, curator: Curator) -> None:
        if self.forecaster and release.evidence:
            self.forecaster.learn(when, release.evidence)

    def relearn(self, when: datetime, measurements: Measurements) -> None:
        """Learns from a period that was released earlier. A publishable method must be able to."""
        raise NotImplementedError

    def use_sites(self, sites: Sites | None) -> None:
        """Confines the coming periods to these zones or stations. A publishable method must be able to."""
        raise NotImplementedError


# A method with no history, from its name, a setting and perhaps a forecaster's name: `catalog.create_method`.
CreateMethod = Callable[[str, Setting, str | None], Method]
