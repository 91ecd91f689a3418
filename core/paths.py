"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """With a leading ~ as the home folder. Unlike `Path.expanduser`, it leaves an unknown ~name alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
