"""Runs an example as `./dev demo` does, and reads its report."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.report import Report, read_csv
from tests.support.server import BIN, ROOT


def run_example(name, folder, folded_rows=1000):
    # An example must leave alone a server that the user has chosen.
    chosen = {"PATH": f"{BIN}:{os.environ['PATH']}", "LIKENESS_SERVER": f"unix:{folder}/none"}
    command = [sys.executable, "-m", "examples", name, folder, "--check"]
    printed = subprocess.check_output(command, env=os.environ | chosen, text=True, cwd=ROOT)
    assert Path(printed.splitlines()[-1]) == folder / "report/report.html"
    report = Report(folder / "report")
    report.check_tables_equal_their_files(folded_rows)
    return report


def rows_by(report, table, key):
    return {row[key]: row for row in read_csv(report.folder / f"tables/{table}.csv")}
