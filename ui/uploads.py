"""Private copies of one session's uploads."""

import shutil
from pathlib import Path

from streamlit.runtime.uploaded_file_manager import UploadedFile

from veilgrid.core.reading.scratch import Scratch


class Uploads:
    """Follows one upload control. A copy goes when the control drops its file, or with the session."""

    def __init__(self) -> None:
        self._copies: dict[str, tuple[Scratch, str]] = {}

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(path for _, path in self._copies.values())

    def keep(self, files: list[UploadedFile]) -> tuple[str, ...]:
        """Holds just these files, and returns the paths of those that are new."""
        before = self.paths
        self._copies = {file.file_id: self._copies.get(file.file_id) or _copy(file) for file in files}
        return tuple(path for path in self.paths if path not in before)


def _copy(file: UploadedFile) -> tuple[Scratch, str]:
    folder = Scratch()
    path = folder.path / Path(file.name).name
    with path.open("wb") as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy)
    return folder, str(path)
