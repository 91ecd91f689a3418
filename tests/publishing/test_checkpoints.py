"""Saved states spare a gap, or a period released again, the relearning of a whole store."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from store_support import append, publish, seed_the_noise, sql

from veilgrid.core.publishing import checkpoints
from veilgrid.core.time.length import Length


def relearnt(store, start, end, **options):
    stages = []
    append(store, end, start=start, progress=lambda stage, *_: stages.append(stage), **options)
    return stages.count("Relearning from the store")


@pytest.mark.parametrize(("hour", "again", "expected"), [(11, False, 0), (10, True, 2)])
def test_a_checkpoint_gives_what_relearning_all_would(tmp_path, monkeypatch, hour, again, expected):
    monkeypatch.setattr(checkpoints, "STRETCH_PERIODS", 4)
    store = publish(tmp_path / "store", end="2024-03-04T11:00").store.path
    append(store, "2024-03-04T15:00", start="2024-03-04T12:00")
    sql(blank := shutil.copy(store, tmp_path / "blank"), "DELETE FROM forecaster")
    for path, periods in ((store, expected), (blank, hour)):
        seed_the_noise(monkeypatch)
        assert relearnt(path, f"2024-03-04T{hour}:00", f"2024-03-04T{hour + 1}:00", again=again) == periods
    assert sql(store, "SELECT * FROM releases") == sql(blank, "SELECT * FROM releases")
    assert relearnt(store, "2024-03-04T15:00", "2024-03-04T16:00") == (3 if again else 0)


def test_they_show_nothing_of_how_periods_were_grouped_into_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "STRETCH_PERIODS", 4)
    kept = []
    for name, hours in (("one", [10]), ("many", [3, 5, 9, 10])):
        for hour in hours:
            publish(tmp_path / name, end=f"2024-03-04T{hour:02}:00")
        kept.append(sql(tmp_path / name, "SELECT learnt_until FROM forecaster ORDER BY 1"))
    assert kept[0] == kept[1] and len(kept[0]) == 3


def test_they_thin_out_with_age_and_none_is_wanted_back():
    parameters = SimpleNamespace(start=pd.Timestamp(0, tz="UTC"), period=Length.parse("1h"))
    starts = 3600 * np.arange(87_600)
    releases = np.column_stack([starts, starts + 3600, *np.zeros((4, len(starts)), int)])
    earlier, end = set(), 0
    for count in range(1000, len(starts), 1000):
        kept = checkpoints.checkpoints(parameters, releases[:count])
        assert {at for at in kept if at <= end} <= earlier
        earlier, end = kept, 3600 * count
    gaps = np.diff([0, *sorted(kept)]) // 3600
    assert len(kept) < 20 and gaps[-4:].max() <= checkpoints.STRETCH_PERIODS
