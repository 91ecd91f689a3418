"""The rows that were asked, joined to their answers a batch at a time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.querying.questions import Questions
from veilgrid.core.querying.writing import BATCH_ROWS, write_csv
from veilgrid.core.store.published import meaning

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_BATCH_VERTICES = 500_000


@dataclass(frozen=True, eq=False)
class AnswerTable:
    """Row i of `answers` is for the question `asked[i]`. `notes` are what a reader must know."""

    questions: Questions
    asked: Ints
    answers: pd.DataFrame
    protection: Protection
    basis: str
    releases: int  # the most of any period that the answers use
    notes: list[str]

    def describe(self) -> str:
        """What the numbers are, for an output with no room for `meaning`."""
        again = f" Some periods were released {self.releases} times, and charged each time."
        return (
            f"Basis of the answers: {self.basis}. They estimate the number of "
            f"{self.protection.counted_rows}. Published with {self.protection.promise}."
        ) + (again if self.releases > 1 else "")

    @property
    def meaning(self) -> dict[str, Any]:
        return meaning(self.protection, self.basis, self.releases)

    def to_frame(self) -> "GeoDataFrame":
        return self._with_shapes(self._beside(self.questions.table, *self.meaning), slice(None))

    def to_file(self, out: str | os.PathLike[str]) -> None:
        """In the format that the file's name gives. A place's shape is in each of its rows."""
        import shapely  # slow to import, and rectangles answered as CSV never need these

        from veilgrid.core.querying.geo_writing import with_fixed_types, write_table
        from veilgrid.core.space.coverage import rectangle_polygons

        table = with_fixed_types(self._beside(self.questions.table, *self.meaning))
        if self.questions.rectangles is None:
            shapes = table.geometry.to_numpy()
            vertices = shapely.get_num_coordinates(shapes)[self.asked].cumsum()
        else:
            west, _, east, _ = self.questions.rectangles.T
            across = (east < west) | ((west < 180) & (east > 180))
            shapes = rectangle_polygons(self.questions.rectangles[[across.argmin(), across.argmax()]])
            vertices = np.zeros(1, int)
        cuts = np.flatnonzero(np.diff(vertices // _BATCH_VERTICES)) + 1
        write_table((self._with_shapes(table, rows) for rows in self._batches(cuts)), Path(out), shapes)

    def to_csv(self, file: IO[bytes]) -> None:
        """The rows as they were asked, without shapes, and then the answers alone."""
        table = self.questions.table
        table = self._beside(table.loc[:, [kind.name != "geometry" for kind in table.dtypes]])
        for rows in self._batches(np.empty(0, int)):
            write_csv(self._joined(table, rows), file, header=rows.start == 0)

    def _batches(self, cuts: Ints) -> Iterator[slice]:
        starts = np.union1d(cuts, np.arange(0, len(self.asked), BATCH_ROWS)).tolist()
        return map(slice, starts, [*starts[1:], None])

    def _beside(self, table: pd.DataFrame, *added: str) -> pd.DataFrame:
        """Makes room for the answers. An earlier output's columns go, and the user's own are renamed."""
        new = [*self.answers.columns, *added]
        earlier = {
            "period",
            *(self.answers if "estimate" in table else ()),
            *(added if "basis" in table else ()),
        }
        table = table.drop(columns=list(earlier.intersection(new)), errors="ignore")
        return table.rename(columns={name: f"asked_{name}" for name in new})

    def _joined(self, table: pd.DataFrame, rows: slice) -> pd.DataFrame:
        answers = {str(name): column.array[rows] for name, column in self.answers.items()}
        return table.iloc[self.asked[rows]].assign(**answers)

    def _with_shapes(self, table: pd.DataFrame, rows: slice) -> "GeoDataFrame":
        import geopandas as gpd

        from veilgrid.core.space.coverage import rectangle_polygons

        table = self._joined(table, rows).assign(**self.meaning)
        if "period" in self.answers:
            table = table.reset_index(drop=True)
        if self.questions.rectangles is None:
            return table
        position, distinct = pd.factorize(self.asked[rows])
        shapes = rectangle_polygons(self.questions.rectangles[distinct])[position]
        return gpd.GeoDataFrame(table, geometry=shapes, crs=4326)
