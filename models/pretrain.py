"""Rebuilds a network's weights from synthetic cities: `python -m veilgrid.models.pretrain`."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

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
from veilgrid.models.weights import Weights, file_of, shipped, source_commit

_SEQUENCE_CITIES, _SEQUENCE_SECONDS = 72, 60
Examples = Callable[[int], tuple[Array, ...]]
Made = tuple[Weights, dict[str, int]]  # with the sizes of the run


def gather(make: Examples, seeds: range, workers: int) -> list[Array]:
    with ProcessPoolExecutor(workers, get_context("spawn"), threadpool_limits, (1,)) as pool:
        parts = list(tqdm(pool.map(make, seeds), "examples", len(seeds), disable=None))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def tree_weights(effort: float, workers: int, resume: bool) -> Made:
    """In rounds, as the network chooses the measurements that it learns from."""
    weights, first, rounds = shipped("tree"), 1000, [(480, 45000, 3e-4)]
    if not resume:
        examples = gather(total_examples, range(int(250 * effort) + 1), workers)
        weights = pretrain_tree.initial_weights(np.random.default_rng(0))
        weights = pretrain_tree.fit(
            weights, pretrain_tree.total_loss, examples, int(25000 * effort) + 20, 4e-3
        )
        first, rounds = 0, [(20, 3000, 4e-3), (50, 6000, 4e-3), (480, 45000, 4e-3)]
    sizes = {"cities": 0, "steps": 0}
    for cities, steps, rate in rounds:
        seeds, steps = range(first, first := first + int(cities * effort) + 1), int(steps * effort) + 20
        examples = gather(partial(split_examples, weights=weights), seeds, workers)
        weights = pretrain_tree.fit(weights, pretrain_tree.split_loss, examples, steps, rate)
        sizes = {"cities": sizes["cities"] + len(seeds), "steps": sizes["steps"] + steps}
    return weights, sizes


def sequence_weights(core: str, effort: float, workers: int, cache: Path | None) -> Made:
    """Every core gets the same examples and the same processor time."""
    seeds, seconds = range(max(int(_SEQUENCE_CITIES * effort), 1)), max(int(_SEQUENCE_SECONDS * effort), 1)
    examples = gather(partial(_cached_examples, cache) if cache else sequence_examples, seeds, workers)
    weights, steps = pretrain_sequences.fit(core, examples, seconds)
    return weights, {"cities": len(seeds), "seconds": seconds, "steps": steps}


def _cached_examples(folder: Path, seed: int) -> tuple[Array, ...]:
    if not (file := folder / f"{seed}.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(part := file.with_suffix(".part.npz"), *sequence_examples(seed))
        part.replace(file)
    with np.load(file) as kept:
        return tuple(kept.values())


@click.command()
@click.option("--network", type=click.Choice(["tree", *CORES]), default="tree", show_default=True)
@click.option("--out", type=click.Path(path_type=Path), help="Default: the shipped file.")
@click.option("--effort", default=1.0, show_default=True, help="Scales the number of cities and of steps.")
@click.option("--workers", default=2, show_default=True)
@click.option("--resume", is_flag=True, help="Train the shipped tree network further, on new cities.")
@click.option(
    "--cache", type=click.Path(path_type=Path), help="A folder for the sequence networks' examples."
)
def main(
    network: str, out: Path | None, effort: float, workers: int, resume: bool, cache: Path | None
) -> None:
    """Trains a network on synthetic cities. The file records the commit and the settings."""
    if resume and network != "tree":
        raise click.UsageError("Only the tree network can be resumed.")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    command = (
        f"python -m veilgrid.models.pretrain --network {network} --effort {effort:g}" + " --resume" * resume
    )
    record = {"commit": source_commit(), "command": command}
    if network == "tree":
        weights, sizes = tree_weights(effort, workers, resume)
    else:
        weights, sizes = sequence_weights(network, effort, workers, cache)
    save_file(weights, out or file_of(network), record | {name: str(size) for name, size in sizes.items()})


if __name__ == "__main__":
    main()
