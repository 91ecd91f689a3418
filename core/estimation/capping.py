"""Chooses a cap on each person's rows over a whole run, and estimates what it drops, from noisy counts."""

import numpy as np

from veilgrid.core.answers.pool import ScaleUp
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.privacy.measurements import noise_variance
from veilgrid.core.privacy.people_curator import CLASS_TOPS, PeopleCurator
from veilgrid.core.privacy.protection import Protection

_CAPS = np.unique(np.rint(2 ** np.arange(0, 15.1, 0.5)).astype(int))
_CLASSES_SHARE = 0.03
_KEPT_SHARE = 0.3  # of the share that counts the rows dropped
_MOST_LINGERING = 0.03  # of all rows
_WITHIN_A_CLASS = np.array([0.58, 0.72, 0.9])  # the rows of typical people, as shares of their class's top


def choose_cap(curator: PeopleCurator) -> tuple[Protection, ScaleUp]:
    """What is left of the budget, with the user's own cap or a chosen one, and the way back to all rows."""
    noisy, scale = curator.classes(_CLASSES_SHARE)
    # Most classes are empty. Below the fullest, one must stand clear of the noise; above it, the run of
    # classes ends at the first that is faint.
    index = np.arange(len(noisy))
    fullest = int((noisy - 0.6 * scale * index).argmax())  # where all is noise, a low class does least harm
    top = int(index[(index > fullest) & (noisy < 2.5 * scale)].min(initial=index[-1]))
    people = np.where((index <= top) & ((index >= fullest) | (noisy > 3 * scale)), noisy.clip(0), 0)
    people[fullest] = max(people[fullest], 1)
    rows = np.maximum(CLASS_TOPS[:, None] * _WITHIN_A_CLASS, CLASS_TOPS[:, None] // 2 + 1).ravel()
    people = people.repeat(len(_WITHIN_A_CLASS)) / len(_WITHIN_A_CLASS)

    cap = curator.protection.max_per_person or _best_cap(rows, people, curator.protection.epsilon)
    ceiling, unseen, lingering = _tail(noisy, top)
    ceiling = max(ceiling, cap + 1)
    # The factor's error is in every answer, so where people are few it is worth more of the budget.
    blur = (ceiling - cap) / curator.protection.epsilon / (rows @ people)
    share = float(np.clip(3 * blur**0.5, 0.03, 0.18))
    kept, kept_scale = curator.rows_between(0, cap, share * _KEPT_SHARE)
    dropped, dropped_scale = curator.rows_between(cap, ceiling, share)
    # The few beyond the ceiling keep to places of their own, so only a part of their rows is added.
    kept, dropped = max(kept, kept_scale, 1), max(dropped + unseen / 3, 0)
    variance = noise_variance(dropped_scale) + noise_variance(kept_scale) * (dropped / kept) ** 2 + unseen**2
    variance += min(lingering, _MOST_LINGERING * (kept + dropped)) ** 2
    over = (rows - cap).clip(0)
    return curator.rest(cap), ScaleUp(
        cap=int(cap),
        factor=float(1 + dropped / kept),
        doubt=float(variance / (kept + dropped) ** 2),
        clump=float(people @ over**2 / max(people @ over, 1)),
    )


def _tail(people: Ints, faint: int) -> tuple[int, float, float]:
    """The most rows of one person that are worth their noise, and a guess at the rows beyond that.

    The people there are too few to be seen, so the guess carries on the decline of the last clear classes.
    It supposes that the decline quickens. Last come the rows that it misses if a steady one does not.
    """
    before, last = people[max(faint - 2, 0)].clip(1), people[faint - 1].clip(0)
    # Where the fullest class is also the last, there is no tail.
    decline = min(last / before, 0.5) if last < before else 0
    beyond = last * decline * CLASS_TOPS[faint - 1]
    earlier = before / people[max(faint - 3, 0)].clip(1)
    steady = (earlier * decline) ** 0.5 * (earlier < 0.5)
    lingering = last * steady * CLASS_TOPS[faint - 1] * (steady / 0.3) ** 4
    if decline < 0.25:
        return int(1.25 * CLASS_TOPS[faint - 1] + 1), 0.1 * beyond, lingering
    return int(CLASS_TOPS[faint]), 2 * beyond * decline * (0.36 + 1.2 * decline), lingering


def _best_cap(rows: Floats, people: Floats, epsilon: float) -> int:
    """A low cap leaves much to be guessed from a sample, and a high one adds noise.

    The error is flat near its least, where about half of the rows are kept at an epsilon of 2.
    """
    busiest = people[::-1].cumsum()[::-1] < 0.02 * people.sum()  # too few to raise the cap for
    rows = rows.clip(max=rows[~busiest].max())
    kept = np.minimum(rows, _CAPS[:, None]) @ people / (rows @ people)
    return int(_CAPS[np.abs(kept - 1 / (1 + 1.5 / epsilon**0.5)).argmin()])
