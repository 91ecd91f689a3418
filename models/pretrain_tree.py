"""Fits the tree network to examples, on torch."""

from collections.abc import Callable

import numpy as np
import torch
from tqdm import trange

from veilgrid.core.arrays import Array
from veilgrid.models import tree_network
from veilgrid.models.weights import Weights

_WIDTH, _TOTAL_WIDTH, _BATCH = 40, 96, 512
_LAYERS = {
    "total.1": (64, _TOTAL_WIDTH),
    "total.2": (_TOTAL_WIDTH, _TOTAL_WIDTH),
    "total.out": (_TOTAL_WIDTH, tree_network.TOTAL_DEPARTURES + 2),
    "split.each": (28, _WIDTH),
    "split.whole": (13, _WIDTH),
    **{f"split.{name}": (_WIDTH, _WIDTH) for name in ("1", "1.siblings", "2", "2.siblings")},
    "split.out": (_WIDTH, tree_network.SPLIT_DEPARTURES + 2),
}


def initial_weights(rng: np.random.Generator) -> Weights:
    """Random weights that start out as the seasonal average."""
    weights = {}
    for name, (inputs, outputs) in _LAYERS.items():
        last = name.endswith("out")
        weights[f"{name}.weight"] = rng.normal(0, (0.01 if last else 0.8) / inputs**0.5, (inputs, outputs))
        weights[f"{name}.bias"] = np.eye(outputs)[0] * last
    return {name: values.astype(np.float32) for name, values in weights.items()}


def total_loss(weights: Weights, inputs: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """The negative binomial's negative log likelihood, less a constant."""
    log_mean, log_error = (output.double() for output in tree_network.predict_total(weights, inputs))
    shape, odds = torch.exp(-log_error.clip(-9, 3)), log_mean + log_error.clip(-9, 3)
    return -torch.distributions.NegativeBinomial(shape, logits=odds).log_prob(counts.double()).mean()


def split_loss(
    weights: Weights, each: torch.Tensor, whole: torch.Tensor, counts: torch.Tensor
) -> torch.Tensor:
    """The Dirichlet-multinomial's negative log likelihood."""
    logits, log_concentration = (
        output.double() for output in tree_network.predict_splits(weights, each, whole)
    )
    counts, concentration = counts.double(), log_concentration.clip(-3, 9).exp()
    alpha = logits.softmax(1) * concentration[:, None] + 1e-9
    parts = ((counts + alpha).lgamma() - alpha.lgamma() - (counts + 1).lgamma()).sum(1)
    parent = counts.sum(1)
    return ((parent + concentration).lgamma() - concentration.lgamma() - (parent + 1).lgamma() - parts).mean()


def fit(
    weights: Weights, loss: Callable[..., torch.Tensor], examples: list[Array], steps: int, rate: float
) -> Weights:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tensors = {
        name: torch.tensor(values, device=device, requires_grad=True) for name, values in weights.items()
    }
    columns = [torch.from_numpy(column).to(device) for column in examples]
    optimiser = torch.optim.AdamW(tensors.values(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
    for _ in trange(steps, desc=loss.__name__, disable=None):
        batch = torch.randint(len(columns[0]), (_BATCH,))
        optimiser.zero_grad()
        loss(tensors, *(column[batch].float() for column in columns)).backward()
        torch.nn.utils.clip_grad_norm_(tensors.values(), 1)
        optimiser.step()
        schedule.step()
    return {name: values.detach().cpu().numpy() for name, values in tensors.items()}
