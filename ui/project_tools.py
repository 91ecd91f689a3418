"""The button that saves a project file."""

from pathlib import Path

from veilgrid.ui.downloads import download_button
from veilgrid.ui.project import SUFFIX
from veilgrid.ui.session import Session


def save_project_button(session: Session) -> None:
    uploaded = [path for uploads in session.uploads.values() for path in uploads.paths]
    first = Path(next(iter(session.choice.files), "demo")).name
    name = first.partition(".")[0].partition("*")[0].rstrip("-_ ") or "rows"
    download_button("Save project", lambda: session.project().to_json(uploaded).encode(), name + SUFFIX)
