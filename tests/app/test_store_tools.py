from store_support import publish
from streamlit.testing.v1 import AppTest

from veilgrid.ui import store_tools


def page(path):
    import veilgrid
    from veilgrid.ui.store_tools import export_buttons

    export_buttons(veilgrid.open_store(path), start="2024-03-04T01:00")


def test_a_span_offers_only_bounded_files_written_in_turn_and_in_limited_time(tmp_path, monkeypatch):
    publish(tmp_path / "store", end="2024-03-04T03:00")
    written = []
    monkeypatch.setattr(store_tools, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(store_tools, "download_button", lambda label, contents, _: written.append(label))
    app = AppTest.from_function(page, args=(tmp_path / "store",), default_timeout=90).run()
    assert written == ["Report", "Privacy statement", *store_tools.FORMATS.values()]

    monkeypatch.setattr(
        store_tools, "download_button", lambda label, contents, _: label == "CSV" and contents()
    )
    with store_tools._writing:
        assert "someone else's file" in app.run().warning[0].value
    assert not app.run().warning and not app.exception and not store_tools._writing.locked()
    monkeypatch.setattr(store_tools, "_CPU_SECONDS", 0)
    assert "takes too long" in app.run().warning[0].value and not store_tools._writing.locked()
