"""Runs examples/clients against a server. Each must find the mean that SciPy does."""

import csv
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from tests.support.client_examples import EXAMPLES, write_inputs
from tests.support.cluster import free_port
from tests.support.report import read_csv
from tests.support.server import BIN, ROOT, Server

DEBIAN_GO = Path("/usr/share/gocode")


def needs(present):
    reason = "it needs the Debian packages that .ci/run names"
    return pytest.mark.skipif(not present and not os.environ.get("CI"), reason=reason)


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


@needs(
    (DEBIAN_GO / "src/google.golang.org/protobuf").exists() and shutil.which("protoc-gen-go-grpc")
)
def test_go_with_stubs_from_the_installed_protos(run, inputs, tmp_path):
    run("cmake", "--install", ROOT / "build", "--prefix", tmp_path, "--component", "api")
    source = shutil.copytree(EXAMPLES / "go", tmp_path / "src/example.org/likeness")
    run("./generate.sh", tmp_path / "share/likeness/protos", cwd=source)
    settings = {"GO111MODULE": "off", "GOPATH": f"{tmp_path}:{DEBIAN_GO}"}
    run("go", "build", "-o", "evaluate", cwd=source, **settings)
    printed = run(source / "evaluate", inputs.people, inputs.features)
    found = dict(line.split() for line in printed.splitlines())
    assert float(found["mean"]) == pytest.approx(inputs.mean, abs=1e-12)
    assert "features.csv" in run(source / "evaluate", inputs.features, inputs.features, fails=True)


@pytest.fixture
def octave(run, tmp_path):
    return lambda code, **options: run(
        "octave-cli", "--norc", "--no-history", "--path", EXAMPLES / "matlab", "--eval", code,
        cwd=tmp_path, **options
    )  # fmt: skip


@needs(shutil.which("octave-cli"))
def test_the_matlab_example_in_octave(octave, inputs, tmp_path):
    savemat(tmp_path / "given.mat", {"values": inputs.values, "ids": np.array(inputs.ids, object)})
    code = """load given.mat
    [models, rdm] = evaluate_model(getenv('PEOPLE'), values, ids);
    [~, order] = ismember(rdm.stimulus, ids);
    assert(rdm.rdms, 1 - corr(values(order, :)'), 1e-6);
    printf('%.17g', models.mean);"""
    mean = octave(code, PEOPLE=inputs.people).splitlines()[-1]
    assert float(mean) == pytest.approx(inputs.mean, abs=1e-12)
    assert "features.csv" in octave(code, PEOPLE=inputs.features, fails=True)


@needs(shutil.which("octave-cli"))
def test_a_table_comes_back_from_octave_with_its_edits(run, octave, tmp_path):
    (tmp_path / "a.csv").write_text("rt (ms),word\n0.1,café\n,顔\n3,\n4,007\n")
    run("likeness", "import", "table", "a.csv", "--out", "a.mat", cwd=tmp_path)
    octave("""file = load('a.mat');
    assert(file.data.rt__ms_, [0.1; NaN; 3; 4]);
    assert(file.data.word([1 2 4]), {'café'; '顔'; '007'});
    file.data.slow = file.data.rt__ms_ > 1;
    save('-v7', 'b.mat', '-struct', 'file');""")
    run("likeness", "import", "table", "b.mat", "--out", "b.csv", cwd=tmp_path)
    assert [list(row.items()) for row in read_csv(tmp_path / "b.csv")] == [
        [*row.items(), ("slow", slow)]
        for row, slow in zip(read_csv(tmp_path / "a.csv"), "0011", strict=True)
    ]
