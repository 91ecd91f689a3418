"""Stores of format 1 that name a sequence network."""

import shutil

import pytest
from store_fixture import FOLDER
from store_support import append, sql

from veilgrid.core.store.packing import unpack_state
from veilgrid.models.sequence_forecaster import SequenceForecaster


@pytest.mark.parametrize("name", ["st-lstm", "convlstm", "cnn", "fc-lstm"])
def test_a_store_that_names_a_sequence_network_relearns_and_goes_on(tmp_path, name):
    store = shutil.copy(FOLDER / "version_1.store", tmp_path / "old")
    sql(store, "UPDATE store SET parameters = json_set(parameters, '$.forecaster', ?)", name)
    assert append(store, "2024-03-05T13:00").released == 1
    ((version, state),) = sql(store, "SELECT version, state FROM forecaster")
    assert version == SequenceForecaster.version
    assert unpack_state(state)["memory.periods"] == 12
