"""Reading fetches nothing, leaves nothing behind, and works wherever Python does."""

import json
import os
import signal
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from trips import make_trips

from veilgrid.api.inspecting import inspect
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading.polygons import read_shapes

TRIPS = make_trips()
POINT = {"type": "Point", "coordinates": [2.5, 48.5]}
VEILGRID = [sys.executable, "-c", "from veilgrid.cli import main; main()"]


@pytest.fixture
def server(monkeypatch):
    """The address of a server on this machine, which fails the test if anything asks it."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_port}/crs"
        listener.shutdown()
    assert requests == []


@pytest.mark.parametrize("kind", ["link", "url"])
def test_a_linked_crs_is_not_fetched(tmp_path, server, kind):
    crs = {"crs": {"type": kind, "properties": {"href": server, "url": server}}}
    feature = {"type": "Feature", "properties": {}, "geometry": POINT | crs} | crs
    shapes = {"type": "GeometryCollection", "geometries": [POINT]}
    documents = {
        "a.geojson": {"type": "FeatureCollection", "features": [feature]} | crs,
        "a.geojsonl": feature,
        "a.json": {"type": "Topology", "arcs": [], "objects": {"a": shapes}} | crs,
    }
    for name, document in documents.items():
        (tmp_path / name).write_text(json.dumps(document))
        assert inspect(tmp_path / name).extent == (2.5, 48.5, 2.5, 48.5)


@pytest.mark.parametrize("suffix", [".geojson", ".json", ".gpkg", ".shp", ".fgb", ".kml", ".gpx"])
def test_a_file_cannot_send_gdal_elsewhere(tmp_path, server, suffix):
    TRIPS.to_csv(tmp_path / "other.csv")
    layer = """<OGRVRTDataSource><OGRVRTLayer name="other"><SrcDataSource>{}</SrcDataSource>
        <GeometryField encoding="PointFromColumns" x="lon" y="lat"/></OGRVRTLayer></OGRVRTDataSource>"""
    linked = {
        "type": "FeatureCollection",
        "features": [],
        "crs": {"type": "link", "properties": {"href": server}},
    }
    for content in (
        layer.format(tmp_path / "other.csv"),
        "<kml/>" + layer.format(server),
        json.dumps(linked),
    ):
        (path := tmp_path / f"a{suffix}").write_text(content)
        for read in (lambda path: inspect(path).bounds or read_shapes(path), read_shapes):
            with pytest.raises(VeilgridError, match=r"cannot be read|no polygons"):
                read(path)


@pytest.mark.parametrize("name", ["a.parquet", "a.gpkg", "a.xlsx", "a.geojson.gz", "a.csv.gz", "a.kml"])
def test_a_message_has_no_temporary_path_and_no_library_in_it(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr(name, b"SQLite format 3\0" if "gpkg" in name else b"\x1f\x8b cut short")
    with pytest.raises(VeilgridError, match=rf"^{name} in all.zip cannot be read: it[^/]*$"):
        inspect(tmp_path / "all.zip")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    ("ending", "call"), [("SIGTERM", "main(['inspect', 't.zip'])"), ("SIGHUP", "inspect('t.zip')")]
)
def test_a_signal_leaves_no_raw_data(tmp_path, ending, call):
    TRIPS.to_csv(tmp_path / "t.zip", compression={"method": "zip", "archive_name": "t.csv"})
    (scratch := tmp_path / "scratch").mkdir()
    program = f"""if True:
        import signal
        from veilgrid.api.inspecting import Source, inspect
        from veilgrid.cli import main
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        Source.inspect = lambda source, _: source.dataset.run(
            lambda db: print(flush=True) or db.sql("SELECT sum(range) FROM range(1e13::BIGINT)").fetchall())
        {call}"""
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(scratch)}, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **options) as process:
        try:
            process.stdout.readline()
            assert list(scratch.rglob("t.csv"))
            process.send_signal(signal.Signals[ending])
            assert process.wait(60) == -signal.Signals[ending]
        finally:
            process.kill()
    assert list(scratch.iterdir()) == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(("redirect", "cause"), [(">/dev/full", "No space left"), (">&-", "is closed")])
def test_output_that_cannot_be_written_gets_a_message(tmp_path, redirect, cause):
    TRIPS.to_csv(tmp_path / "t.csv")
    command = ["sh", "-c", f'"$@" inspect t.csv {redirect}', "sh", *VEILGRID]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert cause in done.stderr and len(done.stderr.splitlines()) == 1


def test_publishing_in_jupyter_without_ipywidgets(tmp_path):
    manager = pytest.importorskip("jupyter_client.manager")
    TRIPS.to_csv(tmp_path / "t.csv")
    cell = """if True:
        import sys; sys.modules["ipywidgets"] = None
        import veilgrid
        done = veilgrid.publish("t.csv", "t.store", bounds=(-74, 40.7, -73.9, 40.8), grid=16, epsilon=1,
                                unit="row", start="2024-03-11", end="2024-03-12", period="1d")
        assert done.released == 1"""
    with manager.run_kernel(cwd=tmp_path, startup_timeout=120) as kernel:
        reply = kernel.execute_interactive(cell, timeout=300)["content"]
    assert reply["status"] == "ok", reply
    assert (tmp_path / "t.store").exists()
