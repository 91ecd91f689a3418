"""A user's own methods and forecasters: two small interfaces on plain arrays, and what joins them to ours.

A raster is indexed [row, column] from the south-west. `when` is the period's start on the local clock.
"""

from abc import ABC, abstractmethod
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation import forecast
from veilgrid.core.estimation.forecast import Evidence, Forecast, Setting
from veilgrid.core.methods import METHODS, base
from veilgrid.core.methods.release import Release
from veilgrid.core.methods.uniform_grid import even_grid
from veilgrid.core.privacy.noise import Curator
from veilgrid.core.privacy.preview_noise import PreviewCurator

_GUESS = np.full((8, 8), 100 / 64)  # for a forecaster that knows nothing yet


class Method(ABC):
    """A way to release a period's counts, for `compare`. Tables show its `name`, or else its class's.

    With `learns`, it is given every period in turn, and may remember what it released. `private` is
    its author's word, which Veilgrid cannot check.
    """

    name: str | None = None
    learns = False
    private = True

    @abstractmethod
    def release(self, when: datetime, counts: Ints, scale: float, rng: np.random.Generator) -> ArrayLike:
        """Estimated counts, on a square raster whose side divides that of the exact `counts`.

        Laplace noise of `scale` on disjoint regions spends the whole budget.
        """


class Forecaster(ABC):
    """Predicts a period's counts, for `compare`. It errs by about the share `error` of a count."""

    name: str | None = None
    error = 0.5

    @abstractmethod
    def forecast(self, when: datetime) -> ArrayLike | None:
        """Expected counts, on a square raster whose side divides the grid's. None if it cannot say."""

    @abstractmethod
    def learn(self, when: datetime, counts: Floats) -> None:
        """From a raster of the period's estimated counts, which are exact only in the paper's method."""


Model = str | Forecaster  # one of ours by name, or a user's own


def create_with(
    create: base.CreateMethod, method: type[base.Method], setting: Setting, model: Model | None
) -> base.Method:
    """The head of the method's family, with no history."""
    if method.name not in METHODS:
        return method(setting)
    if isinstance(model, Forecaster):
        return METHODS[method.family()](setting, OwnForecaster(model, setting))
    return create(method.family(), setting, model)


def instance(own: Any, kind: type[Any]) -> Any:
    """An object of the `kind`, given one or its class."""
    made = own() if isinstance(own, type) and issubclass(own, kind) else own
    if not isinstance(made, kind):
        raise VeilgridError(f"{own!r} is neither a name nor a `veilgrid.{kind.__name__}`.")
    return made


def name_of(own: Method | Model) -> str:
    return own if isinstance(own, str) else str(own.name or type(own).__name__)


def as_method(own: Method) -> type[base.Method]:
    """Each draw of noise is made by a copy, so that the method never sees one period twice."""

    class Own(base.Method):
        name = label = name_of(own)
        private, learns = bool(own.private), bool(own.learns)

        def __init__(self, setting: Setting, forecaster: forecast.Forecaster | None = None) -> None:
            super().__init__(setting)
            self._own = own

        def prepare(self, when: datetime) -> tuple[Method, datetime]:
            return self._own, when

        def release(self, prepared: tuple[Method, datetime], curator: Curator) -> Release:
            assert isinstance(curator, PreviewCurator)
            self._own, side = deepcopy(prepared[0]), self.setting.side
            given = self._own.release(prepared[1], curator.exact(), curator.protection.scale, curator.rng)
            raster = _checked(given, side, f"{self.name}.release")
            return Release(even_grid(side, len(raster)), raster.ravel())

    return Own


class OwnForecaster(forecast.Forecaster):
    def __init__(self, own: Forecaster, setting: Setting) -> None:
        super().__init__(setting)
        self._own, self._age = deepcopy(own), 0

    def forecast(self, when: datetime) -> Forecast:
        side, expected, error = self.setting.side, _GUESS, 3.0
        if (given := self._own.forecast(when)) is not None:
            name, error = name_of(self._own), self._own.error
            if not (isinstance(error, Real) and 0 <= error < np.inf):
                raise VeilgridError(f"{name}.error must be a number, 0 or more, not {error!r}.")
            expected = _checked(given, side, f"{name}.forecast").clip(0)
            expected = expected + 0.02 * expected.mean() + 0.01 / expected.size  # which rules out no place
        if len(expected) == 1:
            expected = np.full((2, 2), expected.item() / 4)
        return replace(Forecast.from_raster(expected, side, error=error), age=self._age)

    def learn(self, when: datetime, evidence: Evidence) -> None:
        self._own.learn(when, evidence.density().clip(0))
        self._age += 1

    def state(self) -> dict[str, Array]:
        raise NotImplementedError("Only a release keeps a forecaster's state.")

    def restore(self, state: dict[str, Array]) -> None:
        raise NotImplementedError("Only a release keeps a forecaster's state.")


def _checked(given: ArrayLike, side: int, source: str) -> Floats:
    try:
        raster = np.array(given, float)
    except (TypeError, ValueError):
        raise VeilgridError(
            f"{source} must return an array of numbers, not {type(given).__name__}."
        ) from None
    if raster.ndim != 2 or raster.shape[0] != raster.shape[1] or not raster.size or side % len(raster):
        raise VeilgridError(
            f"{source} must return a square array whose side divides {side}, not one of shape {raster.shape}."
        )
    if not np.isfinite(raster).all():
        raise VeilgridError(f"{source} returned NaN or infinity.")
    return raster
