"""The audit log, and the request ids that tie it to the server's log."""

import json
import resource
import sqlite3

import numpy as np
import pytest

from tests.support.access import CODE, SharedServer, audit, path_of, refusal, send_bytes
from tests.support.server import Server, message_class
from tests.support.upkeep import owner_in


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with SharedServer(tmp_path_factory.mktemp("audit"), "--log-level=info") as running:
        yield running


def store_features(client, name):
    values = np.random.default_rng(0).random((4, 3))
    client.call("CreateItem", name=name, data=client.put_array(values, ["stimulus", "unit"]))


def test_changes_reads_and_refusals_are_recorded_and_polling_is_not(shared):
    writer, reader = shared.user(eeg="writer"), shared.user(eeg="reader")
    store_features(writer, "x")
    job = writer.call("ComputeRdm", features={"name": "x"}, name="rdm")
    owner_in(shared, "eeg").wait(job)
    reader.call("ListOperations")
    reader.call("GetServer")
    reader.call("GetOperation", name=job.name)
    list(reader.call("ReadArray", array={"name": "rdm"}))
    refusal(reader, "DeleteItem", name="x")
    refusal(writer, "DeleteItem", name="y")

    names = {writer.token.id: "writer", reader.token.id: "reader"}
    events = [
        each for each in audit(owner_in(shared, "eeg"), page_size=2) if each.token_id in names
    ]
    assert [(names[e.token_id], e.method, e.targets, e.operation, e.outcome) for e in events] == [
        ("writer", "UploadChunks", [], "", "OK"),
        ("writer", "CreateItem", ["x"], "", "OK"),
        ("writer", "ComputeRdm", ["rdm", "x"], job.name, "OK"),
        ("reader", "GetOperation", [job.name], job.name, "OK"),
        ("reader", "ReadArray", ["rdm"], "", "OK"),
        ("reader", "DeleteItem", [], "", "PERMISSION_DENIED"),
        ("writer", "DeleteItem", ["y"], "", "NOT_FOUND"),
    ]
    assert {(e.holder, e.peer.rsplit(":", 1)[0]) for e in events} == {
        ("student-1", "ipv4:127.0.0.1")
    }
    (line,) = (each for each in shared.logged_calls() if each["request_id"] == events[2].request_id)
    assert (line["method"], line["operation"]) == ("ComputeRdm", job.name)


def test_projects_admin_sees_only_that_project(shared):
    admin, stranger = shared.user(gaze="admin"), shared.user(fmri="writer")
    shared.user(owner_in(shared, "gaze"), gaze="reader", fmri="reader")
    stranger.call("ListItems")
    admin.call("ListItems")
    assert [(each.method, each.targets) for each in audit(admin)] == [
        ("CreateToken", [f"tokens/{admin.token.id}"]),
        ("ListItems", []),
    ]
    assert refusal(admin, "ListAuditEvents", all_projects=True).code() == CODE.PERMISSION_DENIED
    assert {"*", "gaze", "fmri"} <= {each.project for each in audit(shared, all_projects=True)}


def test_project_that_shares_data_learns_who_used_it_and_not_what_for(shared):
    admin, guest = shared.user(atlas="admin"), shared.user(thesis="writer", atlas="reader")
    store_features(admin, "x")
    guest.run("ComputeRdm", features={"name": "projects/atlas/arrays/x"}, name="unpublished")
    (event,) = (each for each in audit(admin) if each.token_id == guest.token.id)
    assert (event.method, event.targets) == ("ComputeRdm", ["projects/atlas/arrays/x"])
    assert "thesis" not in str(event)


@pytest.mark.parametrize(
    ("given", "kept"), [("run-7:a_b.c", True), ("two words", False), ("x" * 129, False)]
)
def test_request_id_is_the_clients_if_that_is_plain(shared, given, kept):
    user = shared.user(ids="admin")
    client = shared.client(user.secret, "ids", ("x-request-id", given))
    answered = send_bytes(client, path_of("ListItems"), b"")
    refused = send_bytes(client, path_of("StopServer"), b"")
    ids = [dict(call.trailing_metadata())["x-request-id"] for call in (answered, refused)]
    assert dict(answered.initial_metadata())["x-request-id"] == ids[0]
    assert (ids == [given, given], ids[0] == ids[1]) == (kept, kept)
    assert audit(user)[-1].request_id == ids[0]
    assert [line["request_id"] for line in shared.logged_calls()[-3:-1]] == ids


def test_servers_own_fault_is_told_to_its_admins_and_its_log_only(shared):
    (shared.home / "chunks").mkdir(exist_ok=True)
    (shared.home / "chunks/broken").write_text("This should be a folder.")
    upload = message_class("UploadChunksRequest")(content=b"x").SerializeToString()
    told_user, told_admin = (
        send_bytes(client, path_of("UploadChunks"), upload)
        for client in (shared.user(broken="admin"), owner_in(shared, "broken"))
    )
    assert (told_user.code(), str(shared.home) in told_user.details()) == (CODE.INTERNAL, False)
    assert str(shared.home) in told_admin.details()
    line = shared.logged_calls()[-2]
    assert line["request_id"] in told_user.details()
    assert (line["level"], str(shared.home) in line["error"]) == ("error", True)


def test_flood_of_refusals_is_counted_in_few_events(shared):
    user = shared.user(flood="reader")
    for number in range(1000):
        user.metadata = (user.metadata[0], ("likeness-project", f"guess-{number}"))
        refusal(user, "ListItems")
    events = [e for e in audit(shared, all_projects=True) if e.token_id == user.token.id]
    assert sum(each.count for each in events) == 1000
    assert len(events) < 300


def test_full_disk_stops_neither_reads_nor_revoking_and_loses_no_event(tmp_path):
    with SharedServer(tmp_path) as server:
        user = server.user(default="writer")
        store_features(user, "x")
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
        assert user.call("GetItem", name="x").version == 1
        assert audit(server)[-1].method == "GetItem"
        assert "revoke it again" in refusal(server, "RevokeToken", id=user.token.id).details()
        assert refusal(user, "GetItem", name="x").code() == CODE.UNAUTHENTICATED

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        server.call("RevokeToken", id=user.token.id)
        server.stop()
        server.start()
        assert refusal(user, "GetCaller").code() == CODE.UNAUTHENTICATED
        outcomes = [each.outcome for each in audit(server) if each.method == "GetItem"]
        assert outcomes == ["OK", "UNAUTHENTICATED"]


def test_events_go_when_they_are_old_or_their_ring_is_full(tmp_path):
    with Server(tmp_path) as server:
        server.call("ListItems")
        refusal(server, "DeleteItem", name="x")
        refusal(owner_in(server, "eeg"), "DeleteItem", name="x")
        server.stop()
        database = sqlite3.connect(tmp_path / "store.sqlite")
        with database:
            age = 401 * 86_400_000_000
            database.execute("UPDATE audit SET time = time - ? WHERE project = 'eeg'", [age])
            # An empty event, which claims to have filled the ring.
            database.execute(
                "INSERT INTO audit SELECT max(time) + 1, 'default', 'default reads', "
                "100000000 + max(place) - 1, x'' FROM audit"
            )
        database.close()
        server.start()
        server.call("ListTokens")
        assert [each.method for each in audit(server)] == ["DeleteItem", "", "ListTokens"]
    database = sqlite3.connect(tmp_path / "store.sqlite")
    assert database.execute("SELECT DISTINCT project FROM audit").fetchall() == [("default",)]
    database.close()


def test_command_prints_the_latest_events_and_users_text_stays_text(shared):
    user = shared.user(texts="writer")
    refusal(user, "GetItem", name="\x1b[2Jwiped")
    shown = shared.cli("admin", "audit", "--project", "texts", "--since", "1h").stdout
    assert ("wiped" in shown, "\x1b" in shown, len(shown.splitlines())) == (True, False, 3)
    last = json.loads(shared.cli("admin", "audit", "--last", "2", "--json").stdout)
    assert [(each["method"], each["targets"]) for each in last] == [
        ("GetItem", ["\x1b[2Jwiped"]),
        ("ListAuditEvents", []),
    ]


def test_failed_calls_take_little_room_in_the_log(shared):
    writer = shared.user(flood="writer")
    for flood in range(300):
        refusal(writer, "Compare", rdms=[{"name": f"{flood}-{n}"} for n in range(200)])
    events = audit(owner_in(shared, "flood"))
    assert (
        0 < sum(len(event.targets) for event in events if event.method.endswith("Compare")) <= 200
    )
