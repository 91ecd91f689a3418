"""The paper's four networks, between one encoder and one decoder. They run on numpy and train on torch.

Images are (batch, y, x, channels). A core turns a list of them, one for each step, into one.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.space import quadtree
from veilgrid.models.sequence_memory import LEVEL, PIXELS, SIDE
from veilgrid.models.weights import Weights

WIDTH = 8
_LAYERS, _FLAT_WIDTH, _DECODER_WIDTH = 2, 32, 48
Tensor = Any


class Layers:
    """Named layers on numpy arrays. Pretraining swaps in torch."""

    library: Any = np

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def parameters(self, name: str, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def dense(self, name: str, values: Tensor, outputs: int) -> Tensor:
        weight, bias = self.parameters(name, values.shape[-1], outputs)
        return (values.reshape(-1, values.shape[-1]) @ weight + bias).reshape(*values.shape[:-1], outputs)

    def conv(self, name: str, image: Tensor, outputs: int) -> Tensor:
        """3 by 3, with zeros beyond the edge."""
        padded = np.zeros((len(image), SIDE + 2, SIDE + 2, image.shape[-1]), np.float32)
        padded[:, 1:-1, 1:-1] = image
        windows = np.moveaxis(sliding_window_view(padded, (3, 3), (1, 2)), 3, -1)
        return self.dense(name, windows.reshape(*image.shape[:-1], -1), outputs)

    def join(self, *parts: Tensor) -> Tensor:
        return self.library.concatenate(parts, axis=-1)

    def split(self, values: Tensor, parts: int) -> list[Tensor]:
        return np.split(values, parts, -1)

    def sigmoid(self, values: Tensor) -> Tensor:
        return 0.5 + 0.5 * np.tanh(values / 2)

    def tanh(self, values: Tensor) -> Tensor:
        return self.library.tanh(values)

    def relu(self, values: Tensor) -> Tensor:
        return np.maximum(values, 0)


Core = Callable[[Layers, list[Tensor]], Tensor]


def _remember(net: Layers, memory: Tensor, entry: Tensor, forget: Tensor, candidate: Tensor) -> Tensor:
    return net.sigmoid(forget + 1) * memory + net.sigmoid(entry) * net.tanh(candidate)


def _lstm(net: Layers, steps: list[Tensor], gates: Callable[[str, Tensor, int], Tensor]) -> Tensor:
    hidden, cells = [0 * steps[0]] * _LAYERS, [0 * steps[0]] * _LAYERS
    for below in steps:
        for layer in range(_LAYERS):
            opened = gates(f"gates.{layer}", net.join(below, hidden[layer]), 4 * below.shape[-1])
            *update, output = net.split(opened, 4)
            cells[layer] = _remember(net, cells[layer], *update)
            below = hidden[layer] = net.sigmoid(output) * net.tanh(cells[layer])
    return hidden[-1]


def fc_lstm(net: Layers, steps: list[Tensor]) -> Tensor:
    """An LSTM on flattened frames."""
    flat = [net.dense("squeeze", step.reshape(len(step), -1) / 4, _FLAT_WIDTH) for step in steps]
    return net.dense("expand", _lstm(net, flat, net.dense), SIDE**2 * WIDTH).reshape(steps[0].shape)


def cnn(net: Layers, steps: list[Tensor]) -> Tensor:
    """Convolutions on frames stacked as channels."""
    image = net.join(*steps)
    for layer in range(_LAYERS):
        image = net.relu(net.conv(f"conv.{layer}", image, 3 * WIDTH))
    return net.tanh(net.conv("conv.last", image, WIDTH))


def conv_lstm(net: Layers, steps: list[Tensor]) -> Tensor:
    """Shi et al. 2015: an LSTM whose gates are convolutions."""
    return _lstm(net, steps, net.conv)


def st_lstm(net: Layers, steps: list[Tensor]) -> Tensor:
    """Wang et al. 2017 (PredRNN): a second memory climbs the layers, then passes to the next step."""
    memory = 0 * steps[0]
    hidden, cells = [memory] * _LAYERS, [memory] * _LAYERS
    for below in steps:
        for layer in range(_LAYERS):
            temporal = net.conv(f"temporal.{layer}", net.join(below, hidden[layer]), 4 * WIDTH)
            spatial = net.conv(f"spatial.{layer}", net.join(below, memory), 3 * WIDTH)
            *update, output = net.split(temporal, 4)
            cells[layer] = _remember(net, cells[layer], *update)
            memory = _remember(net, memory, *net.split(spatial, 3))
            both = net.join(cells[layer], memory)
            output = net.sigmoid(output + net.conv(f"output.{layer}", both, WIDTH))
            below = hidden[layer] = output * net.tanh(net.dense(f"fuse.{layer}", both, WIDTH))
    return hidden[-1]


CORES: dict[str, Core] = {"fc-lstm": fc_lstm, "cnn": cnn, "convlstm": conv_lstm, "st-lstm": st_lstm}


def last_layers(net: Layers, core: Core, frames: Tensor, nodes: Ints, features: Tensor) -> dict[str, Tensor]:
    """What each output layer reads, by its name.

    `counts` gives the log of a factor on each pixel's expected count, and `splits` the log odds that each
    of the (batch, n) `nodes` is split. A node sees the core's mean over its pixels, and its own `features`.
    """
    steps = [net.dense("embed", frames[:, step], WIDTH) for step in range(frames.shape[1])]
    pixels = core(net, steps).reshape(len(frames), SIDE**2, WIDTH)
    covering = nodes >> 2 * (quadtree.level(nodes) - LEVEL).clip(0)
    seen = (net.library.asarray(_pixel_means()) @ pixels)[np.arange(len(nodes))[:, None], covering]
    hidden = net.relu(net.dense("decode.0", net.join(seen, features), _DECODER_WIDTH))
    hidden = net.relu(net.dense("decode.1", hidden, _DECODER_WIDTH))
    return {"counts": pixels, "splits": net.join(hidden, seen, features)}


@cache
def _pixel_means() -> Floats:
    """A row for each node down to the pixels, which averages those under it."""
    means = np.zeros((2 * SIDE**2, SIDE**2), np.float32)
    for up in range(LEVEL + 1):
        means[PIXELS.ravel() >> 2 * up, np.arange(SIDE**2)] = 4.0**-up
    return means
