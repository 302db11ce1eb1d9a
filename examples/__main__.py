"""Simulates an example's stimuli and participants, and runs its study.yaml on them."""

import argparse
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parent


def main() -> int:
    parser = argparse.ArgumentParser(prog="examples", description=__doc__)
    parser.add_argument("name", choices=[it.parent.name for it in EXAMPLES.glob("*/simulate.py")])
    parser.add_argument("folder", type=Path, help="for the inputs, the store and the report")
    parser.add_argument("--check", action="store_true", help="check the study before it runs")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    example = importlib.import_module(f"examples.{arguments.name}.simulate")
    study = shutil.copy(EXAMPLES / arguments.name / "study.yaml", folder)
    print("The first run downloads any networks that it needs (up to 2 GB).", flush=True)
    # A store and a server of the example's own, whatever else the user has set up.
    os.environ["LIKENESS_HOME"] = str(folder / "home")
    os.environ.pop("LIKENESS_SERVER", None)
    try:
        example.write_inputs(folder, np.random.default_rng(0))
        print(f"Drew the stimuli and simulated the participants in {folder}.", flush=True)
        run = ["likeness", "run", str(study)]
        status = subprocess.call([*run, "--check"]) if arguments.check else 0
        status = status or subprocess.call([*run, "--out", str(folder / "report")])
    finally:
        subprocess.run(["likeness", "stop"], check=False, capture_output=True)
    if status == 0:
        print(f"\nThe participants are simulated. Open the report:\n{folder}/report/report.html")
    return status


if __name__ == "__main__":
    sys.exit(main())
