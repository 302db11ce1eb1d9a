"""The alert rules, the dashboard and KEDA's queries, in a Prometheus that scrapes the programs."""

import contextlib
import json
import os
import re
import urllib.parse
import urllib.request

import numpy as np
import pytest
import yaml

from tests.cluster.deployment.chart import EVERYTHING, render
from tests.cluster.deployment.study import check_study
from tests.support.cluster import Cluster, Program, answers, free_port
from tests.support.server import ROOT, until

ALERTS = ROOT / "deploy/alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
PANELS = json.loads((ROOT / "deploy/dashboard.json").read_text())["panels"]


class Prometheus(Program):
    def __init__(self, folder, programs):
        targets = [f"127.0.0.1:{each.metrics_port}" for each in programs]
        config = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{"job_name": "likeness", "static_configs": [{"targets": targets}]}],
        }
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
        self.address = f"127.0.0.1:{free_port()}"
        command = [
            "prometheus",
            f"--config.file={folder / 'prometheus.yaml'}",
            f"--storage.tsdb.path={folder / 'prometheus'}",
            f"--web.listen-address={self.address}",
        ]
        super().__init__(command, folder / "prometheus.log", {"PATH": os.environ["PATH"]})

    def get(self, path, **parameters):
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url) as reply:
            return json.load(reply)["data"]

    def query(self, text):
        return self.get("query", query=text)["result"]

    def has_scraped(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(OSError):
            return self.query("min(count_over_time(up[1m])) > 2")


def lose_a_task(cluster):
    (worker,) = (each for each in cluster.workers if each.service == "statistics")
    values = np.random.default_rng(0).random((120, 4))
    features = cluster.admin.put_array(values, ["stimulus", "unit"])
    rdm = {"digest": cluster.admin.run("ComputeRdm", features=features).outputs[0].digest}
    claims = cluster.store.metric("likeness_queue_seconds_count", stream="statistics")
    job = cluster.admin.call("Evaluate", data=rdm, models=[rdm], permutations=10_000_000)
    until(
        lambda: cluster.store.metric("likeness_queue_seconds_count", stream="statistics") > claims
    )
    worker.kill()
    until(lambda: cluster.store.events("task_lost"), pause=0.05)
    cluster.admin.call("CancelOperation", name=job.name)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """It watches a cluster that has run a study, refused a call and lost a worker."""
    folder = tmp_path_factory.mktemp("monitoring")
    workers = dict.fromkeys(["decoding", "embedding", "faces", "statistics", "studies"], 1)
    flags = ["--worker-timeout=2", "--shard-time=1000", "--dedicated-model=pixels"]
    with Cluster(folder / "cluster", *flags, workers=workers) as cluster:
        cluster.add_worker("embedding", "--model=pixels")
        server = Prometheus(folder, [cluster.store, cluster.workers[0]])
        cluster.started.append(server)
        check_study(folder, cluster.cli)
        assert not answers(cluster.client("not-a-token"))
        lose_a_task(cluster)
        until(server.has_scraped, pause=0.1)
        until(lambda: server.query("likeness_lost_tasks_total"), pause=0.1)
        server.cluster = cluster
        yield server


def test_every_panel_has_data(prometheus):
    for target in (target for panel in PANELS for target in panel["targets"]):
        query = target["expr"].replace("$job", "likeness").replace("$__rate_interval", "1m")
        found = prometheus.query(query)
        assert found, query
        assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= found[0]["metric"].keys()


def test_every_rule_reads_series_that_exist(prometheus):
    for rule in RULES:
        selectors = re.findall(r"\w+{.*?}", rule["expr"])
        assert selectors
        for selector in selectors:
            # No call has failed in those ways, but the label must be there.
            assert prometheus.query(re.sub(r'code=~?"[^"]*"', 'code!=""', selector)), selector


def test_keda_finds_the_backlog_of_services_and_models(prometheus):
    values = EVERYTHING | {"services": {}, "models": {"pixels": {"id": "pixels"}}}
    rendered = render(values)
    (monitor,) = rendered["ServiceMonitor"].values()
    job = monitor["spec"]["endpoints"][0]["relabelings"][0]["replacement"]
    assert f'job="{job}"' in str(rendered["PrometheusRule"])
    assert len(rendered["ScaledObject"]) == 6
    for scaled in rendered["ScaledObject"].values():
        query = scaled["spec"]["triggers"][0]["metadata"]["query"]
        assert prometheus.query(query.replace(f'job="{job}"', 'job="likeness"')), query


def test_alerts_are_quiet_until_redis_and_then_the_store_go(prometheus):
    def raised():
        names = {alert["labels"]["alertname"] for alert in prometheus.get("alerts")["alerts"]}
        return names - {"LikenessDiskFilling"}  # This machine's may be.

    until(lambda: not raised(), pause=0.1)
    (group,) = prometheus.get("rules")["groups"]
    assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(RULES)
    prometheus.cluster.redis.kill()
    until(lambda: "LikenessRedisUnreachable" in raised(), pause=0.1)
    prometheus.cluster.store.kill()
    until(lambda: "LikenessStoreDown" in raised(), pause=0.1)
