"""Writes the fixture of the current store format, from synthetic data, with the answers that it must keep.

Run it when the format version changes. The fixtures of earlier versions stay as they are.
"""

import warnings
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely
from store_support import BOUNDS, city, publish, sql

import veilgrid
from veilgrid.core.demo import demo_river
from veilgrid.core.store.schema import FORMAT_VERSION

FOLDER = Path(__file__).parent / "stores"
RECTANGLES = [
    BOUNDS,
    (-30.02, 44.99, -29.98, 45.02),
    (-30.071, 44.962, -30.003, 45.041),
    (-30, 45, -29.998, 45.002),
]


def answers(store):
    """One table of every kind of answer."""
    places = {"rectangle": RECTANGLES, "polygon": gpd.GeoSeries([shapely.Point(-30, 45).buffer(0.03)])}
    times = {
        "each": {"each": True},
        "sum": {},
        "change": {"before": "2024-03-05T06:00/2024-03-05T09:00", "start": "2024-03-05T09:00"},
    }
    tables = {}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for alone in (False, True):
            tables[f"regions {alone}"] = veilgrid.regions(
                store, period="2024-03-05T08:00", measurements_only=alone
            )
            for place, where in places.items():
                for time, when in times.items():
                    tables[f"{place} {time} {alone}"] = veilgrid.query(
                        store, where, measurements_only=alone, **when
                    )
    table = pd.concat(
        {name: rows[["estimate", "low", "high"]] for name, rows in tables.items()}, names=["question"]
    )
    return table.reset_index(level=0).reset_index(drop=True)


def main():
    store = FOLDER / f"version_{FORMAT_VERSION}.store"
    FOLDER.mkdir(exist_ok=True)
    store.unlink(missing_ok=True)
    publish(
        store,
        start="2024-03-05T06:00",
        end="2024-03-05T12:00",
        timezone="Europe/Paris",
        unit="person",
        person="user",
        max_per_period=2,
        water=shapely.Polygon(demo_river()).buffer(0.003),
        public_history=city(),
        history_span="2024-03-04T06:00/2024-03-04T12:00",
        outages=["2024-03-05T10:00/2024-03-05T11:00"],
        window="1d",
        window_budget=24,
        lifetime_budget=100,
    )
    sql(store, "DELETE FROM forecaster")  # only a cache, and the largest part
    sql(store, "VACUUM")
    answers(store).to_csv(store.with_suffix(".csv"), index=False)


if __name__ == "__main__":
    main()
