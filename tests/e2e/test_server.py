"""Who may reach the server, and who may own its store."""

import json
import re
import signal
import sqlite3
import stat
import subprocess

import grpc
import pytest

from tests.support.cluster import answers, make_certificate
from tests.support.server import BIN, METHODS, Client, Server, until


def try_to_start(server, *arguments, **environment):
    return subprocess.run(
        [BIN / "likeness-local", *arguments],
        env=server.environment | environment,
        capture_output=True,
        text=True,
        timeout=30,
        check=False,
    )


def grpcurl(*arguments):
    return subprocess.run(["grpcurl", *arguments], capture_output=True, text=True, check=False)


def listen(server, log, *arguments):
    """Restarts the server with a TCP listener, and returns its address and token."""
    server.stop()
    server.arguments = ("--listen", "127.0.0.1:0", *arguments)
    with log.open("w") as file:
        server.start(stderr=file)
    server.call("ListItems")
    while not (found := re.search(r"Listening on (\S+)\. ", log.read_text())):
        assert server.process.poll() is None
    return found[1], (server.home / "token").read_text().strip()


def test_socket_and_store_are_the_owners_alone(fresh_server):
    fresh_server.upload(b"private")
    paths = [
        fresh_server.socket,
        fresh_server.socket.parent,
        fresh_server.home,
        *fresh_server.home.rglob("*"),
    ]
    assert {
        path: mode for path in paths if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077
    } == {}


def test_every_rpc_over_tcp_wants_the_token(fresh_server, tmp_path):
    address, token = listen(fresh_server, tmp_path / "log")
    for wrong in ([], [("authorization", "Bearer ")], [("authorization", f"Bearer {token[:-1]}x")]):
        client = Client(address, wrong)
        for name, method in METHODS.items():
            if name == "DeleteOperation":  # Not served.
                continue
            with pytest.raises(grpc.RpcError) as caught:
                answer = client.call(name, iter([]) if method.client_streaming else None)
                list(answer)
            assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED, name
    assert "token" in grpcurl("-plaintext", address, "list").stderr
    assert Client(address, [("authorization", f"Bearer {token}")]).call("GetServer").version
    assert token not in (tmp_path / "log").read_text()
    assert listen(fresh_server, tmp_path / "log")[1] == token


def test_tls_listener_serves_those_who_trust_its_certificate(fresh_server, tmp_path):
    certificate, key = make_certificate(tmp_path)
    address, token = listen(
        fresh_server, tmp_path / "log", "--tls-cert", certificate, "--tls-key", key
    )
    call = ["-cacert", certificate, address, "likeness.v1.ServerService/GetServer"]
    assert "version" in grpcurl("-H", f"authorization: Bearer {token}", *call).stdout
    assert "token" in grpcurl(*call).stderr


def test_renewed_certificate_is_served_without_a_restart(fresh_server, tmp_path):
    served, renewed = make_certificate(tmp_path), make_certificate(tmp_path, "renewed")
    address, token = listen(
        fresh_server, tmp_path / "log", "--tls-cert", served[0], "--tls-key", served[1]
    )
    metadata = [("authorization", f"Bearer {token}")]
    earlier = Client(address, metadata, served[0])
    assert (answers(earlier), answers(Client(address, metadata, renewed[0]))) == (True, False)
    for old, new in zip(served, renewed, strict=True):
        old.write_bytes(new.read_bytes())
    until(lambda: answers(Client(address, metadata, renewed[0])), pause=0.1)
    assert answers(earlier)


def test_certificate_that_could_not_be_served_is_refused_at_the_start(fresh_server, tmp_path):
    fresh_server.stop()
    (certificate, key), (_, other_key) = make_certificate(tmp_path), make_certificate(tmp_path, "b")
    for flags, complaint in [
        (["--tls-cert", certificate], "both"),
        (["--tls-key", key], "both"),
        (["--tls-cert", key, "--tls-key", key], "no certificate"),
        (["--tls-cert", certificate, "--tls-key", other_key], "is not the key of"),
        (["--tls-cert", certificate, "--tls-key", tmp_path / "absent"], "absent"),
    ]:
        refused = try_to_start(fresh_server, "--listen", "127.0.0.1:0", *flags)
        assert (refused.returncode, complaint in refused.stderr) == (2, True)


def test_beyond_loopback_it_refuses_to_start_without_tls(fresh_server):
    fresh_server.stop()
    refused = try_to_start(fresh_server, "--listen", "0.0.0.0:0")
    assert (refused.returncode, "--tls-cert" in refused.stderr) == (2, True)


def test_second_process_is_told_who_owns_the_store(fresh_server):
    refused = try_to_start(fresh_server)
    assert refused.returncode == 3
    assert f"in use by process {fresh_server.process.pid} on " in refused.stderr
    assert fresh_server.call("GetServer").process_id == fresh_server.process.pid


@pytest.mark.parametrize("name", ["LIKENESS_THREADS", "LIKENESS_MEMORY_BUDGET"])
def test_mistyped_setting_is_refused_and_not_ignored(fresh_server, name):
    refused = try_to_start(fresh_server, **{name: "lots"})
    assert (refused.returncode, "lots" in refused.stderr) == (2, True)


def test_flag_comes_before_the_environment(tmp_path):
    with Server(
        tmp_path, "--threads=3", LIKENESS_THREADS=1, LIKENESS_MEMORY_BUDGET="2GB"
    ) as server:
        described = server.call("GetServer")
    assert (described.threads, described.memory_budget) == (3, 2_000_000_000)


def test_store_of_a_later_format_is_refused(fresh_server):
    fresh_server.stop()
    database = sqlite3.connect(fresh_server.home / "store.sqlite")
    database.execute("PRAGMA user_version = 99")
    database.close()
    assert "store format 99" in try_to_start(fresh_server).stderr


def test_store_that_has_lost_its_database_is_refused_and_keeps_its_chunks(fresh_server):
    digest = fresh_server.upload(b"precious")[0].digest
    fresh_server.stop()
    (fresh_server.home / "store.sqlite").unlink()
    for _ in range(2):
        assert "the store has chunks" in try_to_start(fresh_server).stderr
    assert (fresh_server.home / "chunks/default" / digest).read_bytes() == b"precious"


def test_files_that_were_in_the_folder_before_are_left_alone(tmp_path):
    (tmp_path / "staging").mkdir()
    (tmp_path / "staging/1").write_text("mine")
    with Server(tmp_path) as server:
        server.upload(b"chunk")
    assert (tmp_path / "staging/1").read_text() == "mine"


def test_hang_up_stops_the_server_unless_it_is_ignored_as_under_nohup(fresh_server):
    def hang_up(disposition):
        fresh_server.stop()
        fresh_server.start(preexec_fn=lambda: signal.signal(signal.SIGHUP, disposition))
        fresh_server.process.send_signal(signal.SIGHUP)

    hang_up(signal.SIG_DFL)
    assert fresh_server.process.wait(30) == 0
    hang_up(signal.SIG_IGN)
    with pytest.raises(subprocess.TimeoutExpired):
        fresh_server.process.wait(0.5)
    assert fresh_server.call("GetServer").process_id == fresh_server.process.pid


def test_idle_server_leaves(tmp_path):
    with Server(tmp_path, "--leave-after-idle", "1") as server:
        assert server.process.wait(30) == 0


def test_one_grpcurl_call_compares_two_rdms_by_reflection(server):
    def rdm(label, *values):
        return {
            "label": label,
            "value": {"array": {"dimensions": [{"name": "pair", "size": 3}], "values": values}},
        }

    socket = ["-plaintext", f"unix://{server.socket}"]
    assert {
        "google.longrunning.Operations",
        "grpc.health.v1.Health",
        "likeness.v1.StoreService",
    } <= set(grpcurl(*socket, "list").stdout.split())
    request = json.dumps(
        {"rdms": [rdm("a", 1, 2, 3), rdm("b", 1, 3, 2)], "measure": "MEASURE_PEARSON"}
    )
    operation = json.loads(
        grpcurl("-d", request, *socket, "likeness.v1.StatisticsService/Compare").stdout
    )
    wait = json.dumps({"name": operation["name"]})
    operation = json.loads(
        grpcurl("-d", wait, *socket, "google.longrunning.Operations/WaitOperation").stdout
    )
    table = {
        each["name"]: each
        for each in operation["response"]["outputs"][0]["data"]["table"]["columns"]
    }
    # The deviations (-1, 0, 1) and (-1, 1, 0) have the product 1, and squared lengths of 2.
    assert table["value"]["numbers"] == pytest.approx([0.5])
