"""The commands and configuration that the chart renders, run as local processes."""

import contextlib
import functools
import socket
import subprocess
import threading
import urllib.request

import grpc
import numpy as np
import pytest

from tests.cluster.deployment.chart import container_of, parts_of, render
from tests.cluster.deployment.site import Site
from tests.cluster.deployment.study import check_study
from tests.support.cluster import answers, probe
from tests.support.server import Client

GATEWAY = "likeness-gateway:443"


@functools.cache
def release():
    return render({"models": {"pixels": {"id": "pixels"}}})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chart")
    with Site(folder, parts_of(release(), folder)) as site:
        site.ca_file = folder / "gateway/secrets/ca.crt"
        site.log_in(GATEWAY, site.ca_file)
        yield site


def passes(site, name, check):
    """Probes as a kubelet does."""
    ports = container_of(release()["Deployment"][f"likeness-{name}"])["ports"]
    numbers = {each["name"]: each["containerPort"] for each in ports}
    if "grpc" in check:
        return probe(site.ports[name, check["grpc"]["port"]], check["grpc"].get("service", ""))
    with contextlib.suppress(OSError):
        if "httpGet" in check:
            port = site.ports[name, numbers[check["httpGet"]["port"]]]
            urllib.request.urlopen(f"http://127.0.0.1:{port}{check['httpGet']['path']}").close()
        else:
            port = site.ports[name, numbers[check["tcpSocket"]["port"]]]
            socket.create_connection(("127.0.0.1", port)).close()
        return True
    return False


def test_every_pod_passes_its_probes(site):
    for name in site.parts:
        container = container_of(release()["Deployment"][f"likeness-{name}"])
        site.wait_until(functools.partial(passes, site, name, container["readinessProbe"]))
        assert passes(site, name, container["livenessProbe"])


def test_study_runs_through_the_gateway(site, tmp_path):
    check_study(tmp_path, site.cli)
    for name in ("decoding", "embedding", "faces", "model-pixels", "statistics", "studies"):
        assert site.programs[name].events("task_begun")


def test_gateway_passes_on_the_stores_refusal(site):
    with pytest.raises(grpc.RpcError) as caught:
        Client(site.addresses[GATEWAY], ca_file=site.ca_file).call("GetServer")
    assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_redis_wants_tls_and_its_password_and_bounds_its_memory(site):
    host, port = site.addresses["likeness-redis:6379"].split(":")
    password = (site.folder / "redis/secrets/redis-password").read_text()

    def ask(*flags):
        command = ["redis-cli", "-h", host, "-p", port, *flags, "config", "get", "maxmemory"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()

    tls = ["--tls", "--cacert", site.ca_file]
    assert ask(*tls, "-a", password) == ["maxmemory", str(256 << 20)]
    assert ask(*tls)[0] == "NOAUTH"
    assert "maxmemory" not in ask("-a", password)


def test_clients_see_unavailable_while_the_store_restarts(site):
    site.programs["statistics"].kill()  # So that the store holds the call below.
    features = site.client.put_array(np.eye(3), ["stimulus", "unit"])
    job = site.client.call("ComputeRdm", features=features)
    death = threading.Timer(0.3, site.programs["store"].kill)
    death.start()
    with pytest.raises(grpc.RpcError) as during:
        site.client.wait(job)
    death.join()
    with pytest.raises(grpc.RpcError) as after:
        site.client.wait(job)
    for name in ("store", "statistics"):
        site.programs[name].start()
    assert during.value.code() == after.value.code() == grpc.StatusCode.UNAVAILABLE
    site.wait_until(lambda: answers(site.client))
    assert site.client.wait(job).outputs
