"""What the periods of one run have in common: a survey, a scale-up to all rows, or both."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.moments import Moments
from veilgrid.core.answers.places import Places
from veilgrid.core.answers.texture import Texture, TexturedBelief
from veilgrid.core.arrays import Floats
from veilgrid.core.space.sites import Sites

# These size the intervals alone. docs/method.md says how they were set.
_PERIOD_LOOSENESS = 0.055  # of a period's rows inside a leaf, about the texture
_PERSISTENCE, _FADING_PERIODS = 0.15, 14  # the correlation of nearby periods' errors, and its reach
_SURVEY_LOOSENESS = 4.5  # above 1, since the errors of the cells along a street or a lattice add up
_SURVEY_DOUBT = 1.8  # the survey's prior is fitted, so its own variances are too small
_SURVEY_BIAS = 1e-3  # of a sum, which no number of rows averages out
_CLUMPING = 0.04  # the share of a person's dropped rows that falls in the place of any one of them


@dataclass(frozen=True, kw_only=True)
class ScaleUp:
    """From the rows that a cap of `cap` kept to all rows. Every figure comes from noisy counts.

    `doubt` is the factor's relative variance. `clump` is how many rows a dropped row's person had dropped,
    on average.
    """

    cap: int
    factor: float
    doubt: float
    clump: float


@dataclass(frozen=True, eq=False)
class Pool:
    """A period's belief and measurements are of the rows kept. `settle` makes an answer of their moments."""

    periods: int = 1
    texture: Texture | None = None
    scale_up: ScaleUp | None = None

    @property
    def factor(self) -> float:
        return self.scale_up.factor if self.scale_up else 1.0

    def textured(self, belief: Belief) -> Belief:
        if self.texture is None:
            return belief
        survey, moments = self.texture.survey, (belief.tree, belief.mean, belief.variance, _PERSISTENCE)
        return TexturedBelief(
            survey.side, *moments, None, survey.zoom, _PERIOD_LOOSENESS, texture=self.texture
        )

    def surveyed(self, places: Places, sites: Sites | None) -> Moments | None:
        """The survey's answers, for all the pool's periods together."""
        return places.moments(self._survey, sites) if self.texture else None

    def settle(self, summed: Moments, periods: Floats | int, surveyed: Moments | None) -> Moments:
        """For places that are each summed over so many of the pool's `periods`.

        The periods add up to the survey, so the more of a place's rows a sum takes, the more its own errors
        cancel, and the more the survey's count.
        """
        mean, variance, shared = summed.mean, summed.variance, summed.shared
        if surveyed:
            recurring = (shared**2 - _PERSISTENCE * variance).clip(0) / (1 - _PERSISTENCE)
            own = variance - recurring * periods / (periods + _FADING_PERIODS)
            part = np.where(periods < self.periods, mean / np.maximum(surveyed.mean, mean + 1e-9), 1)
            variance = (1 - part) * own + part**2 * surveyed.variance + (_SURVEY_BIAS * mean) ** 2
            shared = np.zeros(len(mean))
        if scaling := self.scale_up:
            factor, dropped = scaling.factor, (scaling.factor - 1) * mean.clip(0)
            # Dropped rows come in clumps, one for each person, and a longer sum takes more of each clump.
            clump = factor + _CLUMPING * scaling.clump * periods / self.periods
            mean, shared = factor * mean, factor * shared
            variance = factor**2 * variance + dropped * clump + scaling.doubt * mean**2
        return Moments(mean, variance, shared)

    @cached_property
    def _survey(self) -> Belief:
        assert self.texture
        survey = self.texture.survey
        return replace(survey, variance=_SURVEY_DOUBT * survey.variance, looseness=_SURVEY_LOOSENESS)


ALONE = Pool()  # for periods that have nothing in common
