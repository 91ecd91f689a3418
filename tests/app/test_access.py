"""What the token opens, and what a visitor without it gets."""

import re
import stat
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from browsing import TOKEN, VEILGRID, expect, free_port


def test_the_token_survives_changes_of_page_and_a_reload(app, visit):
    user = visit(f"{app}/publish")
    user.go("Data")
    expect(user.page).to_have_url(re.compile(rf"/data\?token={TOKEN}&data=[\w-]+$"))
    user.page.reload()
    expect(user.map).to_contain_text("trips.csv")
    user.go("Publish")
    user.page.go_back()
    expect(user.page).to_have_title("Data · Veilgrid")
    assert TOKEN not in str(user.page.context.cookies())


@pytest.mark.parametrize("token", [None, "wröng"])
def test_without_the_token_there_is_no_way_to_name_a_path(app, visit, folder, token):
    user = visit(f"{app}/data", token=token)
    expect(user.map).to_contain_text("Synthetic city")
    expect(user.page.get_by_test_id("stButtonGroup").get_by_text("Path")).to_have_count(0)
    user.go("Publish")
    expect(user.page.get_by_label(re.compile("^(Store|Shared ledger)$"))).to_have_count(0)
    assert str(folder) not in user.page.content() and TOKEN not in user.page.url


def test_a_new_token_is_printed_and_kept_out_of_the_browsers_arguments(tmp_path, monkeypatch):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "opened $1"\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.delenv("VEILGRID_TOKEN", raising=False)
    command = [*VEILGRID, "--browser", "--tiles=none", f"--port={free_port()}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            link, opened = (
                next(line for line in server.stdout if word in line).split()[-1]
                for word in ("http", "opened")
            )
            page = Path(urlsplit(opened).path)
            assert re.search(r"/\?token=[\w-]{32}$", link) and link in page.read_text()
            assert "token" not in opened and stat.S_IMODE(page.parent.stat().st_mode) == 0o700
        finally:
            server.terminate()
