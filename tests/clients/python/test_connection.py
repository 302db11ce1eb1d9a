"""Finding a server, outlasting its faults, and following and cancelling jobs."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import likeness
import numpy as np
import pytest
from likeness._connection import Channel
from scipy.spatial.distance import pdist

from tests.support.cluster import free_port, make_certificate
from tests.support.server import Client, Server, run_cli, socket_for, until


def endless(rng):
    return {
        "data": rng.random((6, 79800)),
        "models": rng.random(79800),
        "bootstrap": "none",
        "permutations": 10_000_000,
    }


def states(lk):
    return lk.jobs().query("command == 'evaluate'")["state"].tolist()


@pytest.fixture
def local(tmp_path):
    """The process id of the local server, which the test must have had started."""
    yield lambda: Client(f"unix:{socket_for(tmp_path / 'store')}").call("GetServer").process_id
    run_cli(os.environ, "stop")


@pytest.fixture
def own(fresh_server):
    with likeness.Client(f"unix:{fresh_server.socket}") as client:
        yield client


def test_the_local_server_is_started_whenever_it_has_gone(local, rng, tmp_path, monkeypatch):
    monkeypatch.setenv("LIKENESS_HOME", "store")
    lk, values = likeness.Client(), rng.random((40, 5))
    monkeypatch.setenv("LIKENESS_HOME", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path.parent)
    rdm, first = lk.rdm(values), local()
    run_cli(os.environ, "stop")
    np.testing.assert_allclose(rdm.array, pdist(values, "cosine"))
    second = local()

    job = lk.detached.evaluate(**endless(rng) | {"permutations": 20_000})
    assert job.state() != "succeeded"
    os.kill(second, signal.SIGKILL)
    assert job.wait().table["model"].tolist() == ["model"]
    assert len({first, second, local()}) == 3


def test_a_missing_program_and_a_failed_start_say_why(monkeypatch, tmp_path):
    (tmp_path / "store").write_text("a file")
    with pytest.raises(likeness.UnavailableError, match="store"):
        likeness.Client().ls()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(likeness.UnavailableError, match="not on the PATH"):
        likeness.Client().ls()


def test_an_address_that_never_answered_fails_at_once(tmp_path):
    start = time.monotonic()
    with pytest.raises(likeness.UnavailableError, match="none.sock is unavailable"):
        likeness.Client(f"unix:{tmp_path}/none.sock").ls()
    assert time.monotonic() - start < 20  # Its patience is 120 s.


def test_the_login_and_the_variables(tmp_path, monkeypatch, rng):
    certificate, key = make_certificate(tmp_path)
    port = free_port()
    flags = f"--listen=127.0.0.1:{port}", f"--tls-cert={certificate}", f"--tls-key={key}"
    with Server(tmp_path / "department", *flags) as server:
        address = f"localhost:{port}"
        token = server.cli("admin", "tokens", "create", "s1", "--role", "lab=writer").stdout.strip()
        run_cli(os.environ, "login", address, "--ca-file", certificate, input=token)
        assert "server local" in repr(likeness.Client())  # LIKENESS_HOME is set.
        monkeypatch.delenv("LIKENESS_HOME")
        assert "server local" in repr(likeness.Client("local"))
        values = rng.random((400, 3))
        likeness.Client().import_("features", values, name="mine")
        owner = likeness.Client(f"unix:{server.socket}")
        assert owner.ls().empty
        np.testing.assert_array_equal(owner.show("projects/lab/arrays/mine").array, values)
        with pytest.raises(likeness.AccessError):
            likeness.Client(project="other").ls()

        # The same server under another spelling gets neither the certificates nor the token.
        monkeypatch.setenv("LIKENESS_SERVER", f"127.0.0.1:{port}")
        with pytest.raises(likeness.UnavailableError, match="ca_file"):
            likeness.Client().ls()
        monkeypatch.setenv("LIKENESS_CA_FILE", str(certificate))
        with pytest.raises(likeness.AccessError, match="Give a valid token"):
            likeness.Client().ls()
        monkeypatch.setenv("LIKENESS_TOKEN", token)
        monkeypatch.setenv("LIKENESS_PROJECT", "lab")
        assert likeness.Client().ls()["name"].tolist() == ["mine"]
        with pytest.raises(likeness.BadInputError, match="only ASCII") as caught:
            likeness.Client(token=f"{token}\n")
        assert token not in str(caught.value)


class Cut(grpc.RpcError):
    def trailing_metadata(self):
        return ()

    def code(self):
        return grpc.StatusCode.INTERNAL

    def details(self):
        return "Received RST_STREAM with error code 2"


def lose_answer(monkeypatch, method, fault, skip=0):
    """The server takes that call once, and its answer never comes."""
    call, calls = Channel.call, []

    def lossy(channel, name, *arguments):
        answer = call(channel, name, *arguments)
        if name == method:
            calls.append(name)
            if len(calls) == skip + 1:
                raise fault
        return answer

    monkeypatch.setattr(Channel, "call", lossy)
    return calls


def test_a_lost_answer_does_not_run_the_job_twice(lk, rng, monkeypatch):
    calls = lose_answer(monkeypatch, "Import", Cut())
    lk.import_("features", rng.random((3, 3)), name="once")
    assert len(calls) == 2 and lk.show("once").version == 1


def test_broken_transfers_go_on(lk, rng, monkeypatch):
    calls = lose_answer(monkeypatch, "UploadChunks", Cut(), skip=2)
    receive, breaks = Channel.receive, [Cut()]

    def breaking(*arguments):
        for count, message in enumerate(receive(*arguments)):
            if count == 2 and breaks:
                raise breaks.pop()
            yield message

    monkeypatch.setattr(Channel, "receive", breaking)
    values = rng.random((30, 100_000))
    np.testing.assert_array_equal(lk.import_("features", values).array, values)
    assert 4 <= len(calls) <= 5 and not breaks


def test_a_busy_server_is_waited_for(tmp_path, rng):
    with Server(tmp_path / "home", "--most-jobs=1") as server:
        lk = likeness.Client(f"unix:{server.socket}", patience=0.2)
        job = lk.detached.evaluate(**endless(rng))
        pair = {name: lk.import_("rdms", rng.random(15)) for name in "ab"}
        with pytest.raises(likeness.UnavailableError, match="still busy") as caught:
            lk.compare(pair)
        assert caught.value.retry_delay > 0
        threading.Timer(0.2, job.cancel).start()
        assert len(likeness.Client(f"unix:{server.socket}").compare(pair).table) == 1


def test_ctrl_c_cancels_the_job_and_progress_is_shown(fresh_server, own):
    script = (
        "import likeness, numpy, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "draw = numpy.random.default_rng(0).random\n"
        f"lk = likeness.Client('unix:{fresh_server.socket}')\n"
        "lk.evaluate(draw((6, 79800)), draw(79800), bootstrap='none', permutations=10**7)"
    )
    screen, terminal = os.openpty()
    with subprocess.Popen([sys.executable, "-W", "ignore", "-c", script], stderr=terminal) as child:
        os.close(terminal)
        shown = b""
        while not re.search(rb"\r\[[# ]+\] +\d+% \w+", shown):
            shown += os.read(screen, 1000)
        child.send_signal(signal.SIGINT)
    os.close(screen)
    assert child.returncode == -signal.SIGINT
    assert states(own) == ["cancelled"]


def test_ctrl_c_before_the_answer_cancels_the_job(own, rng, monkeypatch):
    lose_answer(monkeypatch, "Evaluate", KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        own.evaluate(**endless(rng))
    assert states(own) == ["cancelled"]


def test_a_detached_job_outlives_the_waiting(own, rng, monkeypatch, capsys):
    job = own.detached.evaluate(**endless(rng))
    until(lambda: job.state() == "running")
    found = own.job(int(job.name.rpartition("/")[2]))
    lose_answer(monkeypatch, "WaitOperation", KeyboardInterrupt(), skip=2)
    with pytest.raises(KeyboardInterrupt):
        found.wait()
    assert states(own) == ["running"]
    assert capsys.readouterr() == ("", "")  # No one watches.
    found.cancel()
    with pytest.raises(likeness.CancelledError):
        job.wait()


def test_a_timeout(lk, rng):
    with pytest.raises(likeness.DeadlineError):
        lk.evaluate(**endless(rng), timeout=0.1)


def test_threads_share_a_client(lk, rng):
    sets = rng.random((8, 30, 4))
    with ThreadPoolExecutor(4) as threads:
        rdms = list(threads.map(lambda values: lk.rdm(values).array, sets))
    np.testing.assert_allclose(rdms, [pdist(values, "cosine") for values in sets])
