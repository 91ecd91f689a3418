"""The error that users are meant to read."""


class VeilgridError(ValueError):
    """A user's mistake. The message names the cause and, where there is one, the remedy."""
