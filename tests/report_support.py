"""Reads the numbers out of a report."""

import json
import re
from html import unescape

import pandas as pd


def chart(page, name):
    """The rows that a chart draws, or None if there is no such chart."""
    found = re.search(rf'id="chart-{name}"><script type="application/json">(.*?)</script>', page)
    return found and pd.DataFrame(max(json.loads(found[1])["datasets"].values(), key=len))


def numbers(markup):
    """Those that are shown as an estimate and its interval."""
    found = re.findall(r"<b>([\d,]+)</b><small>([\d,]+) to ([\d,]+)", markup)
    return [[int(number.replace(",", "")) for number in row] for row in found]


def section(page, name):
    found = re.search(rf'<section id="{name}">(.*?)</section>', page, re.DOTALL)
    return found[1] if found else ""


def names(markup):
    return [unescape(name) for name in re.findall(r'data-bounds="[^>]*>(.*?)</button>', markup)]
