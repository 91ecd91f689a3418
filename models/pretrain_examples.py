"""Training examples: what a forecaster remembers of noisy releases, beside the true counts that came next."""

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.estimation.forecast import Evidence, Forecast, Setting
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.measurements import noise_variance
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space import quadtree
from veilgrid.models import pretrain_cities as cities
from veilgrid.models import tree_network
from veilgrid.models.memory import Reading, TotalMemory
from veilgrid.models.pretrain_feeds import Feed
from veilgrid.models.sequence_forecaster import SequenceReader, node_weights
from veilgrid.models.sequence_memory import uneven_nodes
from veilgrid.models.tree_forecaster import TreeForecaster
from veilgrid.models.weights import Weights

_NODES_AN_EXAMPLE = 128
_LEAST_MEASURED = 0.15  # noise scales. Smaller nodes matter only as examples, so other periods skip them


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
    """Inputs and true child counts from one city."""
    rng = np.random.default_rng([1, seed])
    setting, (points, scale) = _setting(rng), _volume_and_scale(rng)
    feed = Feed.draw(rng, setting, points, int(cities.log_uniform(rng, 220, 1100)))
    forecaster = _Recorder(setting, weights)
    finest, public = forecaster.smallest_split, int(rng.integers(100)) * (rng.random() < 0.05)
    method, examples = _Wavering(forecaster, caution=cities.log_uniform(rng, 0.7, 1.4)), []
    for index in feed.published(method, scale, rng, public):
        if rng.random() < 0.2 and feed.foreseeable[index]:
            forecaster.smallest_split = finest
            splits = forecaster.forecast(feed.clock[index]).splits
            truth = quadtree.node_sums(feed.raster(index))[quadtree.children(splits)]
            chance = truth.sum(1) ** 0.7
            chosen = rng.random(len(chance)) * chance.sum() < chance * 150
            examples.append(
                (*(inputs[chosen].astype(np.float16) for inputs in forecaster.inputs), truth[chosen])
            )
        forecaster.smallest_split = max(finest, _LEAST_MEASURED * scale)
    return tuple(map(np.concatenate, zip(*examples, strict=True)))


def sequence_city(seed: int) -> tuple[Setting, float, Feed]:
    """A city for the sequence networks, with a noise scale that suits it."""
    rng = np.random.default_rng([2, seed])
    setting, points = _setting(rng), cities.log_uniform(rng, 8, 8000)
    scale = min(cities.log_uniform(rng, 0.5, 12), points / 4)
    return setting, scale, Feed.draw(rng, setting, points, int(cities.log_uniform(rng, 100, 800)))


def sequence_examples(seed: int) -> tuple[Array, ...]:
    """Questions from one city, with the true splits and counts. An odd seed's city is known by releases."""
    rng, (setting, scale, feed) = np.random.default_rng([3, seed]), sequence_city(seed)
    reader, examples = SequenceReader(setting), []
    finest, public = reader.smallest_split, 0 if seed % 2 else len(feed.clock)
    for index in feed.published(Veilgrid(setting, reader), scale, rng, public):
        if rng.random() < (0.4 if index < 8 else 0.25) and feed.foreseeable[index]:
            reader.smallest_split, when, counts = finest, feed.clock[index], feed.raster(index)
            asked = reader.question(when, reader.forecast(when))
            weights = node_weights(asked.nodes)
            chosen = rng.choice(len(weights), _NODES_AN_EXAMPLE, p=weights / weights.sum())
            nodes, features = asked.nodes[chosen], asked.features[chosen].astype(np.float16)
            split = np.isin(nodes, uneven_nodes(Evidence.from_exact(counts)))
            seen = quadtree.coarsened(counts, len(asked.expected)).astype(np.float32)
            examples.append((asked.frames.astype(np.float16), nodes, features, asked.expected, split, seen))
        reader.smallest_split = max(finest, _LEAST_MEASURED * scale)
    return tuple(map(np.array, zip(*examples, strict=True)))


def _setting(rng: np.random.Generator) -> Setting:
    return Setting(int(rng.choice([32, 128, *[256] * 8])), rng.choice(cities.PERIOD_HOURS))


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
