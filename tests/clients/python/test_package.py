"""The package as users get it."""

import os
import subprocess
import sys

from tests.support.server import ROOT

MAIN_JOB = """
import sys, likeness
assert not {"pandas", "xarray", "mne", "rsatoolbox"} & set(sys.modules)
lk = likeness.Client()
pixels = lk.rdm(lk.embed("images", "pixels"))
print(likeness.__file__, lk.evaluate(pixels.square(), pixels, permutations=0).table["mean"][0])
"""

TYPED = """
import likeness, numpy, pandas
lk = likeness.Client()
fit = lk.evaluate(numpy.eye(3), {"a": pandas.DataFrame(), "b": lk.rdm("x")}, measure="tau-a")
reveal_type(fit.table)
reveal_type(lk.detached.run("study.yaml"))
lk.evaluate("a", "b", measure="tau")
lk.evaluate("a", "b", sed=1)
"""


def output_of(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_runs_the_main_job_in_an_empty_environment(server, images, tmp_path):
    # The wheel is built from the source distribution, so this tries both.
    output_of("uv", "build", "--python", sys.executable, "-o", "dist", ROOT / "clients/python")
    output_of("uv", "venv", "--python", sys.executable, "empty")
    python = tmp_path / "empty/bin/python"
    output_of("uv", "pip", "install", "--python", python, *tmp_path.glob("dist/*.whl"))
    environment = os.environ | {"LIKENESS_SERVER": f"unix:{server.socket}"}
    path, mean = output_of(python, "-I", "-c", MAIN_JOB, env=environment).split()
    assert path.startswith(str(tmp_path / "empty")) and float(mean) > 0.999
    assert list(tmp_path.glob("empty/lib/*/site-packages/likeness/py.typed"))


def test_a_type_checker_knows_every_option():
    cache = f"--cache-dir={ROOT}/build/python/mypy"
    words = ["mypy", cache, f"--python-executable={sys.executable}", "-c", TYPED]
    found = subprocess.run(words, capture_output=True, text=True, check=False).stdout
    assert [line.split(":")[1] for line in found.splitlines() if ": error" in line] == ["7", "8"]
    assert 'DataFrame"' in found and 'Job"' in found
