"""The error that users are meant to read."""

from veilgrid.core.wording import Option, Sentence


class VeilgridError(ValueError):
    """A user's mistake. The message names the cause and, where there is one, the remedy."""

    def __init__(self, *parts: str | Option | Sentence) -> None:
        super().__init__(*parts)
        self.sentence = Sentence(*parts)

    def __str__(self) -> str:
        return str(self.sentence)
