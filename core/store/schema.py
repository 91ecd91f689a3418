"""The tables of the current format, and the steps that lead to them from each earlier one.

A step says, as a SELECT from the tables of the version before, what each table that it changes holds.
The same statements rewrite a file that is written to, and lie as views over one that is only read.
"""

import json
import os
import sqlite3
from contextlib import suppress
from pathlib import Path, PurePath

# Large values have tables of their own, so that listing periods reads few pages.
STORE_TABLES = {
    "store": "(id TEXT NOT NULL, parameters TEXT NOT NULL, support BLOB, ledger_id TEXT NOT NULL)",
    "run_defaults": """(reading TEXT NOT NULL, grace TEXT NOT NULL, ledger_path TEXT,
        timezone_stated INTEGER NOT NULL, zones BLOB)""",
    "periods": """(start INTEGER PRIMARY KEY, end INTEGER NOT NULL, regions INTEGER NOT NULL,
        format INTEGER NOT NULL)""",
    "releases": """(start INTEGER PRIMARY KEY REFERENCES periods, measurements BLOB NOT NULL, belief BLOB,
        sites INTEGER REFERENCES sites, pool INTEGER REFERENCES pools)""",
    "superseded": """(start INTEGER NOT NULL REFERENCES periods, edition INTEGER NOT NULL,
        measurements BLOB NOT NULL, belief BLOB, sites INTEGER REFERENCES sites,
        pool INTEGER REFERENCES pools, PRIMARY KEY (start, edition))""",
    "sites": "(id INTEGER PRIMARY KEY, packed BLOB NOT NULL)",
    "pools": "(id INTEGER PRIMARY KEY, facts TEXT NOT NULL, measurements BLOB, survey BLOB, texture BLOB)",
    "outages": "(start INTEGER NOT NULL, end INTEGER NOT NULL, PRIMARY KEY (start, end)) WITHOUT ROWID",
    "public_history": "(start INTEGER PRIMARY KEY, end INTEGER NOT NULL, counts BLOB NOT NULL)",
    "forecaster": "(version TEXT NOT NULL, learnt_until INTEGER NOT NULL, state BLOB NOT NULL)",
}
LEDGER_TABLES = {
    "ledger": """(id TEXT NOT NULL, unit TEXT NOT NULL, window_length TEXT, window_budget REAL,
        lifetime_budget REAL, aligned INTEGER NOT NULL DEFAULT 0)""",
    "accounts": """(account INTEGER PRIMARY KEY, store_id TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
        clock TEXT NOT NULL)""",
    "charges": """(end INTEGER NOT NULL, account INTEGER NOT NULL REFERENCES accounts,
        edition INTEGER NOT NULL, start INTEGER NOT NULL, epsilon REAL NOT NULL,
        PRIMARY KEY (end, account, edition)) WITHOUT ROWID""",
    "public_spans": "(start INTEGER NOT NULL, end INTEGER NOT NULL)",
}
TABLES = STORE_TABLES | LEDGER_TABLES
# A cache of sums, which a store of any format may lack.
TALLIES = "(name INTEGER PRIMARY KEY, packed BLOB NOT NULL)"
RETIRED_TABLES = {"habits"}


def _no_rows(*columns: str) -> str:
    return f"SELECT {', '.join(f'NULL AS {column}' for column in columns)} FROM {{store}} WHERE 0"


# `{name}` stands for a table as the step finds it. A file has a store's tables, a ledger's or both, and
# a statement is left out where it names a table that the file lacks.
_TO_VERSION_2 = {
    "store": "SELECT id, parameters_2(parameters) AS parameters, support, ledger_id FROM {store}",
    "run_defaults": """SELECT reading_2(reading) AS reading, (grace_seconds / 60) || 'min' AS grace,
        ledger_path, 0 AS timezone_stated, NULL AS zones FROM {habits}""",
    "periods": "SELECT start, end, regions, 1 AS format FROM {periods}",
    "releases": "SELECT start, measurements, belief, NULL AS sites, NULL AS pool FROM {releases}",
    "superseded": _no_rows("start", "edition", "measurements", "belief", "sites", "pool"),
    "pools": _no_rows("id", "facts", "measurements", "survey", "texture"),
    "sites": _no_rows("id", "packed"),
    "ledger": """SELECT id, unit, (window_seconds / 60) || 'min' AS window_length, window_budget,
        lifetime_budget, window_seconds NOTNULL AS aligned FROM {ledger}""",
    "accounts": "SELECT account, store_id, name, clock FROM {accounts}",
    "charges": "SELECT end, account, 1 AS edition, start, epsilon FROM {charges}",
}
STEPS = [_TO_VERSION_2]
FORMAT_VERSION = 1 + len(STEPS)


def changed_tables(version: int, present: set[str], schema: str) -> dict[str, str]:
    """For each table that has changed since a file's version, a subquery that gives its rows."""
    sources = {name: f'{schema}."{name}"' for name in present}
    changed: dict[str, str] = {}
    for step in STEPS[version - 1 :]:
        found = sources | changed
        for name, rows in step.items():
            with suppress(KeyError):
                changed[name] = f"({rows.format(**found)})"
    return {name: rows for name, rows in changed.items() if name in TABLES}


def define_functions(database: sqlite3.Connection, path: Path) -> None:
    """Those that the steps call."""

    def parameters_2(text: str) -> str:
        kept = json.loads(text)
        protection = {name: kept.pop(name) for name in ("epsilon", "max_per_period")}
        return json.dumps(kept | {"period": f"{kept['period'] // 60}min", "protection": protection})

    def reading_2(text: str) -> str:
        """The zones file's path starts from the store's folder, until a run keeps the zones themselves."""
        kept = json.loads(text)
        if zones := kept.get("zones"):
            folder = path.resolve().parent
            reachable = PurePath(zones).anchor == folder.anchor
            kept["zones"] = os.path.relpath(zones, folder) if reachable else PurePath(zones).name
        return json.dumps(kept)

    for function in (parameters_2, reading_2):
        database.create_function(function.__name__, 1, function)
