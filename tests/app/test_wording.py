"""How the app words what goes wrong."""

import tempfile
from pathlib import Path

import pytest

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading.options import STATE_THE_ORDER
from veilgrid.core.viewing.task import Task
from veilgrid.core.wording import Option
from veilgrid.ui.wording import explain


@pytest.mark.parametrize(("error", "shown"), [(VeilgridError, True), (KeyError, False)])
def test_only_a_users_own_mistake_is_shown_in_full(error, shown):
    def work(_):
        raise error("the cause")

    task = Task(work)
    task.wait()
    assert ("the cause" in explain(task.error)) == shown


def test_options_go_by_their_labels_and_uploads_by_their_names():
    upload = Path(tempfile.gettempdir(), "tmp_x1", "0", "my trips.csv")
    error = VeilgridError(f"{upload} needs ", Option("date_order", "dmy"), " or ", Option("end"), ".")
    assert explain(error) == "my trips.csv needs “Day first: 31/12/2024” or “Up to”."


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (VeilgridError("To publish, add ", Option("time", "when")), "To publish, choose “when” under “Time”"),
        (VeilgridError(STATE_THE_ORDER), "“Month first: 12/31/2024” or “Day first: 31/12/2024”."),
        (VeilgridError("by 2014-05-31T23:59:00-04:00, but"), "by 2014-05-31 23:59, but"),
        (VeilgridError("holds '2014-05-31T23:59:00-04:00'"), "holds '2014-05-31T23:59:00-04:00'"),
        (PermissionError(13, "Permission denied", "a.csv"), "a.csv cannot be used: Permission denied."),
    ],
)
def test_messages_read_as_sentences_of_the_page(error, words):
    assert words in explain(error)
