"""The paper's four networks. Each core maps (batch, time, WIDTH, y, x) to (batch, WIDTH, y, x)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 16
PATCH = 4  # as in PredRNN, a block of cells is folded into channels
_LAYERS = 2


def _conv(inputs: int, outputs: int, size: int = 3) -> nn.Conv2d:
    """Channels are given in multiples of `WIDTH`."""
    return nn.Conv2d(inputs * WIDTH, outputs * WIDTH, size, padding=size // 2)


def _remember(memory: Tensor, entry: Tensor, forget: Tensor, candidate: Tensor) -> Tensor:
    return torch.sigmoid(forget + 1) * memory + torch.sigmoid(entry) * torch.tanh(candidate)


class FCLSTM(nn.Module):
    """An LSTM on flattened frames."""

    def __init__(self, steps: int, side: int, hidden: int = 48) -> None:
        super().__init__()
        self.squeeze = nn.Sequential(nn.Flatten(2), nn.Linear(WIDTH * side**2, hidden), nn.LayerNorm(hidden))
        self.lstm = nn.LSTM(hidden, hidden, _LAYERS, batch_first=True)
        self.expand = nn.Sequential(nn.Linear(hidden, WIDTH * side**2), nn.Unflatten(1, (WIDTH, side, side)))

    def forward(self, frames: Tensor) -> Tensor:
        return self.expand(self.lstm(self.squeeze(frames))[0][:, -1])


class CNN(nn.Module):
    """Convolutions on frames stacked as channels."""

    def __init__(self, steps: int, side: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(_conv(steps, 3), nn.GELU(), _conv(3, 3), nn.GELU(), _conv(3, 1))

    def forward(self, frames: Tensor) -> Tensor:
        return self.layers(frames.flatten(1, 2))


class ConvLSTM(nn.Module):
    """Shi et al. 2015: an LSTM whose gates are convolutions."""

    def __init__(self, steps: int, side: int) -> None:
        super().__init__()
        self.gates = nn.ModuleList(_conv(2, 4) for _ in range(_LAYERS))

    def forward(self, frames: Tensor) -> Tensor:
        hidden = [torch.zeros_like(frames[:, 0])] * _LAYERS
        cells = hidden.copy()
        for below in frames.unbind(1):
            for layer, gates in enumerate(self.gates):
                *update, output = gates(torch.cat([below, hidden[layer]], 1)).chunk(4, 1)
                cells[layer] = _remember(cells[layer], *update)
                below = hidden[layer] = torch.sigmoid(output) * torch.tanh(cells[layer])
        return hidden[-1]


class STLSTMCell(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.temporal, self.spatial = _conv(2, 4), _conv(2, 3)
        self.output, self.fuse = _conv(2, 1), _conv(2, 1, size=1)

    def forward(self, below: Tensor, hidden: Tensor, cell: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        *update, output = self.temporal(torch.cat([below, hidden], 1)).chunk(4, 1)
        cell = _remember(cell, *update)
        memory = _remember(memory, *self.spatial(torch.cat([below, memory], 1)).chunk(3, 1))
        both = torch.cat([cell, memory], 1)
        return torch.sigmoid(output + self.output(both)) * torch.tanh(self.fuse(both)), cell, memory


class STLSTM(nn.Module):
    """Wang et al. 2017 (PredRNN): a second memory climbs the layers, then passes to the next step."""

    def __init__(self, steps: int, side: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(STLSTMCell() for _ in range(_LAYERS))

    def forward(self, frames: Tensor) -> Tensor:
        memory = torch.zeros_like(frames[:, 0])
        hidden, cells = [memory] * _LAYERS, [memory] * _LAYERS
        for below in frames.unbind(1):
            for layer, step in enumerate(self.layers):
                hidden[layer], cells[layer], memory = step(below, hidden[layer], cells[layer], memory)
                below = hidden[layer]
        return hidden[-1]


class SequenceNetwork(nn.Module):
    """Wraps a core. From frames, their calendar features and the usual frame, it predicts the next frame."""

    def __init__(self, core: type[nn.Module], steps: int, side: int, features: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(4 * PATCH**2, WIDTH, 1)
        self.calendar = nn.Linear(features, WIDTH)
        self.place = nn.Parameter(torch.zeros(WIDTH, side // PATCH, side // PATCH))
        self.core = core(steps, side // PATCH)
        self.head = nn.Conv2d(WIDTH, 2 * PATCH**2, 1)
        # So that training starts from the usual frame, which is already a fair forecast.
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, frames: Tensor, features: Tensor, usual: Tensor) -> Tensor:
        """A frame has two channels: log counts and quadtree levels."""
        context = torch.stack([functional.softplus(usual[:, 0]), usual[:, 1] / 4], 1)[:, None]
        departures = torch.stack([frames[:, :, 0], frames[:, :, 1] / 4], 2) - context
        inputs = functional.pixel_unshuffle(torch.cat([departures, context.expand_as(frames)], 2), PATCH)
        embedded = self.embed(inputs.flatten(0, 1)).unflatten(0, frames.shape[:2])
        hidden = self.core(embedded + self.place + self.calendar(features)[..., None, None])
        return usual + functional.pixel_shuffle(self.head(hidden), PATCH)
