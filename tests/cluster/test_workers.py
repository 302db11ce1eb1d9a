"""A worker's life: joining, warming up, draining, leaving, and losing touch with the store."""

import contextlib
import os
import signal
import threading

import grpc
import numpy as np
import pytest

from tests.e2e.tiny_models import TinyTransformer
from tests.support.cluster import Cluster, answers, patiently
from tests.support.embedding import run_embed, save_photos
from tests.support.hub import MockHub
from tests.support.jobs import digests, endless, metadata, resampling, under_way, until_idle
from tests.support.server import JobError, until


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    mock = MockHub(TinyTransformer().save(tmp_path_factory.mktemp("hub") / "model"))
    yield mock
    mock.close()


@pytest.fixture(scope="module")
def running(tmp_path_factory, hub):
    folder = tmp_path_factory.mktemp("workers")
    settings = {"HF_ENDPOINT": hub.url, "HF_HOME": folder / "hf", "no_proxy": "127.0.0.1,localhost"}
    settings |= {"HF_HUB_CACHE": "", "HF_HUB_OFFLINE": "", "HF_TOKEN": ""}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, str(value))
        # No job is cut into shards, so each is one task.
        flags = ["--worker-timeout=1", "--shard-time=1e8", "--dedicated-model=lab/tiny"]
        cluster = Cluster(folder, *flags, workers={}, worker_flags=["--threads=1"])
    with cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    """Without workers, at first."""
    yield running
    while running.workers:
        running.workers.pop().kill()


@pytest.fixture
def user(cluster, request):
    client = cluster.user(request.node.name[:60])
    yield client
    for operation in patiently(lambda: client.call("ListOperations")).operations:
        client.call("CancelOperation", name=operation.name)


def lost_tasks(cluster):
    return cluster.store.metric("likeness_lost_tasks_total")


def errors(program, event):
    return " ".join(each["error"] for each in program.events(event))


@contextlib.contextmanager
def frozen(program):
    program.process.send_signal(signal.SIGSTOP)
    os.waitpid(program.process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        program.process.send_signal(signal.SIGCONT)


def test_worker_is_ready_only_once_warm_and_then_has_its_model_to_itself(
    cluster, user, hub, tmp_path
):
    asked, allowed = threading.Event(), threading.Event()

    def send_when_allowed(request, body):
        asked.set()
        allowed.wait()
        request.reply(200, {}, body)

    hub.send_weights = send_when_allowed
    general = cluster.add_worker("embedding")
    dedicated, impatient = (
        cluster.add_worker("embedding", "--model=lab/tiny", wait=False) for _ in range(2)
    )
    until(asked.is_set)
    until(lambda: dedicated.probe("") and impatient.probe(""))
    assert not dedicated.probe("ready")
    assert impatient.stop() == 0
    allowed.set()
    dedicated.wait_until_ready()
    assert [each["model"] for each in dedicated.events("warm")] == ["lab/tiny"]

    photos = save_photos(tmp_path, [(40, 30)] * 2, np.random.default_rng(0))
    for model, expected in {"lab/tiny": [1, 0], "pixels": [1, 1]}.items():
        run_embed(user, photos, model)
        assert [len(each.events("task_ended")) for each in (dedicated, general)] == expected


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--model=resnet5", 'Did you mean "resnet50"?'),
        ("--model=lab/absent", "lab/absent"),
        ("--redis=rediss://:secret@localhost", "--redis-password-file"),
        ("--store=localhost", "HOST:PORT"),
    ],
)
def test_flag_that_can_never_work_exits_2(cluster, flag, words):
    worker = cluster.add_worker("embedding", flag, wait=False)
    assert worker.process.wait(60) == 2
    assert words in worker.events("failed")[0]["error"]


def test_worker_with_a_wrong_token_takes_nothing_until_that_is_mended(cluster, user, tmp_path):
    token = tmp_path / "token"
    token.write_text(cluster.admin_token)
    operation = user.call("Evaluate", **resampling(user, 10))
    worker = cluster.add_worker("statistics", f"--worker-token-file={token}", wait=False)
    until(lambda: "token is refused" in errors(worker, "join_failed"))
    assert worker.probe("") and not worker.probe("ready")
    assert not user.call("GetOperation", name=operation.name).done
    assert not worker.events("claim_failed")
    token.write_text(cluster.owner().call("CreateToken", holder="node-1", worker=True).secret)
    assert user.wait(operation).finding


def test_wrong_redis_password_is_logged_once_and_keeps_the_worker_unready(cluster, tmp_path):
    (tmp_path / "password").write_text("wrong")
    flag = f"--redis-password-file={tmp_path / 'password'}"
    worker = cluster.add_worker("statistics", flag, wait=False)

    def refusals():
        return int((cluster.redis_cli("ACL", "LOG").split() or ["count", 0])[1])

    until(lambda: refusals() >= 3, pause=0.05)
    assert errors(worker, "redis_failed").count("--redis-password-file") == 1
    assert not worker.probe("ready")
    assert worker.stop() == 0


def test_worker_of_another_build_takes_nothing(cluster, tmp_path):
    build = cluster.admin.call("GetServer").build.encode()
    program = tmp_path / "likeness-statistics"
    program.write_bytes((cluster.programs / program.name).read_bytes().replace(build, build[::-1]))
    program.chmod(0o700)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cluster, "programs", tmp_path)
        worker = cluster.add_worker("statistics", wait=False)
    until(lambda: "another build" in errors(worker, "join_failed"))
    assert worker.probe("") and not worker.probe("ready")
    assert worker.stop() == 0


def test_draining_worker_finishes_what_it_holds_and_takes_no_more(cluster, user):
    worker = cluster.add_worker("statistics", "--slots=1", "--drain-time=600")
    waiting = resampling(user, 10)
    held = under_way(user, user.call("Evaluate", **resampling(user, 10_000)))
    waiting = user.call("Evaluate", **waiting)
    assert worker.stop() == 0
    events = [each["time"] for each in worker.events("stopping") + worker.events("task_ended")]
    assert len(events) == 2 and events == sorted(events)
    assert user.wait(held).finding
    assert not user.call("GetOperation", name=waiting.name).done


def test_task_that_outlasts_the_drain_time_is_given_back_without_blame(cluster, user):
    operation = user.call("Evaluate", **endless(user))
    lost = lost_tasks(cluster)
    for _ in range(4):  # More than the crashes that fail a job.
        worker = cluster.add_worker("statistics", "--drain-time=0", wait=False)
        until(lambda: worker.events("task_begun"))  # noqa: B023
        assert worker.stop() == 0
    assert not user.call("GetOperation", name=operation.name).done
    assert lost_tasks(cluster) == lost


def test_idle_worker_leaves_only_when_its_stream_has_no_backlog(cluster, user):
    def joins():
        return cluster.store.metric("likeness_calls_total", method="JoinStore")

    cluster.add_worker("statistics")
    operation = under_way(user, user.call("Evaluate", **endless(user)))
    spare = cluster.add_worker("statistics", "--leave-after-idle=0.01")
    before = joins()
    until(lambda: joins() >= before + 4, pause=0.05)
    assert spare.process.poll() is None
    user.call("CancelOperation", name=operation.name)
    assert spare.process.wait(60) == 0


def test_frozen_worker_loses_its_task_and_its_late_commit_is_ignored(cluster, user, server):
    sleeper = cluster.add_worker("statistics")
    lost = lost_tasks(cluster)
    operation = user.call("Evaluate", **resampling(user, 5000), name="once")
    until(lambda: sleeper.events("task_begun"))
    with frozen(sleeper):
        cluster.add_worker("statistics")
        result = user.wait(operation)
    until(lambda: sleeper.events("task_abandoned"))
    assert sleeper.stop() == 0
    assert lost_tasks(cluster) == lost + 1
    assert user.wait(user.call("GetOperation", name=operation.name)) == result
    assert {each.version for each in user.call("ListItems", all_versions=True).items} == {1}
    assert digests(result) == digests(server.run("Evaluate", **resampling(server, 5000)))


def test_stalled_store_loses_no_worker(cluster, user):
    worker = cluster.add_worker("statistics")
    lost = lost_tasks(cluster)
    operation = under_way(user, user.call("Evaluate", **endless(user)))
    with frozen(cluster.store):
        until(lambda: worker.events("join_failed"))  # Which takes longer than the timeout.
    worker.wait_until_ready()
    done = metadata(user, operation).progress.done
    until(lambda: metadata(user, operation).progress.done > done)
    assert lost_tasks(cluster) == lost
    assert len(worker.events("task_begun")) == 1
    user.call("CancelOperation", name=operation.name)
    until_idle(worker.process)


def test_worker_behind_the_gateway_outlives_it_and_the_store(cluster, user, server):
    worker = cluster.add_worker("statistics", f"--store={cluster.address}")
    operation = user.call("Evaluate", **resampling(user, 8000))
    for begun, victim in enumerate((cluster.store, cluster.gateway), 1):
        until(lambda: len(worker.events("task_begun")) >= begun)  # noqa: B023
        victim.kill()
        victim.start()
    until(lambda: answers(user), pause=0.05)
    result = patiently(lambda: user.wait(operation))
    assert digests(result) == digests(server.run("Evaluate", **resampling(server, 8000)))


def test_array_larger_than_the_workers_memory_gives_the_numbers_of_a_laptop(cluster, user, server):
    cluster.add_worker("statistics", "--memory-budget=8MB", "--threads=2")
    values = np.random.default_rng(0).standard_normal((61, 70_001), np.float32)
    there, here = (
        client.run("ComputeRdm", features=client.put_array(values, ["stimulus", "unit"]))
        for client in (user, server)
    )
    assert digests(there) == digests(here)


def test_damaged_chunk_fails_its_job_in_the_stores_words(cluster, user):
    cluster.add_worker("statistics")
    features = user.put_array(np.random.default_rng(1).random((20, 30)), ["stimulus", "unit"])
    [chunk] = features["value"]["array"]["chunks"]
    [path] = cluster.home.glob(f"chunks/*/{chunk.digest}")
    path.write_bytes(bytes(chunk.size))
    with pytest.raises(JobError, match="is damaged") as caught:
        user.run("ComputeRdm", features=features)
    assert caught.value.code == grpc.StatusCode.DATA_LOSS
