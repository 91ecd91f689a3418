"""The store: one SQLite file with a series' parameters, releases, ledger and forecaster state."""
