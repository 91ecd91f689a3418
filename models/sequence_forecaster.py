"""Trains a sequence network as periods arrive, and forecasts counts and borders with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from veilgrid.core.arrays import Array
from veilgrid.core.estimation.forecast import Evidence, Forecast, Forecaster, Setting
from veilgrid.models import frames, replay, sequence_networks

_BATCH = 4
_LEARNING_RATE = 5e-3
_MAX_LOG_COUNT = 20


class SequenceForecaster(Forecaster):
    """Takes `updates` gradient steps a period, each on the newest period and a few replayed ones."""

    core: ClassVar[type[nn.Module]]
    updates: ClassVar[int]  # as many as take about the same time for every core

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        side = min(setting.side, frames.FRAME_SIDE)
        self.loss: float | None = None
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self._network = sequence_networks.SequenceNetwork(self.core, replay.STEPS, side, replay.FEATURES)
        self._network.to(self._device)
        self._optimizer = torch.optim.Adam(self._network.parameters(), _LEARNING_RATE, fused=True)
        self._replay = replay.Replay(side, setting.period_hours)
        self._periods = 0

    def forecast(self, when: datetime) -> Forecast:
        if not self._periods:
            return frames.first_forecast(self.setting.side)
        with _one_thread(), torch.no_grad():
            log_counts, structure = (
                self._predict(self._replay.question(replay.hours_of(when)))[0].cpu().numpy()
            )
        expected = np.exp(log_counts.astype(float).clip(-_MAX_LOG_COUNT, _MAX_LOG_COUNT))
        error = 0.25 + 2 / self._periods**0.5
        return frames.as_forecast(expected, structure, self.setting.side, error=error, age=self._periods)

    def learn(self, when: datetime, evidence: Evidence) -> None:
        pattern = self._replay.usual_counts() if self._periods else None
        self._replay.add(replay.hours_of(when), *frames.counts_and_structure(evidence, pattern))
        self._periods += 1
        if len(self._replay) > 1 and not self.frozen:
            rng = np.random.default_rng(self._periods)
            for group in self._optimizer.param_groups:
                group["lr"] = _LEARNING_RATE / (1 + self._periods / 100) ** 0.5
            with _one_thread():
                self.loss = float(
                    np.mean([self._update(rng, newest=not step) for step in range(self.updates)])
                )

    def state(self) -> dict[str, Array]:
        tensors = {f"weight.{name}": value for name, value in self._network.state_dict().items()}
        for index, moments in self._optimizer.state_dict()["state"].items():
            tensors |= {f"adam.{index}.{name}": value for name, value in moments.items()}
        arrays = {name: value.cpu().numpy().copy() for name, value in tensors.items()}
        return arrays | {
            "frames": self._replay.frames,
            "hours": self._replay.hours,
            "periods": np.array([self._periods]),
        }

    def restore(self, state: dict[str, Array]) -> None:
        weights, optimizer = {}, self._optimizer.state_dict()
        optimizer["state"] = {}
        for key, value in state.items():
            kind, _, name = key.partition(".")
            if kind == "weight":
                weights[name] = torch.tensor(value)
            elif kind == "adam":
                index, moment = name.split(".")
                optimizer["state"].setdefault(int(index), {})[moment] = torch.tensor(value)
        self._network.load_state_dict(weights)
        self._optimizer.load_state_dict(optimizer)
        self._replay.restore(state["frames"], state["hours"])
        self._periods = int(state["periods"][0])

    def _predict(self, inputs: tuple[Array, ...]) -> Tensor:
        return self._network(*map(self._tensor, inputs))

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._device)

    def _update(self, rng: np.random.Generator, newest: bool) -> float:
        chosen = rng.integers(1, len(self._replay), _BATCH)
        if newest:
            chosen[0] = len(self._replay) - 1
        inputs, targets = self._replay.examples(chosen)
        loss = _loss(self._predict(inputs), self._tensor(targets))
        self._optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), 1)
        self._optimizer.step()
        return loss.item()


def _loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Half the Poisson deviance a point, plus the levels' absolute error, which favours whole levels."""
    log_counts, counts = predicted[:, 0].clamp(max=_MAX_LOG_COUNT), target[:, 0]
    deviance = log_counts.exp() - counts * (1 + log_counts - counts.clamp(min=1e-9).log())
    levels = nn.functional.smooth_l1_loss(predicted[:, 1], target[:, 1], beta=0.25)
    return deviance.sum() / (counts.sum() + 10) + 2 * levels


@contextmanager
def _one_thread() -> Iterator[None]:
    """Layers this small gain nothing from threads, and stall badly when the cores are busy."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class FCLSTMForecaster(SequenceForecaster):
    core, updates = sequence_networks.FCLSTM, 6


class CNNForecaster(SequenceForecaster):
    core, updates = sequence_networks.CNN, 6


class ConvLSTMForecaster(SequenceForecaster):
    core, updates = sequence_networks.ConvLSTM, 4


class STLSTMForecaster(SequenceForecaster):
    core, updates = sequence_networks.STLSTM, 2
