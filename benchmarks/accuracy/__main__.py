"""Measures accuracy on real and synthetic data, and prints the tables of docs/results.md.

    python benchmarks/accuracy DATA [SECTION...]

DATA is the folder described in docs/results.md. The default section is `cold`; `all` takes about 17
minutes on one core. Cells give relative / absolute figures, in bold where they miss their target.
"""

import argparse
from pathlib import Path

import history
import warm
from claims import claims
from dpbench import dpbench
from threadpoolctl import threadpool_limits

SECTIONS = {
    section.__name__: section
    for section in (
        warm.hourly,
        warm.intervals,
        warm.epsilons,
        warm.periods,
        history.cold,
        history.decay,
        history.recovery,
        warm.forecasters,
        claims,
        dpbench,
    )
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("data", type=Path)
parser.add_argument("sections", nargs="*", default=["cold"], help=f"any of {', '.join(SECTIONS)}, or all")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - {*SECTIONS, "all"}:
    parser.error(f"there is no section {unknown.pop()}")
with threadpool_limits(1):
    for name, section in SECTIONS.items():
        if name in arguments.sections or "all" in arguments.sections:
            section(arguments.data)
