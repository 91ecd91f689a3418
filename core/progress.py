"""How long work reports on itself."""

from collections.abc import Callable

# The stage's name, the steps done and the steps in all, which is 0 where they cannot be counted.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """For callers that show none."""
