"""The exact privacy loss of a real run, with a survey, for a person who is in every period.

A run's noisy values are recorded, then replayed on the same rows with one person added. Every measurement
has the same outcome in both, so the log of the ratio of their chances is at most the sum, over all that was
measured, of the change in the true count over the noise scale.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from store_support import city, publish, rows_at

from veilgrid.core.privacy.noise import Curator, ReleaseCurator
from veilgrid.core.privacy.people_curator import PeopleCurator
from veilgrid.core.privacy.span_curator import SpanCurator
from veilgrid.core.reading import counting
from veilgrid.core.space import quadtree

EPSILON, END = 4, "2024-03-05T06:00"
HOURS = pd.date_range("2024-03-04T00:30", END, freq="h")
IN_ALL = {"unit": None, "epsilon": None, "person": "user", "total_epsilon": EPSILON}


@pytest.fixture
def loss(tmp_path, monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda _: "the same sample of everyone else")
    drawn, measured, measure = [], [], Curator.measure

    def watched(curator, *plan):
        taken = measure(curator, *plan)
        measured.append((quadtree.node_sums(curator._counts)[taken.nodes], taken.scale))
        return taken

    def recording(draw):
        return lambda *arguments: drawn.append(draw(*arguments)) or drawn[-1].copy()

    def loss(added, **options):
        monkeypatch.setattr(Curator, "measure", watched)
        for name in ("_add_noise", "_uniform"):
            monkeypatch.setattr(ReleaseCurator, name, recording(getattr(ReleaseCurator, name)))
        publish(tmp_path / "without", city(), END, **options)
        without, measured[:] = measured.copy(), []
        for name in ("_add_noise", "_uniform"):
            monkeypatch.setattr(ReleaseCurator, name, lambda *_: drawn.pop(0))
        publish(tmp_path / "with", pd.concat([city(), added]), END, **options)
        assert len(without) > len(HOURS)
        pairs = zip(without, measured, strict=True)
        return sum((np.abs(after - before) / scale).sum() for (before, scale), (after, _) in pairs)

    return loss


def someone(rows_an_hour):
    times = HOURS.repeat(rows_an_hour)
    return rows_at(times, np.linspace(-30.05, -29.95, len(times)), user=-1)


@pytest.mark.parametrize("options", [{}, {"max_per_person": 3}, {"method": "predicted"}])
def test_a_person_in_every_period_costs_the_total_and_no_more(loss, options):
    assert loss(someone(40), **IN_ALL | options) == pytest.approx(EPSILON)


def test_a_person_with_few_rows_costs_less(loss):
    assert 0 < loss(someone(1)[:2], **IN_ALL, max_per_person=3) < EPSILON


def test_a_row_in_a_surveyed_run_costs_epsilon(loss):
    assert loss(someone(1)[:1], epsilon=EPSILON) == pytest.approx(EPSILON)


def test_a_person_in_each_period_of_a_surveyed_run_costs_their_sum(loss):
    unit = {"unit": None, "person": "user", "max_per_period": 2, "epsilon": 0.5}
    assert loss(someone(5), **unit) == pytest.approx(0.5 * len(HOURS))


def _cap_each_period(monkeypatch):
    capped = counting.capped
    monkeypatch.setattr(counting, "capped", lambda *arguments: capped(*arguments[:-1], False))


def _survey_for_free(monkeypatch):
    def whole(curator, share):
        return ReleaseCurator(curator._counts.summed(), curator.protection.part(share))

    monkeypatch.setattr(SpanCurator, "whole", whole)


def _cap_for_free(monkeypatch):
    monkeypatch.setattr(PeopleCurator, "rest", lambda own, cap: replace(own.protection, max_per_person=cap))


def _count_dropped_rows_without_a_ceiling(monkeypatch):
    def rows_between(curator, low, high, share):
        rows = (curator._rows.clip(low, None if low else high) - low) @ curator._people
        (noisy,), scale = curator._measure(np.array([rows]), high - low, share)
        return float(noisy), scale

    monkeypatch.setattr(PeopleCurator, "rows_between", rows_between)


@pytest.mark.parametrize(
    "plant", [_cap_each_period, _survey_for_free, _cap_for_free, _count_dropped_rows_without_a_ceiling]
)
def test_a_planted_leak_is_caught(loss, monkeypatch, plant):
    plant(monkeypatch)
    assert loss(someone(40), **IN_ALL) > 1.05 * EPSILON
