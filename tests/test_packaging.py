"""The wheel holds the whole product, and works outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from veilgrid.core.demo import DEMO_BOUNDS, demo_city

ROOT = Path(__file__).parents[1]
NOT_SHIPPED = (".venv", ".git", ".*_cache", ".hypothesis", "__pycache__", "*.egg-info", "build", "dist")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A copy of the sources, and the folder that their wheel is unpacked in."""
    folder = tmp_path_factory.mktemp("wheel")
    sources = shutil.copytree(ROOT, folder / "sources", ignore=shutil.ignore_patterns(*NOT_SHIPPED))
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, sources], check=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return sources, folder / "site"


def test_the_wheel_lacks_no_file(built):
    sources, site = built
    folders = ("api", "commands", "core", "models", "pages", "ui", ".streamlit")
    needed = [*sources.glob("*.py"), *(path for name in folders for path in (sources / name).rglob("*.*"))]
    assert [path for path in needed if not (site / "veilgrid" / path.relative_to(sources)).exists()] == []


def test_the_wheel_publishes(built, tmp_path):
    demo_city("stations", days=1).to_parquet(tmp_path / "trips.parquet")
    program = f"""
import veilgrid
assert veilgrid.__file__.startswith({str(built[1])!r})
done = veilgrid.publish("trips.parquet", "store", bounds={DEMO_BOUNDS}, start="2024-03-04", end="2024-03-05",
                        period="60min", epsilon=1, unit="row")
assert done.released == 24
"""
    environment = os.environ | {"PYTHONPATH": str(built[1])}
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path, env=environment)
