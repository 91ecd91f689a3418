import numpy as np
import pytest

from veilgrid.core.estimation.capping import choose_cap
from veilgrid.core.evaluation.sample import curators
from veilgrid.core.privacy.people_curator import PeopleCurator
from veilgrid.core.privacy.protection import Protection

TAILS = {
    "short": lambda rng: rng.geometric(0.1, 10_000),
    "long": lambda rng: np.bincount((rng.random(600_000) ** 3 * 60_000).astype(int)),
}


@pytest.mark.parametrize("tail", TAILS)
def test_the_scale_ups_doubt_covers_people_too_active_to_be_seen(tail):
    rng, held, doubts = np.random.default_rng(0), [], []
    rows, people = np.unique(TAILS[tail](rng).clip(1), return_counts=True)
    for _ in range(100):
        _, up = choose_cap(PeopleCurator(rows, people, Protection(epsilon=2, in_all=True), curators(rng)))
        estimate = up.factor * (rows.clip(max=up.cap) @ people)
        held.append(abs(estimate - rows @ people) < 1.645 * up.doubt**0.5 * estimate)
        doubts.append(up.doubt**0.5)
    assert np.mean(held) > 0.7
    assert np.median(doubts) < (0.05 if tail == "long" else 0.015)
