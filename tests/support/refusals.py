import grpc
import pytest

from tests.support.server import JobError


def refused(call, /, *arguments, code=grpc.StatusCode.INVALID_ARGUMENT, **fields):
    """The message of a job that must fail, by default as bad input."""
    with pytest.raises(JobError) as caught:
        call(*arguments, **fields)
    assert caught.value.code == code, caught.value
    return str(caught.value)
