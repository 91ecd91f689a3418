"""How the app words errors and notes: an option goes by the label of its control."""

import logging
import re
import tempfile
from datetime import datetime

from veilgrid.core.errors import VeilgridError
from veilgrid.core.wording import Option, Sentence

LABELS = {
    "time": "Time",
    "date": "Date, if apart from the time",
    "no_time": "The rows have no time",
    "lon": "Longitude or x",
    "lat": "Latitude or y",
    "point": 'Geometry, WKT or "lat, lon"',
    "point_order": "Pairs are written",
    "zone": "Zone or station id",
    "zones": "Zones or stations",
    "zones_key": "The zones' column of ids",
    "count": "Count, if a row is a tally",
    "date_order": "Dates are written",
    "crs": "Coordinate system",
    "file_timezone": "The file's time zone",
    "sheet": "Sheet or layer",
    "encoding": "Encoding",
    "delimiter": "Delimiter",
    "where": "Keep only some rows",
    "bounds": "Area",
    "boundary": "Boundary",
    "grid": "Cells a side",
    "period": "Period",
    "timezone": "Time zone",
    "start": "From",
    "end": "Up to",
    "epsilon": "ε",
    "forecaster": "Forecaster",
    "unit": "What is protected?",
    "total_epsilon": "A person's total ε",
    "max_per_person": "Cap: most rows a person",
    "person": "Column of people's ids",
    "max_per_period": "Cap: most rows a person a period",
    "allow_empty": "Release empty periods: there really were no rows",
    "allow_noisy": "Publish all the same, though noise swamps it",
    "again": "Release them again, with rows that came late",
    "no_count": "No column is a count",
    "ledger": "Shared ledger",
    "window": "Window",
    "window_budget": "Most ε in any window",
    "lifetime_budget": "Most ε ever",
}
CHOICES = {
    "date_order": {
        "dmy": "Day first: 31/12/2024",
        "mdy": "Month first: 12/31/2024",
        "ymd": "Year first: 24/12/31",
    },
    "point_order": {"lat-lon": "Latitude first", "lon-lat": "Longitude first"},
    "unit": {"in_all": "A person, in all", "person": "A person, in each period", "row": "Each row"},
}

# Messages are written for typed options and exact times. A time in plain quotes is the user's own text.
_REWORDED = {
    r"\badd “": "choose “",
    r"\bgive “": "fill in “",
    r"” \((?:day|month) first\)": "”",
    r"(?<!['\"])\b(\d{4}-\d\d-\d\d)T(\d\d:\d\d):\d\d[+-]\d\d:\d\d": r"\1 \2",
}

Message = str | Sentence | Exception


def explain(message: Message) -> str:
    """What to tell the user. Only a user's own mistake is shown in full; any other error goes to the log."""
    if isinstance(message, VeilgridError):
        message = message.sentence
    if isinstance(message, OSError) and message.filename:
        message = f"{message.filename} cannot be used: {message.strerror}."
    if isinstance(message, Exception):
        logging.getLogger(__name__).error("Unexpected error", exc_info=message)
        return "Something went wrong inside Veilgrid. The terminal that started it has the details."
    # An upload goes by its name, not by the temporary folder where it waits.
    folder = rf"{re.escape(tempfile.gettempdir())}[/\\](?:[\w-]+[/\\])+"
    text = re.sub(folder, "", Sentence(message).worded(as_control))
    for pattern, replacement in _REWORDED.items():
        text = re.sub(pattern, replacement, text)
    return text


def as_control(option: Option) -> str:
    if option.name not in LABELS:
        return f"the command line's {option.name.replace('_', ' ')} option"
    if option.value is None or option.value is True:
        return f"“{LABELS[option.name]}”"
    if option.name in CHOICES:
        return f"“{as_choice(option)}”"
    return f"“{as_choice(option)}” under “{LABELS[option.name]}”"


def clock(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def as_choice(option: Option) -> str:
    """An option's value as its control shows it."""
    if isinstance(option.value, datetime):
        return clock(option.value)
    return CHOICES.get(option.name, {}).get(str(option.value), str(option.value))
