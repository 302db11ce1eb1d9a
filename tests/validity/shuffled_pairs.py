"""Prints the table of docs/mappers.md: how often `faces fit` finds that features predict latents
which have nothing to do with them."""

import argparse
import tempfile

import numpy as np

from tests.support.mappers import SHUFFLED, p_of_shuffled_pairs
from tests.support.server import Server

LEVELS = [0.5, 0.05, 0.01, 0.001]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="of each row")
    parser.add_argument("--case", nargs="+", choices=SHUFFLED, default=SHUFFLED)
    options = parser.parse_args()
    print("| Shuffled pairs | Runs |", " | ".join(f"p < {level:g}" for level in LEVELS), "|")
    print("|---|--:|" + "--:|" * len(LEVELS))
    for case in options.case:
        with (
            tempfile.TemporaryDirectory() as home,
            Server(home, LIKENESS_DISK_BUDGET="500MB") as server,
        ):
            p = np.array([p_of_shuffled_pairs(server, case, run) for run in range(options.runs)])
        counts = " | ".join(str((p < level).sum()) for level in LEVELS)
        print(f"| {case} | {options.runs} | {counts} |", flush=True)


if __name__ == "__main__":
    main()
