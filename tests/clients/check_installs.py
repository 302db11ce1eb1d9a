"""Runs the main job from the conda package, from an install of a fresh clone, and from Python.

It downloads and installs much, so pytest collects it only by name (./dev installs).
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat, savemat
from scipy.spatial.distance import pdist, squareform

from tests.support.report import read_csv
from tests.support.server import ROOT

CACHE = Path(os.environ["LIKENESS_DEV_CACHE"])
STUDY = """
stimuli: images
data: people.mat
models:
  ResNet-18: resnet18
  Pixels: {model: pixels, distance: euclidean}
"""
PYTHON_JOB = """
import likeness
lk = likeness.Client()
pixels = lk.rdm(lk.embed("images", "pixels"), distance="euclidean")
print(likeness.__file__, lk.evaluate("people.mat", pixels).table["mean"][0])
"""
ISOLATED = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]


def create_environment(prefix, *packages):
    options = ["--yes", "--quiet", "--override-channels", "--prefix", prefix]
    options += ["-c", ROOT / "build/channel", "-c", "conda-forge"]
    options += ["--root-prefix", os.environ.get("MAMBA_ROOT_PREFIX", CACHE / "mamba")]
    subprocess.run([os.environ["MICROMAMBA"], "create", *options, *packages], check=True)


def from_conda(prefix):
    create_environment(prefix, "likeness")
    assert not (prefix / "lib/likeness").exists()
    return prefix / "ssl/cacert.pem"


def from_git(prefix):
    clone, first = prefix.with_name("clone"), prefix.with_name("first")
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), clone], check=True)
    # In the checkout's place, the clone hides it, and finds its objects in the compiler's cache.
    script = 'mount --bind "$0" "$1" && "$1/dev" install "$2"'
    subprocess.run([*ISOLATED, script, clone, ROOT, first], check=True)
    shutil.rmtree(clone)
    first.rename(prefix)
    return prefix / "lib/likeness/cacert.pem"


@pytest.fixture
def lab(tmp_path):
    """Grey images, and simulated people who rank the pairs just as their pixels do."""
    greys = np.array([0, 3, 10, 25, 57, 121, 200, 255])
    ids = [f"grey{grey}" for grey in greys]
    (tmp_path / "images").mkdir()
    for name, grey in zip(ids, greys, strict=True):
        Image.new("RGB", (64, 64), (grey,) * 3).save(tmp_path / f"images/{name}.bmp")
    people = np.dstack([squareform(pdist(greys[:, None])) ** power for power in (0.5, 1, 2)])
    savemat(tmp_path / "people.mat", {"rdms": people, "ids": np.array(ids, object)})
    (tmp_path / "study.yaml").write_text(STUDY)
    return tmp_path


@pytest.fixture(scope="module", params=[from_conda, from_git])
def prefix(request):
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "prefix")
        certificates = request.param(prefix)
        # Where a proxy signs the hub's certificate, the installation's own list must trust it.
        if proxy := os.environ.get("SSL_CERT_FILE"):
            trusted = certificates.read_bytes() + Path(proxy).read_bytes()
            certificates.unlink()  # It may be a link into conda's cache.
            certificates.write_bytes(trusted)
        yield prefix


def run_alone(prefix, folder, script):
    """In a bare environment, and a mount namespace without the checkout or the build's cache."""
    passed = {
        k: v for k, v in os.environ.items() if re.fullmatch(r"(?i:\w+_proxy)|HF_HUB_\w*TIMEOUT", k)
    }
    hide = [f"mount -t tmpfs hidden {shlex.quote(str(path))}" for path in (ROOT, CACHE)]
    done = subprocess.run(
        [*ISOLATED, "\n".join([*hide, script])],
        env={"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(folder)} | passed,
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def means_in(report):
    tables = [read_csv(path) for path in (report / "tables").glob("*.csv")]
    (rows,) = [rows for rows in tables if {"model", "sem"} <= rows[0].keys()]
    return {row["model"]: float(row["mean"]) for row in rows}


def test_a_study_reaches_its_report(prefix, lab):
    script = """trap 'likeness stop' EXIT
    likeness run study.yaml --out report
    likeness import rdms people.mat --out exported.mat"""
    run_alone(prefix, lab, script)
    assert "ResNet-18" in (lab / "report/report.html").read_text()
    means = means_in(lab / "report")
    assert means["Pixels"] == pytest.approx(1) and 0 < means["ResNet-18"] < 1
    assert list(lab.glob(".cache/huggingface/hub/*resnet18*")), "It was not downloaded."
    assert loadmat(lab / "exported.mat")["rdms"].shape == (8, 8, 3)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_python_client_starts_the_server_of_its_conda_environment(source, lab):
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "prefix")
        create_environment(prefix, "likeness", "python", "pip")
        pip = [prefix / "bin/python", "-m", "pip", "--quiet"]
        client = f"git+{ROOT.as_uri()}#subdirectory=clients/python"
        if source == "wheel":
            wheel = [*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT / "clients/python"]
            subprocess.run(wheel, check=True)
            (client,) = Path(folder).glob("*.whl")
        subprocess.run([*pip, "install", client], check=True)
        # A notebook's kernel has not activated its environment.
        script = f"""trap 'likeness stop' EXIT
        PATH=/usr/bin:/bin {prefix}/bin/python -c {shlex.quote(PYTHON_JOB)}"""
        path, mean = run_alone(prefix, lab, script).split()[:2]
    assert path.startswith(str(prefix)) and float(mean) == pytest.approx(1)


def test_other_users_can_read_the_channel():
    (package,) = (ROOT / "build/channel").rglob("*.conda")
    assert package.stat().st_mode & 0o777 == package.parent.stat().st_mode & 0o666


def test_only_the_c_library_comes_from_outside(prefix, tmp_path):
    lines = run_alone(prefix, tmp_path, f"ldd {prefix}/bin/likeness*").splitlines()
    outside = {line.split()[0] for line in lines if "=>" in line and str(prefix) not in line}
    assert {name.split(".")[0] for name in outside} <= {
        *("libc", "libm", "libdl", "librt", "libpthread", "libresolv", "libutil")
    }


def test_it_holds_the_protos_and_the_completions(prefix, tmp_path):
    protos = prefix / "share/likeness/protos"
    ours = [path.relative_to(protos) for path in protos.glob("likeness/v1/*.proto")]
    subprocess.run(["protoc", "-I", protos, "-o", tmp_path / "api.binpb", *ours], check=True)
    for shell, path in {
        "bash": "bash-completion/completions/likeness",
        "zsh": "zsh/site-functions/_likeness",
        "fish": "fish/vendor_completions.d/likeness.fish",
    }.items():
        printed = run_alone(prefix, tmp_path, f"likeness completion {shell}")
        assert printed == (prefix / "share" / path).read_text()
