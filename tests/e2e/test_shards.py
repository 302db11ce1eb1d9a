"""Long jobs in shards, turns between users, timeouts and admission, in one process."""

import json

import grpc
import numpy as np
import pytest
from PIL import Image

from tests.support import clusters
from tests.support.embedding import run_embed, save_photos
from tests.support.jobs import (
    digests,
    endless,
    evaluation,
    metadata,
    resampling,
    under_way,
    until_idle,
)
from tests.support.server import JobError, Server, message_class, until
from tests.support.upkeep import owner_in

CODE = grpc.StatusCode


class LoggingServer(Server):
    def __init__(self, folder, *arguments, **environment):
        self.log = folder / "log"
        super().__init__(folder / "home", "--log-level=info", *arguments, **environment)

    def start(self):
        with self.log.open("a") as log:
            super().start(stderr=log)

    def events(self, event):
        lines = [line for line in self.log.read_text().splitlines() if line.endswith("}")]
        return [each for each in map(json.loads, lines) if each["event"] == event]

    def computed_shards(self):
        return [each["task"] for each in self.events("task_ended") if each["outcome"] == "shard"]


@pytest.mark.parametrize("threads", [1, 3])
def test_sharded_resampling_gives_the_bytes_of_an_unsharded_run(tmp_path, server, threads):
    with LoggingServer(tmp_path, "--shard-time=0.01", LIKENESS_THREADS=threads) as sharding:
        sharded = sharding.run("Evaluate", **resampling(sharding, 3001))
        stages = [each["stage"] for each in sharding.events("split")]
    assert stages == ["Permuting stimulus labels", "Bootstrapping"]
    assert digests(sharded) == digests(server.run("Evaluate", **resampling(server, 3001)))


def test_sharded_comparison_gives_the_bytes_of_an_unsharded_run(tmp_path, server):
    def compare(client):
        rdms = resampling(client, 0)["models"]
        return digests(client.run("Compare", rdms=rdms, permutations=5001))

    with LoggingServer(tmp_path, "--shard-time=0.01") as sharding:
        assert compare(sharding) == compare(server)
        assert len(sharding.events("split")) == 1


def test_sharded_cluster_test_gives_the_bytes_of_an_unsharded_run(tmp_path, server):
    values = clusters.smooth_maps(np.random.default_rng(0), 17, (2, 40, 41), effect=0.5)

    def flip(client):
        maps = clusters.put_maps(client, values, "participant model train test")
        return digests(clusters.start(client, maps, permutations=20_001))

    with LoggingServer(tmp_path, "--shard-time=0.01", LIKENESS_THREADS=3) as sharding:
        assert flip(sharding) == flip(server)
        assert len(sharding.events("split")) == 1


def test_sharded_embedding_gives_the_bytes_and_notes_of_an_unsharded_run(tmp_path, server):
    photos = save_photos(tmp_path / "images", [(40, 30)] * 45, np.random.default_rng(0))
    Image.new("RGBA", (9, 9), (9, 9, 9, 9)).save(photos[30])
    frames = [Image.new("RGB", (9, 9), colour) for colour in ("red", "blue")]
    frames[0].save(tmp_path / "z.gif", save_all=True, append_images=frames[1:])
    arguments = ([*photos, tmp_path / "z.gif"], "resnet18")
    whole = run_embed(server, *arguments, layers=["stage2", "pool"])
    with LoggingServer(tmp_path, "--shard-time=0.01", LIKENESS_THREADS=1) as sharding:
        sharded = run_embed(sharding, *arguments, layers=["stage2", "pool"])
        assert len(sharding.computed_shards()) > 2
    assert digests(sharded) == digests(whole)
    assert (sharded.methods, sharded.notes) == (whole.methods, whole.notes)
    assert "white background" in sharded.methods and "z.gif" in sharded.notes[0]


def test_bad_image_in_a_shard_fails_the_job_by_name(tmp_path):
    photos = save_photos(tmp_path / "images", [(40, 30)] * 40, np.random.default_rng(0))
    photos[-1].write_bytes(b"no image")
    with LoggingServer(tmp_path, "--shard-time=0.01", LIKENESS_THREADS=1) as sharding:
        with pytest.raises(JobError, match=photos[-1].name) as caught:
            run_embed(sharding, photos, "resnet18")
        assert sharding.events("split")
    assert caught.value.code == CODE.INVALID_ARGUMENT


def test_quota_need_not_hold_both_the_shards_and_what_they_are_joined_into(tmp_path):
    photos = save_photos(tmp_path / "images", [(40, 30)] * 40, np.random.default_rng(0))
    with LoggingServer(tmp_path, "--shard-time=0.001", LIKENESS_THREADS=1) as sharding:
        sharding.cli("admin", "quota", "default", "--storage", "100MB")
        result = run_embed(sharding, photos, "pixels", size=400)  # 77 MB
        assert sharding.events("split")
        assert sharding.read_array(result.outputs[0]).shape == (40, 480_000)


def test_quick_job_is_one_task(tmp_path):
    with LoggingServer(tmp_path) as server:
        server.run("Evaluate", **resampling(server, 200))
        assert len(server.events("task_begun")) == 1


def test_study_killed_half_way_keeps_its_steps_and_their_shards(tmp_path):
    with LoggingServer(tmp_path, "--shard-time=0.05") as server:
        request = resampling(server, 1)
        server.call("CreateItem", name="people", data=request["data"])
        server.call("CreateItem", name="x", data=request["models"][0])
        study = "data: people\nmodels: {A: {rdm: x}}\nevaluate: {resamples: 20000, permutations: 0}"
        operation = server.call("RunStudy", study=study)
        until(lambda: len(server.computed_shards()) >= 5)
        assert "evaluate: Bootstrapping" in metadata(server, operation).progress.stage
        server.call("DeleteItem", name="people")
        server.kill()
        server.start()
        assert "8 participants" in server.wait(operation).finding
        (split,) = server.events("split")
        # Each of the two slots may have logged a shard that it had not yet committed.
        assert split["shards"] <= len(server.computed_shards()) <= split["shards"] + 2
        assert len(server.call("ListOperations").operations) == 2


def test_waiting_studies_hold_no_slot(tmp_path):
    with Server(tmp_path, "--shard-time=0.05") as server:
        for name, request in {"big": endless(server), "small": evaluation(server, 0)}.items():
            server.call("CreateItem", name=name, data=request["data"])
            server.call("CreateItem", name=f"{name}-model", data=request["models"][0])
        study = "data: {0}\nmodels: {{A: {{rdm: {0}-model}}}}\nevaluate: {{permutations: {1}}}"
        long = [server.call("RunStudy", study=study.format("big", 10**7 - n)) for n in range(5)]
        assert server.run("RunStudy", study=study.format("small", 10)).finding
        assert not any(server.call("GetOperation", name=each.name).done for each in long)


def test_timeout_ends_a_job_and_frees_the_processor(fresh_server):
    with pytest.raises(JobError, match="timeout") as caught:
        fresh_server.run("Evaluate", **endless(fresh_server), timeout=0.3)
    assert caught.value.code == CODE.DEADLINE_EXCEEDED
    until_idle(fresh_server.process)


def test_job_that_ends_soon_after_its_timeout_stores_nothing(fresh_server):
    rows = "".join(f"{row},{row / 7}\n" for row in range(20_000))
    file = {"path": "a.csv", "chunks": fresh_server.upload(f"a,b\n{rows}".encode())}
    with pytest.raises(JobError, match="timeout"):
        fresh_server.run("Import", name="a", content="CONTENT_TABLE", files=[file], timeout=0.001)
    assert not fresh_server.call("ListItems").items


def test_timeout_is_no_part_of_a_results_key(fresh_server):
    request = evaluation(fresh_server, 10)
    fresh_server.run("Evaluate", **request)
    assert fresh_server.run("Evaluate", **request, timeout=100).cached


@pytest.mark.parametrize(("request_id", "state"), [("", "CANCELLED"), ("mine", "RUNNING")])
def test_job_of_a_call_past_its_deadline_goes_on_only_if_it_can_be_found(
    fresh_server, request_id, state
):
    request = message_class("EvaluateRequest")(**endless(fresh_server), request_id=request_id)
    evaluate = fresh_server.channel.unary_unary("/likeness.v1.StatisticsService/Evaluate")
    with pytest.raises(grpc.RpcError) as caught:
        evaluate(request.SerializeToString(), timeout=0.15)
    assert caught.value.code() == CODE.DEADLINE_EXCEEDED
    # This wait outlasts the server's side of that call.
    operation = fresh_server.call("WaitOperation", name="1", timeout={"seconds": 1})
    job = metadata(fresh_server, operation)
    assert job.State.Name(job.state) == f"STATE_{state}"


def test_full_queue_asks_the_flooder_to_retry_and_lets_another_in(tmp_path):
    with Server(tmp_path, "--most-jobs=3") as server:
        flooder, other = owner_in(server, "a"), owner_in(server, "b")
        quick, long = evaluation(flooder, 10), endless(flooder)
        flooder.run("Evaluate", **quick)
        operations = [flooder.call("Evaluate", **long, seed=seed) for seed in range(3)]
        with pytest.raises(grpc.RpcError) as caught:
            flooder.call("Evaluate", **long, seed=3)
        assert caught.value.code() == CODE.UNAVAILABLE
        assert (
            b"google.rpc.RetryInfo"
            in dict(caught.value.trailing_metadata())["grpc-status-details-bin"]
        )
        assert flooder.run("Evaluate", **quick).cached
        admitted = other.call("Evaluate", **endless(other))
        for operation in operations:
            flooder.call("CancelOperation", name=operation.name)
        under_way(other, admitted)
        assert flooder.call("Evaluate", **long, seed=3).name
