"""Draws stimuli, simulates participants, and runs study.yaml on them with pretrained networks."""

import argparse
import csv
import itertools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from drawings import KINDS, draw

HUES = {"red": 355, "orange": 28, "green": 135, "teal": 182, "blue": 220, "violet": 280}
LIVING = {"butterfly", "fish", "flower"}
SIMULATED_PARTICIPANTS = 20


class Drawing(NamedTuple):
    id: str
    kind: str
    colour: str


def simulate(
    drawings: Sequence[Drawing], rng: np.random.Generator
) -> Iterator[tuple[str, str, str, str]]:
    """Each simulated participant has weights of their own for three differences, and noise."""
    for number in range(1, SIMULATED_PARTICIPANTS + 1):
        weights = rng.lognormal(np.log([1, 0.35, 0.45]), 0.35)
        noise = rng.uniform(0.3, 0.6)
        for a, b in itertools.combinations(drawings, 2):
            hue = abs(np.sin(np.radians(HUES[a.colour] - HUES[b.colour]) / 2))
            differences = [a.kind != b.kind, (a.kind in LIVING) != (b.kind in LIVING), hue]
            judged = abs(1 + weights @ differences + rng.normal(0, noise))
            yield f"simulated-{number:02}", a.id, b.id, f"{judged:.4f}"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def prepare(folder: Path) -> Path:
    """Writes the study and its inputs, and returns the study's path."""
    rng = np.random.default_rng(0)
    drawings = [Drawing(f"{kind}-{colour}", kind, colour) for kind in KINDS for colour in HUES]
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for each in drawings:
        draw(each.kind, HUES[each.colour], rng).save(folder / "images" / f"{each.id}.png")
    write_csv(folder / "drawings.csv", Drawing._fields, drawings)
    header = ["participant", "a", "b", "dissimilarity"]
    write_csv(folder / "simulated_participants.csv", header, simulate(drawings, rng))
    return Path(shutil.copy(Path(__file__).with_name("study.yaml"), folder))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the inputs, the store and the report")
    folder = parser.parse_args().folder.resolve()
    study = prepare(folder)
    print(f"Drew the stimuli and simulated {SIMULATED_PARTICIPANTS} participants in {folder}.")
    print("The first run downloads two networks (about 190 MB).", flush=True)
    # A store and a server of the demo's own, whatever else the user has set up.
    environment = {**os.environ, "LIKENESS_HOME": str(folder / "home")}
    environment.pop("LIKENESS_SERVER", None)
    try:
        command = ["likeness", "run", str(study), "--out", str(folder / "report")]
        status = subprocess.run(command, env=environment, check=False).returncode
    finally:
        subprocess.run(["likeness", "stop"], env=environment, check=False, capture_output=True)
    if status == 0:
        print(f"\nThe participants are simulated. Open the report:\n{folder}/report/report.html")
    return status


if __name__ == "__main__":
    sys.exit(main())
