"""Project files, which users keep: tests/projects has one of each version."""

import json
import shutil
from dataclasses import replace
from datetime import datetime

import pytest
import shapely
from click.testing import CliRunner
from page_support import ROOT

from veilgrid.cli import main
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import ReadOptions
from veilgrid.ui.choice import Choice, Draft
from veilgrid.ui.project import Project


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "trips.csv").write_text("began,x,y,kind,rider\n")
    return shutil.copy(ROOT / "tests/projects/version_1.vgproject", tmp_path / "trips.vgproject")


def test_version_1_opens_whole_and_is_saved_again_without_loss(saved, tmp_path):
    project = Project.at([str(saved)])
    assert project.choice == Choice(
        files=(str(tmp_path / "trips.csv"),),
        reading=ReadOptions(time="began", lon="x", lat="y", date_order="dmy", where={"kind": ["a", "é"]}),
        person="rider",
        bounds=(1.9, 47.9, 2.1, 48.1),
        side=128,
        period="30min",
        start=datetime(2024, 3, 4, 6),
        timezone="Europe/Paris",
    )
    assert project.draft == Draft((1.5, 47.5, 2.5, 48.5), None, "2024-03-04", "2024-03-05")
    assert [(name, shape.bounds, district) for name, shape, district in project.shapes] == [
        ("Market", (2, 48, 2.02, 48.01), False),
        ("Islands", (1, 47, 4, 48), True),
    ]
    assert project.epsilon == 1.5
    renamed = tmp_path / "elsewhere" / "trips (1).json"
    renamed.parent.mkdir()
    renamed.write_text(project.to_json(), "utf-8")
    assert Project.at([str(renamed)]) == project


@pytest.mark.parametrize("draft", [Draft(), Draft((1, 2, None, 4)), Draft((1, 2, 3, 4), "boundary.geojson")])
def test_only_a_whole_area_of_the_users_own_comes_back_as_public(saved, draft):
    saved.write_text(replace(Project.at([str(saved)]), draft=draft).to_json(), "utf-8")
    project = Project.at([str(saved)])
    assert project.choice.bounds and project.draft == Draft()


def test_an_upload_is_looked_for_beside_the_project():
    text = Project(Choice(("/temporary/trips.csv",))).to_json(uploaded=["/temporary/trips.csv"])
    assert json.loads(text)["source"] == ["trips.csv"] and "temporary" not in text


def test_a_missing_source_is_named_before_the_app_starts(saved, tmp_path):
    (tmp_path / "trips.csv").unlink()
    with pytest.raises(VeilgridError, match="is not there"):  # or the command would serve for ever
        Project.at([str(saved)])
    result = CliRunner().invoke(main, ["app", str(saved), "--no-browser", "--tiles=nowhere"])
    assert result.exit_code and f"reads {tmp_path / 'trips.csv'}, which is not there" in result.output


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"veilgrid_project": 1', '"veilgrid_project": 2', "a newer Veilgrid"),
        ('"veilgrid_project": 1,', "", "'veilgrid_project' is a required"),
        ("\n}", "", "line"),
        ('["trips.csv"]', '"trips.csv"', r"at \$.source"),
        ('["trips.csv"]', "[]", "names no source"),
        ('"grid": 128', '"grid": 100', "100"),
        ('"epsilon": 1.5', '"epsilon": -1', "epsilon"),
        ('"lon"', '"longitude"', "longitude"),
        ('"began"', '["began"]', "reading.time"),
        ("48.01", "4801000", "not in degrees"),
        ("Europe/Paris", "Paris", "Paris"),
        ("2024-03-04T06:00:00", "Monday", "Monday"),
        ("[2.02, 48.01]", "[1, 48.005]", "'Market' has no area, or edges that cross"),
        ("[2.02, 48.01]", '["a"]', ""),
    ],
)
def test_a_damaged_project_is_refused_with_the_cause(saved, old, new, cause):
    text = saved.read_text("utf-8")
    assert old in text
    saved.write_text(text.replace(old, new), "utf-8")
    with pytest.raises(VeilgridError, match=f"The project trips.vgproject cannot be opened: .*{cause}"):
        Project.at([str(saved)])


def test_a_file_of_rows_is_no_project(tmp_path):
    path = tmp_path / "points.geojson"
    path.write_text(shapely.to_geojson(shapely.Point(1, 2)))
    assert Project.at([str(path)]) == Project(Choice((str(path),)))
