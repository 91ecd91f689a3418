"""How the command line spells the options that a message names."""

import shlex

from veilgrid.core.wording import Option

_FLAGS = {"outages": "outage"}


def as_flag(option: Option) -> str:
    flag = "--" + _FLAGS.get(option.name, option.name).replace("_", "-")
    return (
        flag if option.value is None or option.value is True else f"{flag} {shlex.quote(str(option.value))}"
    )
