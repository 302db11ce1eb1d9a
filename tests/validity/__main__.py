"""Prints the tables of docs/validity.md, and fails if a default errs more often than it should."""

import argparse
import sys
import tempfile

from tests.support.server import Server
from tests.validity.parts import PARTS


def print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="./dev validity", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default, all")
    parser.add_argument("--case", default="", help="only the rows that have this in their names")
    parser.add_argument("--studies", type=int, default=2000, help="of each row")
    parser.add_argument("--peer-studies", type=int, default=200, help="that the peers test too")
    options = parser.parse_args()
    faults = 0
    for name in options.parts or PARTS:
        part = PARTS[name]
        print()
        print_row([name, *(column.title for column in part.columns)])
        print("|---|" + "--:|" * len(part.columns))
        for case in (each for each in part.cases if options.case in each):
            with (
                tempfile.TemporaryDirectory() as home,
                Server(home, LIKENESS_DISK_BUDGET="2GB", LIKENESS_THREADS=1) as server,
            ):
                rates = part.run(server, case, options.studies, options.peer_studies)
            print_row([case, *(str(rates.get(column, "")) for column in part.columns)])
            faults += sum(rate.faulty for rate in rates.values())
    sys.exit(f"\nThe {faults} figures in bold are faults." if faults else 0)


main()
