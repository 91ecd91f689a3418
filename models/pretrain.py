"""Rebuilds a network's weights from synthetic cities: `python -m veilgrid.models.pretrain`."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryFile

import click
import numpy as np
import torch
from safetensors.numpy import save_file
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from veilgrid.core.arrays import Array
from veilgrid.models import pretrain_sequences, pretrain_tree
from veilgrid.models.pretrain_examples import sequence_examples, split_examples, total_examples
from veilgrid.models.sequence_networks import CORES
from veilgrid.models.weights import Weights, file_of, source_commit

_SEQUENCE_CITIES, _SEQUENCE_SECONDS = 200, 240
_TREE_ROUNDS = ((20, 3000), (50, 6000), (480, 45000))  # cities and steps
_TREE_RATE = 4e-3
Made = tuple[Weights, dict[str, int]]  # with the sizes of the run


@dataclass(frozen=True)
class Examples:
    """Draws cities' examples on several cores, and may keep them in the folder `cache`."""

    workers: int
    cache: Path | None

    def of(self, make: Callable[..., tuple[Array, ...]], seeds: range, *arguments: Weights) -> list[Array]:
        with ProcessPoolExecutor(self.workers, get_context("spawn"), threadpool_limits, (1,)) as pool:
            drawn = pool.map(partial(self._one, make, arguments), seeds)
            parts = list(tqdm(drawn, make.__name__, len(seeds), disable=None))
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _one(
        self, make: Callable[..., tuple[Array, ...]], arguments: tuple[Weights, ...], seed: int
    ) -> tuple[Array, ...]:
        if self.cache is None:
            return make(seed, *arguments)
        if not (file := self.cache / f"{make.__name__}-{seed}.npz").exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            np.savez(part := file.with_suffix(".part.npz"), *make(seed, *arguments))
            part.replace(file)
        with np.load(file) as kept:
            return tuple(kept.values())


def tree_weights(effort: float, examples: Examples) -> Made:
    """In rounds, as the network chooses the measurements that it learns from."""
    totals = examples.of(total_examples, range(int(250 * effort) + 1))
    weights = pretrain_tree.initial_weights(np.random.default_rng(0))
    weights = pretrain_tree.fit(
        weights, pretrain_tree.total_loss, totals, int(25000 * effort) + 20, _TREE_RATE
    )
    sizes = {"cities": 0, "steps": 0}
    for cities, steps in _TREE_ROUNDS:
        seeds = range(sizes["cities"], sizes["cities"] + int(cities * effort) + 1)
        splits, steps = examples.of(split_examples, seeds, weights), int(steps * effort) + 20
        weights = pretrain_tree.fit(weights, pretrain_tree.split_loss, splits, steps, _TREE_RATE)
        sizes = {"cities": seeds.stop, "steps": sizes["steps"] + steps}
    return weights, sizes


def sequence_weights(core: str, effort: float, examples: Examples) -> Made:
    """Every core gets the same examples and the same processor time."""
    seeds, seconds = range(max(int(_SEQUENCE_CITIES * effort), 1)), max(int(_SEQUENCE_SECONDS * effort), 1)
    weights, steps = pretrain_sequences.fit(core, examples.of(sequence_examples, seeds), seconds)
    return weights, {"cities": len(seeds), "seconds": seconds, "steps": steps}


@click.command()
@click.option("--network", type=click.Choice(["tree", *CORES]), default="tree", show_default=True)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Default: the shipped file.")
@click.option("--effort", default=1.0, show_default=True, help="Scales the number of cities and of steps.")
@click.option("--workers", default=2, show_default=True)
@click.option("--cache", type=click.Path(path_type=Path), help="A folder that keeps the examples.")
def main(network: str, out: Path | None, effort: float, workers: int, cache: Path | None) -> None:
    """Trains a network on synthetic cities. The file records the commit and the settings."""
    out = out or file_of(network)
    try:  # before an hour's work
        out.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise click.FileError(str(out), error.strerror) from error
    torch.manual_seed(0)
    torch.set_num_threads(1)
    command = f"python -m veilgrid.models.pretrain --network {network} --effort {effort:g}"
    record, examples = {"commit": source_commit(), "command": command}, Examples(workers, cache)
    if network == "tree":
        weights, sizes = tree_weights(effort, examples)
    else:
        weights, sizes = sequence_weights(network, effort, examples)
    save_file(weights, out, record | {name: str(size) for name, size in sizes.items()})
    click.echo(f"Wrote {out}.", err=True)


if __name__ == "__main__":
    main()
