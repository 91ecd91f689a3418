"""A network's last layer, fine-tuned as periods arrive."""

import numpy as np

from veilgrid.core.arrays import Array, Floats

_KEPT = 0.98  # of what earlier steps showed, at each step


class OutputLayer:
    """Online Newton steps on a convex loss. The pretrained weights are a prior of the given `firmness`."""

    def __init__(self, weight: Floats, bias: Floats, firmness: float) -> None:
        self.weights = np.append(weight, bias).astype(float)
        self.curvature = np.zeros((len(self.weights), len(self.weights)))
        self._prior = firmness * np.eye(len(self.weights))

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights, "curvature": self.curvature}

    def __call__(self, inputs: Floats) -> Floats:
        return inputs @ self.weights[:-1] + self.weights[-1]

    def step(self, inputs: Floats, slope: Floats, curvature: Floats) -> None:
        """Takes the loss's first and second derivatives by each output."""
        rows = np.column_stack([inputs, np.ones(len(inputs))])
        self.curvature[...] = _KEPT * self.curvature + rows.T * curvature @ rows
        self.weights -= np.linalg.solve(self._prior + self.curvature, slope @ rows)
