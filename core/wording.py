"""Sentences for users. One that names an option leaves its spelling to the front end that shows it."""

from collections.abc import Callable
from typing import NamedTuple


class Option(NamedTuple):
    """An option by its name in the Python API, with the value that the sentence suggests, if any."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"`{self.name}`" if self.value is None else f"`{self.name}={self.value!r}`"


Spelling = Callable[[Option], str]


class Sentence:
    """Text and options, run together. As a `str`, it spells the options for Python."""

    def __init__(self, *parts: "str | Option | Sentence") -> None:
        self.parts: tuple[str | Option, ...] = tuple(
            piece for part in parts for piece in (part.parts if isinstance(part, Sentence) else [part])
        )

    @property
    def options(self) -> list[str]:
        return [part.name for part in self.parts if isinstance(part, Option)]

    def worded(self, spell: Spelling) -> str:
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.parts)

    def __str__(self) -> str:
        return self.worded(str)

    def __repr__(self) -> str:
        return repr(str(self))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
