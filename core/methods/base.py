"""The interface that every method has."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import Any, ClassVar

from veilgrid.core.estimation.forecast import Forecaster, Setting
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.noise import Curator


class Method(ABC):
    """Turns each period's counts, held by a curator, into a release.

    The three steps are apart so that a preview can keep what `prepare` returned and call `release` at
    any epsilon, without learning again. Only `learn` changes the method.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    private: ClassVar[bool]  # end to end, granting rivals the true total as their papers do
    publishable: ClassVar[bool] = False
    default_forecaster: ClassVar[str | None] = None

    def __init__(self, setting: Setting, forecaster: Forecaster | None = None) -> None:
        self.setting = setting
        self.forecaster = forecaster

    def prepare(self, when: datetime) -> Any:
        """What the method carries into the period that starts at `when` on the local clock."""
        return self.forecaster.forecast(when) if self.forecaster else None

    @abstractmethod
    def release(self, prepared: Any, curator: Curator) -> Release: ...

    def learn(self, when: datetime, release: Release, curator: Curator) -> None:
        if self.forecaster and release.evidence:
            self.forecaster.learn(when, release.evidence)

    def step(self, when: datetime, curator: Curator) -> Release:
        """Releases a period and learns from it."""
        release = self.release(self.prepare(when), curator)
        self.learn(when, release, curator)
        return release
