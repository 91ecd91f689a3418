"""Training examples: what a forecaster remembers of noisy releases, beside the true counts that came next."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.estimation.forecast import Evidence, Forecast, Setting
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.measurements import noise_variance
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space import quadtree
from veilgrid.models import pretrain_cities as cities
from veilgrid.models import tree_network
from veilgrid.models.memory import Reading, TotalMemory
from veilgrid.models.sequence_forecaster import SequenceReader, node_weights
from veilgrid.models.sequence_memory import uneven_nodes
from veilgrid.models.tree_forecaster import TreeForecaster
from veilgrid.models.weights import Weights

_NODES_AN_EXAMPLE = 128


def total_examples(seed: int, series: int = 40) -> tuple[Array, ...]:
    """Inputs and true totals, from series that share a clock. Totals need no map, so these are cheap."""
    rng = np.random.default_rng([0, seed])
    hours = rng.choice(cities.PERIOD_HOURS)
    clock = cities.random_clock(rng, hours, int(cities.log_uniform(rng, 250, 1500) / min(hours, 1) ** 0.5))
    points, scale = np.transpose([_volume_and_scale(rng) for _ in range(series)])
    rates = np.transpose([cities.trip_volumes(rng, clock, hours).sum(1) for _ in points]) * points
    crowds = np.transpose([cities.crowds(rng, len(clock), usual) for usual in points])
    counts = rng.poisson(rates + crowds)
    regions = (1 + rates / scale * rng.lognormal(-1, 0.7, series)) ** rng.uniform(0.2, 1.1, rates.shape)
    noise = noise_variance(scale) * regions * rng.uniform(0.6, 3, series)
    observed = counts + rng.normal(size=noise.shape) * np.sqrt(noise)
    memory, examples = TotalMemory(hours, series), []
    for age, when in enumerate(clock):
        if rng.random() < 0.3 or age < 48:
            # A crowd's first period is left out: catching it is the first look's job.
            usual = (crowds[age] == 0) | (crowds[age - 1] > 0)
            examples.append(
                (tree_network.total_inputs(memory.read(when), when, hours, age)[usual], counts[age][usual])
            )
        memory.add(when, observed[age], noise[age])
    return tuple(map(np.concatenate, zip(*examples, strict=True)))


def split_examples(seed: int, weights: Weights) -> tuple[Array, ...]:
    """Inputs and true child counts from one city, published period after period by the real pipeline."""
    rng = np.random.default_rng([1, seed])
    hours, (points, scale) = rng.choice(cities.PERIOD_HOURS), _volume_and_scale(rng)
    clock = cities.random_clock(rng, hours, int(cities.log_uniform(rng, 220, 1100)))
    forecaster = _Recorder(Setting(period_hours=hours), weights)
    finest, public = forecaster.smallest_split, rng.integers(100) * (rng.random() < 0.05)
    method = _Wavering(forecaster, caution=cities.log_uniform(rng, 0.7, 1.4))
    examples, crowded_before = [], False
    rasters = cities.city_counts(rng, clock, hours, points, forecaster.setting.side)
    for age, (when, (counts, crowded)) in enumerate(zip(clock, rasters, strict=True)):
        # Nodes too small to be measured matter only as examples, so most periods skip them.
        thorough = rng.random() < 0.1
        forecaster.smallest_split = finest if thorough else max(finest, 0.15 * scale)
        if age < public:
            forecast = forecaster.forecast(when)
            forecaster.learn(when, Evidence.from_exact(counts))
        else:
            forecast = method.step(when, PreviewCurator(counts, Protection(epsilon=1 / scale), rng)).prepared
        if crowded_before or not crowded:
            truth = quadtree.node_sums(counts)[quadtree.children(forecast.splits)]
            chance = truth.sum(1) ** 0.7
            chosen = rng.random(len(chance)) * chance.sum() < chance * (120 if thorough else 20)
            examples.append(
                (*(inputs[chosen].astype(np.float16) for inputs in forecaster.inputs), truth[chosen])
            )
        crowded_before = crowded
    return tuple(map(np.concatenate, zip(*examples, strict=True)))


def sequence_city(seed: int) -> tuple[Setting, float, Iterator[tuple[datetime, tuple[Ints, bool]]]]:
    """A city for the sequence networks, with a noise scale that suits it. Some are fleets of vehicles."""
    rng = np.random.default_rng([2, seed])
    setting = Setting(int(rng.choice([32, 128, *[256] * 8])), rng.choice(cities.PERIOD_HOURS))
    points, scale = cities.log_uniform(rng, 8, 8000), cities.log_uniform(rng, 0.5, 12)
    clock = cities.random_clock(rng, setting.period_hours, int(cities.log_uniform(rng, 100, 800)))
    reports = int(rng.integers(2, 16)) if rng.random() < 0.3 and points > 80 else 1
    rasters = cities.city_counts(rng, clock, setting.period_hours, points / reports, setting.side)
    if reports > 1:
        rasters = cities.tracked(rng, rasters, reports)
    return setting, min(scale, points / 4), zip(clock, rasters, strict=True)


def sequence_examples(seed: int) -> tuple[Array, ...]:
    """Questions from one city, with the true splits and counts. An odd seed's city is known by releases."""
    rng, (setting, scale, periods) = np.random.default_rng([3, seed]), sequence_city(seed)
    reader, examples, crowded_before = SequenceReader(setting), [], False
    method, finest = Veilgrid(setting, reader), reader.smallest_split
    for age, (when, (counts, crowded)) in enumerate(periods):
        exact, base = Evidence.from_exact(counts), None
        if rng.random() < (0.4 if age < 8 else 0.25) and (crowded_before or not crowded):
            reader.smallest_split = finest
            asked = reader.question(when, base := reader.forecast(when))
            weights = node_weights(asked.nodes)
            chosen = rng.choice(len(weights), _NODES_AN_EXAMPLE, p=weights / weights.sum())
            nodes, features = asked.nodes[chosen], asked.features[chosen].astype(np.float16)
            split = np.isin(nodes, uneven_nodes(exact))
            seen = quadtree.coarsened(counts, len(asked.expected)).astype(np.float32)
            examples.append((asked.frames.astype(np.float16), nodes, features, asked.expected, split, seen))
        if seed % 2:
            reader.smallest_split = max(finest, 0.15 * scale)
            curator = PreviewCurator(counts, Protection(epsilon=1 / scale), rng)
            method.learn(when, method.release(base or method.prepare(when), curator), curator)
        else:
            reader.learn(when, exact)
        crowded_before = crowded
    return tuple(map(np.array, zip(*examples, strict=True)))


def _volume_and_scale(rng: np.random.Generator) -> tuple[float, float]:
    """Points a period and a noise scale, short of the hopeless and of the nearly exact."""
    while True:
        points, scale = cities.log_uniform(rng, 3, 20000), cities.log_uniform(rng, 0.1, 100)
        if 0.3 < points / scale < 10000 * rng.random() ** 2:
            return points, scale


class _Wavering(Veilgrid):
    """Plans for more or less noise than there is, so that the network does not depend on one planner."""

    def __init__(self, forecaster: TreeForecaster, caution: float) -> None:
        super().__init__(forecaster.setting, forecaster)
        self._caution = caution

    def _regions(self, forecast: Forecast, protection: Protection) -> Ints:
        return super()._regions(forecast, protection.at(protection.epsilon / self._caution))


class _Recorder(TreeForecaster):
    def split_inputs(
        self, reading: Reading, splits: Ints, masses: Floats, volume: float
    ) -> tuple[Floats, Floats]:
        self.inputs = super().split_inputs(reading, splits, masses, volume)
        return self.inputs
