"""What google.longrunning and grpc.health.v1 ask of the server."""

import grpc
import pytest

from tests.support.jobs import endless, evaluation
from tests.support.server import message_class

CODE = grpc.StatusCode


def code_of(server, method, **fields):
    with pytest.raises(grpc.RpcError) as caught:
        server.call(method, **fields)
    return caught.value.code()


def test_wait_that_meets_the_calls_deadline_gives_the_latest_state(fresh_server):
    name = fresh_server.call("Evaluate", **endless(fresh_server)).name
    wait = fresh_server.channel.unary_unary("/google.longrunning.Operations/WaitOperation")
    request = message_class("google.longrunning.WaitOperationRequest")(name=name)
    answer = wait(request.SerializeToString(), timeout=2)
    latest = message_class("google.longrunning.Operation").FromString(answer)
    assert (latest.name, latest.done) == (name, False)


def test_pages_hold_each_operation_once_while_more_are_added(fresh_server):
    request = evaluation(fresh_server, 10)
    names = [fresh_server.call("Evaluate", **request).name for _ in range(4)]
    first = fresh_server.call("ListOperations", name="projects/default", page_size=2)
    fresh_server.call("Evaluate", **request)
    last = fresh_server.call("ListOperations", page_size=2, page_token=first.next_page_token)
    assert [each.name for each in [*first.operations, *last.operations]] == names[::-1]
    assert not last.next_page_token


def test_what_is_not_served_is_refused_as_the_contract_says(server):
    name = "projects/default/operations/1"
    assert code_of(server, "DeleteOperation", name=name) == CODE.UNIMPLEMENTED
    assert code_of(server, "ListOperations", return_partial_success=True) == CODE.UNIMPLEMENTED
    assert code_of(server, "ListOperations", name=name) == CODE.INVALID_ARGUMENT


def test_health_is_known_for_each_service(server):
    def check(service):
        request = b"\n%c%s" % (len(service), service)
        return server.channel.unary_unary("/grpc.health.v1.Health/Check")(request)

    serving = b"\x08\x01"
    for service in b"", b"likeness.v1.StatisticsService", b"google.longrunning.Operations":
        assert check(service) == serving
    with pytest.raises(grpc.RpcError) as caught:
        check(b"likeness.v1.Absent")
    assert caught.value.code() == CODE.NOT_FOUND
