"""Which of a forecaster's states a store keeps, so that it never has far to relearn."""

from typing import Any

import numpy as np

from veilgrid.core.arrays import Ints
from veilgrid.core.store.parameters import Parameters

STRETCH_PERIODS = 384  # relearning so many takes some seconds
_RECENT_STRETCHES = 4
_LATEST_GAPS = 4


def stretch_at(parameters: Parameters, seconds: Any) -> Any:
    """A store's time is cut into stretches, by its calendar alone, so they show nothing of its runs."""
    length = STRETCH_PERIODS * int(parameters.period.nominal.total_seconds())
    return (seconds - int(parameters.start.timestamp())) // length


def checkpoints(parameters: Parameters, releases: Ints) -> set[int]:
    """The ends of the periods after which the state is worth keeping, from `Contents.releases`.

    They are the last, those before the latest gaps, and one in a stretch, thinned out as they age. A state
    takes megabytes. The periods of a pool are released together, so there it must follow the last of them.
    """
    starts, ends, _, _, pools, _ = releases.T
    stretch = stretch_at(parameters, ends)
    closing = np.where(pools > 0, np.diff(pools, append=0) != 0, stretch > stretch_at(parameters, starts))
    stretches, first = np.unique(stretch[closing], return_index=True)
    spacing = 2 ** np.frexp((stretch[-1] - stretches) // _RECENT_STRETCHES)[1]
    spaced = first[stretches // spacing > np.append(-1, stretches[:-1]) // spacing]
    before_gaps = ends[:-1][ends[:-1] < starts[1:]]
    return {*ends[closing][spaced].tolist(), *before_gaps[-_LATEST_GAPS:].tolist(), int(ends[-1])}
