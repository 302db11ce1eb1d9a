"""Runs examples/clients against a server. Each must find the mean that SciPy does."""

import csv
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.client_examples import EXAMPLES, write_inputs
from tests.support.cluster import free_port
from tests.support.server import BIN, ROOT, Server

DEBIAN_GO = Path("/usr/share/gocode")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("it's a folder"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a command with the address and the token of a server on TCP."""
    home, address = tmp_path_factory.mktemp("home"), f"127.0.0.1:{free_port()}"
    with Server(home, "--listen", address) as server:
        variables = server.environment | {
            "LIKENESS_SERVER": address,
            "LIKENESS_TOKEN": (home / "token").read_text().strip(),
            "PATH": f"{BIN}:{os.environ['PATH']}",
        }

        def run(*command, fails=False, cwd=None, **more):
            done = subprocess.run(
                command, env=variables | more, cwd=cwd, capture_output=True, text=True, check=False
            )
            assert bool(done.returncode) == fails, done.stderr
            return done.stderr if fails else done.stdout

        yield run


@pytest.mark.parametrize(
    "command", [[EXAMPLES / "grpcurl/evaluate.sh"], ["Rscript", EXAMPLES / "r/evaluate.R"]]
)
def test_grpcurl_and_r(run, inputs, command):
    (row,) = csv.DictReader(run(*command, inputs.people, inputs.features).splitlines())
    assert float(row["mean"]) == pytest.approx(inputs.mean, abs=1e-12)
    assert "features.csv" in run(*command, inputs.features, inputs.features, fails=True)


@pytest.mark.skipif(
    not (DEBIAN_GO / "src/google.golang.org/grpc").exists() and not os.environ.get("CI"),
    reason="it needs the Debian packages of Go that .ci/run names",
)
def test_go_with_stubs_from_the_installed_protos(run, inputs, tmp_path):
    run("cmake", "--install", ROOT / "build", "--prefix", tmp_path, "--component", "api")
    source = shutil.copytree(EXAMPLES / "go", tmp_path / "src/example.org/likeness")
    run("./generate.sh", tmp_path / "share/likeness/protos", cwd=source)
    settings = {"GO111MODULE": "off", "GOPATH": f"{tmp_path}:{DEBIAN_GO}", "CGO_ENABLED": "0"}
    run("go", "build", "-o", "evaluate", cwd=source, **settings)
    printed = run(source / "evaluate", inputs.people, inputs.features)
    found = dict(line.split() for line in printed.splitlines())
    assert float(found["mean"]) == pytest.approx(inputs.mean, abs=1e-12)
    assert "features.csv" in run(source / "evaluate", inputs.features, inputs.features, fails=True)
