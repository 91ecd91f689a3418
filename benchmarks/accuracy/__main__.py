"""Measures accuracy on real data, and prints the tables behind docs/results.md.

    python benchmarks/accuracy DATA [SECTION...] [--charts docs/results]

DATA is the folder described in docs/results.md. The default section is `headline`. A gain is a rival's
error over Veilgrid's, in bold where it is a loss.
"""

import argparse
from pathlib import Path

import charts
from ablation import ablation
from claims import claims
from dpbench import dpbench
from headline import headline, sizes
from stress import cold, surges
from threadpoolctl import threadpool_limits

SECTIONS = {
    section.__name__: section for section in (headline, sizes, ablation, cold, surges, claims, dpbench)
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("data", type=Path)
parser.add_argument("sections", nargs="*", default=["headline"], help=f"any of {', '.join(SECTIONS)}, or all")
parser.add_argument("--charts", type=Path, metavar="FOLDER", help="where to write the charts")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - {*SECTIONS, "all"}:
    parser.error(f"there is no section {unknown.pop()}")
charts.folder = arguments.charts
with threadpool_limits(1):
    for name, section in SECTIONS.items():
        if name in arguments.sections or "all" in arguments.sections:
            section(arguments.data)
