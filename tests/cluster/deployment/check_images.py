"""Builds the Dockerfile's stages in clean roots, and runs the chart's commands in them.

It needs root and debootstrap, so pytest collects it only by name (./dev image).
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cluster.deployment.chart import parts_of, pod_of, render
from tests.cluster.deployment.clean_root import build_roots, in_root
from tests.cluster.deployment.dockerfile import read_stages
from tests.cluster.deployment.site import Part, Site
from tests.cluster.deployment.study import check_study
from tests.support.cluster import make_certificate
from tests.support.server import socket_for

IMAGES = {stage.entrypoint[0]: name for name, stage in read_stages().items() if stage.entrypoint}


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    assert os.geteuid() == 0, "Making a clean root needs root."
    folder = tmp_path_factory.mktemp("roots")
    try:
        build_roots(folder)
        yield folder
    finally:
        shutil.rmtree(folder)


class RootedSite(Site):
    """Likeness's programs run as their images' user, in their images' roots, read-only."""

    def __init__(self, folder, parts, roots, group):
        super().__init__(folder, parts)
        self.roots = roots
        for volume in (volume for part in parts for volume in part.mounts.values()):
            # What a pod's fsGroup does.
            subprocess.run(["chgrp", "--recursive", str(group), volume], check=True)
            volume.chmod(0o2770)

    def paths_of(self, part):
        return {} if part.command[0] in IMAGES else super().paths_of(part)

    def prepare(self, part, command):
        command, environment = super().prepare(part, command)
        if image := IMAGES.get(part.command[0]):
            mounts = part.mounts | {"/etc/hosts": "/etc/hosts"}
            root, user = self.roots / image, read_stages()[image].user
            command = in_root(root, command, part.environment, mounts, user, read_only=True)
        return command, environment

    def store_socket(self):
        store = self.parts["store"]
        name = socket_for(Path(store.environment["LIKENESS_HOME"])).name
        user = read_stages()[IMAGES[store.command[0]]].user.split(":")[0]
        return store.mounts["/tmp"] / f"likeness-{user}" / name


def test_only_images_that_run_networks_hold_libtorch(roots):
    for image in IMAGES.values():
        holds = any((roots / image / "opt").rglob("libtorch*"))
        assert holds == (image in ("embedding", "faces", "local"))
        print(subprocess.check_output(["du", "-sm", roots / image / "opt"], text=True), end="")


def test_images_run_a_study_as_the_chart_starts_them(roots, tmp_path):
    release = render({})
    pod = pod_of(release["Deployment"]["likeness-store"])["spec"]["securityContext"]
    with RootedSite(tmp_path, parts_of(release, tmp_path), roots, pod["fsGroup"]) as site:
        site.log_in("likeness-gateway:443", tmp_path / "gateway/secrets/ca.crt")
        check_study(tmp_path, site.cli)
        for name in site.programs.keys() & IMAGES.values():
            process = Path(f"/proc/{site.programs[name].process.pid}")
            assert f"Uid:\t{pod['runAsUser']}\t" in (process / "status").read_text()


def test_all_in_one_image_runs_a_study(roots, tmp_path):
    stage = read_stages()["local"]
    mounts = {path: tmp_path / Path(path).name for path in ("/tmp", "/var/lib/likeness", "/tls")}
    for volume in mounts.values():
        volume.mkdir()
    certificate, key = make_certificate(mounts["/tls"])
    key.chmod(0o440)
    flags = ["--listen=0.0.0.0:7443", "--tls-cert=/tls/server.crt", "--tls-key=/tls/server.key"]
    addresses = {"local:7443": 7443}
    part = Part("store", stage.entrypoint + flags, stage.environment, mounts, [7443], addresses)
    with RootedSite(tmp_path, [part], roots, stage.user.split(":")[1]) as site:
        site.log_in("local:7443", certificate)
        check_study(tmp_path, site.cli)
