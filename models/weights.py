"""The shipped weights files. Each records what made it."""

import subprocess
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

Weights = dict[str, Any]
_FOLDER = Path(__file__).parent


def file_of(name: str) -> Path:
    return _FOLDER / f"{name}.safetensors"


@cache
def shipped(name: str) -> Weights:
    """Shared by all who ask, so not to be changed."""
    stored = load_file(file_of(name))
    return {key: values.astype(np.float32) for key, values in stored.items()}


def source_commit() -> str:
    """Ends in `-dirty` if the source has changes that are not committed. New weights are no such change."""
    git = partial(subprocess.check_output, cwd=_FOLDER.parent, text=True, stderr=subprocess.DEVNULL)
    try:
        changed = git(["git", "diff", "--name-only", "HEAD", "--", "models/*.py", "core"])
        return git(["git", "rev-parse", "--short", "HEAD"]).strip() + "-dirty" * bool(changed)
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
