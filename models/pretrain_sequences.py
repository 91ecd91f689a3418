"""Fits a sequence network to examples, on torch."""

import time

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from veilgrid.core.arrays import Array
from veilgrid.core.space import quadtree
from veilgrid.models import sequence_networks
from veilgrid.models.sequence_forecaster import COUNT_SHAPE
from veilgrid.models.sequence_inputs import QUARTER_CHANNELS
from veilgrid.models.weights import Weights

_BATCH, _LEARNING_RATE = 8, 6e-3


class TorchLayers(sequence_networks.Layers):
    """Draws a layer's weights when it is first used."""

    library = torch

    def parameters(self, name: str, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
        if f"{name}.weight" not in self.weights:
            spread = (0.1 if outputs == 1 else 1) / inputs**0.5
            self.weights[f"{name}.weight"] = (torch.randn(inputs, outputs) * spread).requires_grad_()
            self.weights[f"{name}.bias"] = torch.zeros(outputs, requires_grad=True)
        return super().parameters(name, inputs, outputs)

    def conv(self, name: str, image: Tensor, outputs: int) -> Tensor:
        weight, bias = self.parameters(name, 9 * image.shape[-1], outputs)
        kernel = weight.reshape(3, 3, -1, outputs).permute(3, 2, 0, 1)
        return functional.conv2d(image.permute(0, 3, 1, 2), kernel, bias, padding=1).permute(0, 2, 3, 1)

    def split(self, values: Tensor, parts: int) -> list[Tensor]:
        # Arithmetic on a strided slice is several times slower.
        return list(values.unflatten(-1, (parts, -1)).movedim(-2, 0).contiguous().unbind())

    def sigmoid(self, values: Tensor) -> Tensor:
        return values.sigmoid()

    def relu(self, values: Tensor) -> Tensor:
        return values.relu()


def losses(net: TorchLayers, core: str, examples: list[Array]) -> tuple[Tensor, Tensor]:
    """The splits' cross entropy, and what correcting the counts adds to their negative log likelihood."""
    frames, _, features, expected, split, counts = (torch.from_numpy(part).float() for part in examples)
    last = sequence_networks.last_layers(net, sequence_networks.CORES[core], frames, examples[1], features)
    factors, odds = (net.dense(name, last[name], 1)[..., 0] for name in ("counts", "splits"))
    counts, logs = counts.flatten(1), expected.flatten(1).log()
    means = torch.stack([logs + factors, logs]).softmax(-1) * counts.sum(1, keepdim=True) + 1e-6
    corrected, plain = ((counts + COUNT_SHAPE) * (means + COUNT_SHAPE).log() - counts * means.log()).sum(-1)
    informative = (means[1] / (means[1] + 1)).sum(1) + 10
    added = (corrected - plain) / informative
    return functional.binary_cross_entropy_with_logits(odds, split), added.mean()


def mirrored(examples: list[Array], mirror: int) -> list[Array]:
    """Keeps a core from learning the cities by heart. Bit 1 swaps west and east, and 2 south and north."""
    frames, nodes, features, expected, split, counts = examples
    y, x = (slice(None, None, -1 if mirror & bit else 1) for bit in (2, 1))
    channels = np.arange(frames.shape[-1])
    channels[:QUARTER_CHANNELS] ^= mirror
    nodes = nodes ^ (4 ** quadtree.level(nodes) - 1) // 3 * mirror
    parts = frames[:, :, y, x][..., channels], nodes, features, expected[:, y, x], split, counts[:, y, x]
    return [np.ascontiguousarray(part) for part in parts]


def fit(core: str, examples: list[Array], seconds: float) -> tuple[Weights, int]:
    """The weights after so much processor time, and the number of steps that it allowed."""
    torch.manual_seed(0)
    net, rng = TorchLayers({}), np.random.default_rng(0)
    losses(net, core, [part[:1] for part in examples])
    optimiser = torch.optim.AdamW(net.weights.values(), weight_decay=0.05, fused=True)
    began, steps = time.process_time(), 0
    while (done := (time.process_time() - began) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(20 * done + 0.01, 1 - done)
        chosen = rng.integers(len(examples[0]), size=_BATCH)
        batch = mirrored([part[chosen] for part in examples], steps % 4)
        optimiser.zero_grad()
        torch.stack(losses(net, core, batch)).sum().backward()
        torch.nn.utils.clip_grad_norm_(net.weights.values(), 1)
        optimiser.step()
        steps += 1
    return {name: values.detach().numpy().astype(np.float16) for name, values in net.weights.items()}, steps
