"""Predicts the next structure matrix with a pretrained network, and fine-tunes it as periods arrive."""

from dataclasses import replace
from datetime import datetime
from typing import ClassVar

import numpy as np
from scipy.special import expit, log_expit

from veilgrid.core.arrays import Array, Floats
from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Evidence, Forecast, Setting
from veilgrid.core.space import quadtree
from veilgrid.models import sequence_inputs, sequence_memory, sequence_networks
from veilgrid.models.output_layer import OutputLayer
from veilgrid.models.sequence_inputs import Question
from veilgrid.models.sequence_memory import SequenceMemory
from veilgrid.models.tree_forecaster import TreeForecaster
from veilgrid.models.weights import Weights, shipped

COUNT_SHAPE = 10  # of the negative binomial that a pixel's count is taken to follow
_TUNING_STRIDE = 5  # periods; it keeps in step with no day or week
_FIRMNESS = 100.0
_SPLIT_COST = 0.006


class SequenceReader(TreeForecaster):
    """All of a sequence forecaster but its network."""

    smallest_split = 0.15  # no border lies in so small a node, and these are most of the tree's cost

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.memory = SequenceMemory(setting.side)

    def question(self, when: datetime, base: Forecast) -> Question:
        return sequence_inputs.question(when, self.setting.period_hours, base, self.memory, self.shares)

    def learn(self, when: datetime, evidence: Evidence) -> None:
        super().learn(when, evidence)
        self.memory.add(when, evidence, self.shares.shares)


class SequenceForecaster(SequenceReader):
    """Starts from the tree network's counts. It corrects those, and says which nodes will be split."""

    version = f"{TreeForecaster.version}, sequence 3"
    core: ClassVar[str]

    def __init__(self, setting: Setting, network: Weights | None = None) -> None:
        super().__init__(setting)
        self._layers = sequence_networks.Layers(network := network or shipped(self.core))
        self._outputs = {
            name: OutputLayer(network[f"{name}.weight"], network[f"{name}.bias"], _FIRMNESS)
            for name in ("splits", "counts")
        }
        self._loss = np.full(1, np.nan)

    @property
    def loss(self) -> float | None:
        """The latest step's: the cross entropy of the splits, or for a release the counts' deviance."""
        return None if np.isnan(self._loss[0]) else float(self._loss[0])

    def forecast(self, when: datetime) -> Forecast:
        base, asked, last = self._read(when)
        # Splitting at even odds gives each cell's median level, which has the least error.
        # A small node must be likelier, as it lessens that error little and adds as much noise as any.
        needed = np.log1p(_SPLIT_COST * 4.0 ** quadtree.level(asked.nodes))
        likely = np.zeros(base.side**2, bool)
        likely[asked.nodes] = self._outputs["splits"](last["splits"]) > needed
        leaves = merging.split_downwards(lambda nodes, _: likely[nodes], base.side)
        # Single cells come in fours, so half the side loses nothing.
        structure = merging.encode(leaves, base.side)[::2, ::2].astype(np.uint8)

        sums = quadtree.node_sums(self._counts(asked, last).reshape(asked.expected.shape))
        shares, coarse = base.shares.copy(), base.splits[base.splits < asked.expected.size]
        shares[: len(coarse)] = sums[quadtree.children(coarse)] / sums[coarse, None]
        return replace(base, shares=shares, structure=structure, binding=False)

    def learn(self, when: datetime, evidence: Evidence) -> None:
        if not self.frozen and self.memory.periods[0] % _TUNING_STRIDE == 1:
            self._tune(when, evidence)
        super().learn(when, evidence)

    def _arrays(self) -> dict[str, Array]:
        arrays = super()._arrays() | {"loss": self._loss}
        arrays |= {f"memory.{name}": values for name, values in self.memory.arrays().items()}
        for prefix, layer in self._outputs.items():
            arrays |= {f"{prefix}.{name}": values for name, values in layer.arrays().items()}
        return arrays

    def _read(self, when: datetime) -> tuple[Forecast, Question, dict[str, Floats]]:
        base = super().forecast(when)
        asked, core = self.question(when, base), sequence_networks.CORES[self.core]
        batch = asked.frames[None], asked.nodes[None], asked.features[None]
        last = sequence_networks.last_layers(self._layers, core, *batch)
        return base, asked, {name: values[0] for name, values in last.items()}

    def _counts(self, asked: Question, last: dict[str, Floats]) -> Floats:
        """Each pixel's corrected share of the period's rows."""
        counts = asked.expected.ravel() * np.exp(self._outputs["counts"](last["counts"]).clip(-5, 5))
        return counts / counts.sum()

    def _tune(self, when: datetime, evidence: Evidence) -> None:
        _, asked, last = self._read(when)
        counts = sequence_memory.count_frame(evidence, self.shares.shares).ravel()
        shares = self._counts(asked, last)
        mean = shares * counts.sum() + 1e-9
        trust = 1 / (1 + np.maximum(mean, counts) / COUNT_SHAPE)
        # The total is given, so what all pixels have in common says nothing.
        inputs = last["counts"] - shares @ last["counts"]
        self._outputs["counts"].step(inputs, trust * (mean - counts), trust * mean)
        if evidence.noise.any():
            # A release does not show the true splits. Fitting to guesses at them feeds errors back.
            self._loss[0] = 2 * np.mean(mean - counts + counts * np.log((counts + 1e-9) / mean))
            return
        split = np.isin(asked.nodes, sequence_memory.uneven_nodes(evidence))
        odds, weight = self._outputs["splits"](last["splits"]), node_weights(asked.nodes)
        chance = expit(odds)
        self._outputs["splits"].step(
            last["splits"], weight * (chance - split), weight * chance * (1 - chance)
        )
        self._loss[0] = -np.average(log_expit(np.where(split, odds, -odds)), weights=weight)


def node_weights(nodes: Array) -> Floats:
    """By side and not by area, since small nodes add little to the structure error but much to the map."""
    return 0.5 ** (quadtree.level(nodes) - 3).clip(0)


class FCLSTMForecaster(SequenceForecaster):
    core = "fc-lstm"


class CNNForecaster(SequenceForecaster):
    core = "cnn"


class ConvLSTMForecaster(SequenceForecaster):
    core = "convlstm"


class STLSTMForecaster(SequenceForecaster):
    core = "st-lstm"
