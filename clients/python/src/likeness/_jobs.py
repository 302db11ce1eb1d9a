"""Starting jobs, waiting for them and cancelling them."""

from __future__ import annotations

import time
import uuid
from collections.abc import Sequence

from likeness._api import Message, api
from likeness._columns import text_of
from likeness._connection import Connection
from likeness._errors import BadInputError, UnavailableError, from_status, warn
from likeness._results import Result

# How often progress moves. A long job's client troubles the server less.
_FIRST_WAIT, _LATER_WAIT, _LONG_JOB = 0.2, 0.8, 10


def metadata_of(operation: Message) -> Message:
    return api.parse("JobMetadata", operation.metadata.value)


def start_job(connection: Connection, command: str, request: Message) -> Message:
    # With its id, a request that is sent again finds the first attempt's job.
    request.request_id = uuid.uuid4().hex
    method, serialised = api.jobs[command].name, request.SerializeToString()
    try:
        return connection.retry(lambda channel: channel.call(method, serialised))
    except KeyboardInterrupt:
        # The server may have taken the job, and only its answer names it.
        operation = connection.attempt(method, serialised)
        if operation is not None:
            _cancel_if_reachable(connection, operation.name)
        raise


def await_job(connection: Connection, operation: Message) -> Message:
    """Shows the job's progress until it ends, and returns its Result."""
    start = time.monotonic()
    with connection.progress() as progress:
        while not operation.done:
            job = metadata_of(operation)
            stage = job.progress.stage or api.spelling(job, "state").capitalize()
            progress.show(stage, job.progress.done, job.progress.total)
            seconds = _FIRST_WAIT if time.monotonic() - start < _LONG_JOB else _LATER_WAIT
            timeout = {"nanos": int(seconds * 1e9)}
            try:
                operation = connection.call("WaitOperation", name=operation.name, timeout=timeout)
            except UnavailableError as error:
                way_back = f'job("{operation.name}").wait()'
                error.reword(after=f"\nThe job is not cancelled. For its result: {way_back}")
                raise
    if operation.HasField("error"):
        raise from_status(operation.error)
    return api.parse("Result", operation.response.value)


def run_job(connection: Connection, command: str, request: Message) -> Message:
    """Ctrl-C cancels the job."""
    operation = start_job(connection, command, request)
    try:
        return await_job(connection, operation)
    except KeyboardInterrupt:
        _cancel_if_reachable(connection, operation.name)
        raise


def _cancel_if_reachable(connection: Connection, name: str) -> None:
    request = api.request("CancelOperation", name=name).SerializeToString()
    if connection.attempt("CancelOperation", request) is None:
        warn(f'The job could not be cancelled. Try again with job("{name}").cancel().')


def _raise_mistakes(check: Result) -> None:
    """A script that checks a study must not go on as if it were sound."""
    rows = check.table.fillna("").query("status == 'mistake'").to_dict("records")
    lines = [f"Line {text_of(row['line'])}: {row['message']}" for row in rows]
    if lines:
        raise BadInputError("\n".join(["The study has mistakes.", *lines]), "study")


def deliver(
    connection: Connection, command: str, result: Message, earlier_notes: Sequence[str]
) -> Result:
    for note in result.notes:
        warn(note)
    delivered = Result(connection, result, earlier_notes)
    if command == "run" and result.outputs[0].data.HasField("table"):
        _raise_mistakes(delivered)
    return delivered


class Job:
    """A job on the server. It goes on whether or not anyone waits for it.

    Attributes:
        name: What `Client.job` and `likeness jobs wait` take.
        command: Such as "evaluate".
    """

    def __init__(
        self, connection: Connection, operation: Message, notes: Sequence[str] = ()
    ) -> None:
        self._connection = connection
        self._operation = operation
        self._notes = notes
        self.name: str = operation.name
        self.command: str = metadata_of(operation).command

    def state(self) -> str:
        """Asks the server: "queued", "running", "succeeded", "failed" or "cancelled"."""
        if not self._operation.done:
            self._operation = self._connection.call("GetOperation", name=self.name)
        return api.spelling(metadata_of(self._operation), "state")

    def wait(self) -> Result:
        """Returns the result, or raises the job's error. Ctrl-C ends only the waiting."""
        result = await_job(self._connection, self._operation)
        return deliver(self._connection, self.command, result, self._notes)

    def cancel(self) -> None:
        """Does nothing to a job that has ended."""
        self._connection.call("CancelOperation", name=self.name)

    def __repr__(self) -> str:
        return f"<likeness.Job {self.name}: {self.command}>"
