"""What the chart renders from its values."""

import base64
import functools
import re
import subprocess

import pytest

from tests.cluster.deployment.chart import (
    CHART,
    EVERYTHING,
    container_of,
    pod_of,
    render,
    run_helm,
    selects,
)


@functools.cache
def defaults():
    return render({})


@functools.cache
def everything():
    return render(EVERYTHING)


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replica": 2}, "replica"),
        ({"store": {"replicas": 2}}, "replicas"),
        ({"services": {"statistics": {"resources": {"limit": {}}}}}, "limit"),
        ({"models": {"dinov2": {"id": "dinov2-small"}}}, "/models/dinov2/id"),
        ({"redis": {"external": {"url": "rediss://a:password@b:1"}}}, "/redis/external/url"),
        ({"redis": {"external": {"url": "rediss://b:1"}}}, "needs existingSecret"),
        ({"keda": {"enabled": True}}, "needs monitoring.serviceMonitor"),
    ],
)
def test_mistaken_values_are_refused_by_name(values, complaint):
    done = run_helm("template", "likeness", CHART, values=values)
    assert done.returncode != 0
    assert complaint in done.stderr


def test_pods_have_no_more_than_they_need():
    for name, deployment in defaults()["Deployment"].items():
        pod = pod_of(deployment)["spec"]
        assert pod["automountServiceAccountToken"] is False
        assert pod["enableServiceLinks"] is False
        assert container_of(deployment)["securityContext"]["readOnlyRootFilesystem"]
        assert "memory" in container_of(deployment)["resources"]["limits"]
        has_key = "tls.key" in str(pod["volumes"])
        assert has_key == (name in ("likeness-store", "likeness-gateway", "likeness-redis"))
        assert "likeness-ca" not in str(pod["volumes"])


def test_pods_are_given_time_to_drain():
    store = everything()["Deployment"]["likeness-store"]
    assert "--drain-time=120" in container_of(store)["args"]
    assert pod_of(store)["spec"]["terminationGracePeriodSeconds"] > 120


def test_certificate_is_valid_for_every_service():
    certificate = base64.b64decode(defaults()["Secret"]["likeness-tls"]["data"]["tls.crt"])
    show = ["openssl", "x509", "-noout", "-ext", "subjectAltName"]
    names = subprocess.run(show, input=certificate, capture_output=True, check=True).stdout.decode()
    assert defaults()["Service"].keys() <= set(re.findall(r"DNS:([\w.-]+)", names))


def test_listed_model_has_its_own_workers_and_scales_to_zero():
    deployments, scaled = everything()["Deployment"], everything()["ScaledObject"]
    model, general = deployments["likeness-model-dinov2"], deployments["likeness-embedding"]
    store_flags = container_of(deployments["likeness-store"])["args"]
    assert "--dedicated-model=facebook/dinov2-small" in store_flags
    assert "--model=facebook/dinov2-small" in container_of(model)["args"]
    assert container_of(model)["resources"]["limits"].keys() == {"cpu", "memory", "nvidia.com/gpu"}
    assert container_of(general)["resources"]["limits"].keys() == {"cpu", "memory"}
    assert pod_of(model)["spec"]["nodeSelector"]["pool"] == "gpu"
    assert pod_of(model)["spec"]["tolerations"] == EVERYTHING["models"]["dinov2"]["tolerations"]
    assert "replicas" not in model["spec"]  # An upgrade would undo KEDA's choice.
    least = {name: each["spec"]["minReplicaCount"] for name, each in scaled.items()}
    assert least.pop("likeness-model-dinov2") == 0
    assert set(least.values()) == {1}


def test_later_service_is_one_entry():
    image = container_of(everything()["Deployment"]["likeness-later"])["image"]
    assert image.startswith("registry.example.org/lab/likeness-later:")
    assert "likeness-later" in everything()["ScaledObject"]


def allowed(objects, name, direction):
    """The (peer, port) pairs that the policies open. A peer is a Deployment, or a kind of peer."""
    deployments, pairs = objects["Deployment"], set()
    policies = [
        each["spec"]
        for each in objects["NetworkPolicy"].values()
        if selects(each["spec"]["podSelector"]["matchLabels"], deployments[f"likeness-{name}"])
    ]
    assert any(direction.title() in policy["policyTypes"] for policy in policies)
    for rule in (rule for policy in policies for rule in policy.get(direction, [])):
        for peer in rule["to" if direction == "egress" else "from"] or [{"anywhere": {}}]:
            names = list(peer)
            if names == ["podSelector"]:
                labels = peer["podSelector"]["matchLabels"]
                names = [key for key, each in deployments.items() if selects(labels, each)]
            names = [each.removeprefix("likeness-") for each in names]
            pairs |= {(each, port["port"]) for each in names for port in rule["ports"]}
    return pairs


def test_network_policies_open_only_what_is_needed():
    store, redis, dns = ("store", 7443), ("redis", 6379), ("namespaceSelector", 53)
    metrics, workers = (
        ("namespaceSelector", 9090),
        ("decoding", "embedding", "faces", "statistics", "studies"),
    )
    ways = dict.fromkeys(workers, ({metrics}, {store, redis, dns})) | {
        "gateway": ({("anywhere", 8443)}, {store, dns}),
        "store": (
            {metrics} | {(each, 7443) for each in ("gateway", *workers)},
            {redis, dns, ("ipBlock", 443)},
        ),
        "redis": ({(each, 6379) for each in ("store", *workers)}, set()),
    }
    for name, (ingress, egress) in ways.items():
        assert allowed(defaults(), name, "ingress") == ingress
        assert allowed(defaults(), name, "egress") == egress
    assert allowed(everything(), "model-dinov2", "egress") == {store, ("ipBlock", 6390), dns}
