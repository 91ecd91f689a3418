import uuid

import numpy as np
import pandas as pd
import pytest
from audit import EPSILON, HalfNoise, audit, epsilon_lower_bound
from store_support import city, publish, seed_the_noise, sql

import veilgrid
from veilgrid.core.privacy.measurements import noise_variance
from veilgrid.core.privacy.noise import Plan, ReleaseCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.publishing.options import PUBLISHABLE
from veilgrid.core.space import quadtree

TRIALS = 500
UNITS = {
    "row": {},
    "person": {"unit": None, "person": "user", "max_per_period": 2},
    "in all": {"unit": None, "epsilon": None, "person": "user", "total_epsilon": 8},
}


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("method", PUBLISHABLE)
def test_with_the_noisy_values_fixed_other_data_gives_the_same_bytes(tmp_path, monkeypatch, method, unit):
    now, identifier, drawn = pd.Timestamp.now("UTC"), uuid.uuid4(), []
    monkeypatch.setattr(pd.Timestamp, "now", lambda *_: now)
    monkeypatch.setattr(uuid, "uuid4", lambda: identifier)
    monkeypatch.setenv("OGR_CURRENT_DATE", "2024-01-01T00:00:00.000Z")

    def outputs(folder, data):
        folder.mkdir()
        for end in ("2024-03-05", "2024-03-05T04:00"):
            publish(folder / "store", data, end, method=method, **UNITS[unit])
        for suffix in ("csv", "geojson", "parquet", "gpkg", "html"):
            veilgrid.export(folder / "store", folder / f"export.{suffix}")
        return {file.name: file.read_bytes() for file in folder.iterdir()}

    def recording(draw):
        return lambda *arguments: drawn.append(draw(*arguments)) or drawn[-1].copy()

    for name in ("_add_noise", "_uniform"):
        monkeypatch.setattr(ReleaseCurator, name, recording(getattr(ReleaseCurator, name)))
    first = outputs(tmp_path / "first", city())
    assert len(drawn) >= 12

    for name in ("_add_noise", "_uniform"):
        monkeypatch.setattr(ReleaseCurator, name, lambda *_: drawn.pop(0))
    other = city().iloc[::3].assign(lon=-30.07, user=lambda rows: rows.user.where(rows.user % 2 == 0))
    other.iloc[::5, other.columns.get_loc("lat")] = np.nan
    assert outputs(tmp_path / "second", other) == first
    assert not drawn


@pytest.mark.parametrize(
    ("method", "unit", "scene"),
    [
        ("veilgrid", "row", "borderline"),
        ("veilgrid", "person", "quiet"),
        ("predicted", "row", "quiet"),
        ("predicted", "person", "crowd"),
    ],
)
def test_the_audit_finds_no_more_than_is_claimed(method, unit, scene):
    bound, refined = audit(method, unit, scene, TRIALS)
    assert bound <= EPSILON
    assert scene != "crowd" or refined > 0.9


def test_the_audit_catches_halved_noise(monkeypatch):
    seed_the_noise(monkeypatch)
    assert audit("predicted", "row", "quiet", TRIALS, curator=HalfNoise)[0] > EPSILON


def test_the_audit_catches_the_paper_variant():
    assert audit("paper", "row", "quiet", TRIALS, forecaster="last")[0] > 2 * EPSILON


def _looked_at_and_refined(curator, count):
    """Each of 4,096 regions is a trial. It is split if its look exceeds 1, so both branches are common."""
    counts = np.zeros((128, 128), int)
    counts[::2, ::2] = count
    regions, seen = np.arange(4096, 8192), {}

    def refine(_plan, looks, _scale):
        seen["looks"] = looks
        return Plan(quadtree.children(regions[looks > 1]).ravel())

    measured = curator(counts, Protection(epsilon=EPSILON)).measure(Plan(regions, 0.5), refine)
    split, last = seen["looks"] > 1, measured.noisy[:4096].copy()
    last[split] = measured.noisy[4096::4]
    sides = [(seen["looks"] > level) == side for level in (0, 1) for side in (True, False)]
    return np.column_stack([look & ((last > 0) == high) for look in sides for high in (True, False)])


def _bound_on_refinement(curator):
    trials = ([_looked_at_and_refined(curator, count) for _ in range(5)] for count in (0, 1))
    return epsilon_lower_bound(*map(np.concatenate, trials))


def test_a_look_with_what_follows_it_spends_epsilon_and_no_more():
    assert 0.8 * EPSILON < _bound_on_refinement(ReleaseCurator) <= EPSILON


def test_a_look_drawn_apart_from_the_final_count_would_be_caught():
    class IndependentLooks(ReleaseCurator):
        def _blur(self, noisy, scale, wider):
            return self._add_noise(quadtree.node_sums(self._counts)[4096:8192], wider)

    assert _bound_on_refinement(IndependentLooks) > 1.2 * EPSILON


@pytest.mark.parametrize(("scale", "wider"), [(0.01, 0.2), (1, 4), (10, 10.5), (3, 60)])
def test_blurring_gives_exactly_the_wider_distribution(scale, wider):
    steps = np.arange(-3000, 3001)
    narrow, wide = (np.tanh(0.5 / size) * np.exp(-np.abs(steps) / size) for size in (scale, wider))
    unchanged = noise_variance(scale) / noise_variance(wider)
    blurred = unchanged * narrow + (1 - unchanged) * np.convolve(narrow, wide, "same")
    np.testing.assert_allclose(blurred, wide, atol=1e-14)


def test_releases_have_no_seed(tmp_path):
    for name in "ab":
        np.random.seed(0)  # noqa: NPY002
        publish(tmp_path / name, epsilon=0.1)
    assert sql(tmp_path / "a", "SELECT * FROM releases") != sql(tmp_path / "b", "SELECT * FROM releases")
