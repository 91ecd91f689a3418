"""The range queries that methods are judged on."""

import numpy as np

from veilgrid.core.arrays import Floats

# Each size's side, as a share of the area's.
QUERY_SIDES = {"q1": 1 / 32, "q2": 1 / 16, "q3": 1 / 8, "q4": 1 / 4, "q5": 1 / 2, "q6": 0.8}


def random_boxes(side: int, per_size: int, rng: np.random.Generator) -> Floats:
    """Boxes placed evenly at random within the grid, `per_size` of q1 first, then of q2, and so on."""
    size = side * np.repeat(list(QUERY_SIDES.values()), per_size)[:, None]
    corner = rng.random((len(size), 2)) * (side - size)
    return np.hstack([corner, corner + size])
