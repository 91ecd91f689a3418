"""Runs the examples in the pages on publishing, queries, reports and Python."""

import re
import shlex
from pathlib import Path

import pytest
from store_support import run

DOCS = Path(__file__).parent.parent / "docs"


def examples(*pages):
    text = "".join((DOCS / page).read_text("utf-8") for page in pages)
    return re.findall(r"^```(sh|csv|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_commands_run_in_order():
    for language, text in examples("publishing.md", "queries.md", "reports.md"):
        if language == "csv":
            Path("queries.csv").write_text(text, "utf-8")
            continue
        for program, *arguments in map(shlex.split, text.replace("\\\n", "").splitlines()):
            if program == "python":
                exec(arguments[-1], {})
            else:
                result = run(*arguments)
                assert result.exit_code == 0, (arguments, result.stderr)
    assert Path("statement.html").exists()


def test_the_python_examples_run_in_order():
    exec("\n".join(text for _, text in examples("python.md")), {})
    assert Path("trips.gpkg").exists()
