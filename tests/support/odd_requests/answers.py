"""Sends any request to a server under watch, and finds fault with what comes back."""

import contextlib
import dataclasses
import math
import re
import resource
import time

import grpc
import numpy as np

from tests.support.jobs import cpu_ticks
from tests.support.odd_requests.changes import UNKNOWN_WORD, rule_of
from tests.support.server import METHODS, Server, message_class

CODE = grpc.StatusCode
REFUSALS = {CODE.INVALID_ARGUMENT, CODE.NOT_FOUND, CODE.OUT_OF_RANGE, CODE.FAILED_PRECONDITION}
BUDGET = 200_000_000
# In hundredths of a second of the server's processor time, which other load does not lengthen.
TICKS_FOR_LARGE_WORK, TICKS_FOR_ANY_WORK, TICKS_TO_STOP = 30, 1000, 200


class Fault(Exception):
    pass


@dataclasses.dataclass
class Answer:
    code: grpc.StatusCode | None  # None for a job that went on until it was cancelled.
    message: str = ""
    field: str = ""  # From google.rpc.BadRequest.
    result: object = None  # Of a job.
    numbers: dict = dataclasses.field(default_factory=dict)  # The result's, by output and column.


def refusal_in(status):
    code = next(code for code in CODE if code.value[0] == status.code)
    details = (it.value for it in status.details if it.type_url.endswith("BadRequest"))
    bad = message_class("google.rpc.BadRequest").FromString(b"".join(details))
    return Answer(code, status.message, "".join(it.field for it in bad.field_violations))


class WatchedServer(Server):
    """It has no way to a hub, and cannot take the machine's memory."""

    def __init__(self, home, budget=BUDGET):
        hub = {"HF_HUB_OFFLINE": 1, "HF_HUB_CACHE": home / "hub"}
        super().__init__(home, LIKENESS_MEMORY_BUDGET=budget, LIKENESS_THREADS=2, **hub)

    def start(self):
        super().start()
        resource.prlimit(self.process.pid, resource.RLIMIT_DATA, (4 << 30, 4 << 30))

    def memory(self, name):
        with open(f"/proc/{self.process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith(name)) * 1024

    def recover(self):
        """A job that kills the server does so again, until it is given up."""
        self.kill()
        while self.process.poll() is not None:
            with contextlib.suppress(grpc.RpcError, RuntimeError):
                self.start()
                for job in self.call("ListOperations", filter="done=false").operations:
                    self.call("CancelOperation", name=job.name)
                time.sleep(0.5)

    def finish(self, job, patience):
        """Gives None if the job is still at work after that many ticks, and stops when told."""
        first, deadline = cpu_ticks(self.process), time.monotonic() + 120
        while not job.done and cpu_ticks(self.process) < first + patience:
            if time.monotonic() > deadline:
                raise Fault("The job hangs.")
            job = self.call("WaitOperation", name=job.name, timeout={"nanos": 10**8})
        if job.done:
            return job
        self.call("CancelOperation", name=job.name)
        self.until_stopped()
        return None

    def until_stopped(self):
        readings = [cpu_ticks(self.process)]
        while len(readings) < 2 or readings[-1] > readings[-2] + 1:
            if readings[-1] > readings[0] + TICKS_TO_STOP:
                raise Fault("The work goes on after it was cancelled.")
            time.sleep(0.2)
            readings.append(cpu_ticks(self.process))

    def exchange(self, name, requests, patience):
        method = METHODS[name]
        rpc = self.channel.stream_stream(f"/{method.containing_service.full_name}/{name}")
        call, first = rpc((it.SerializeToString() for it in requests), 120), cpu_ticks(self.process)
        try:
            for reply in call:  # noqa: B007
                if (
                    method.server_streaming
                    and cpu_ticks(self.process) > first + TICKS_FOR_LARGE_WORK
                ):
                    call.cancel()
                    self.until_stopped()
                    return Answer(CODE.OK)
        except grpc.RpcError as error:
            packed = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin")
            if packed is None:
                return Answer(error.code(), error.details())
            return refusal_in(message_class("google.rpc.Status").FromString(packed))
        if method.output_type.name != "Operation":
            return Answer(CODE.OK)
        job = self.finish(message_class(method.output_type.full_name).FromString(reply), patience)
        if job is None:
            return Answer(None)
        if job.HasField("error"):
            return refusal_in(job.error)
        result = message_class("Result").FromString(job.response.value)
        return Answer(CODE.OK, result=result, numbers=self.numbers_in(result))

    def ask(self, name, requests, large=False):
        """Raises a Fault if the server dies, hangs or takes too much memory."""
        try:
            with open(f"/proc/{self.process.pid}/clear_refs", "w") as peak:
                peak.write("5")
            before = self.memory("VmRSS")
            patience = TICKS_FOR_LARGE_WORK if large else TICKS_FOR_ANY_WORK
            answer = self.exchange(name, requests, patience)
            if name == "StopServer":
                return answer
            if answer.code == CODE.UNAVAILABLE:
                raise Fault("The server died.")
            if (taken := self.memory("VmHWM") - before) > 1.5 * BUDGET:
                raise Fault(f"The server took {taken / 1e6:.0f} MB. {answer.message}")
            return answer
        except (Fault, grpc.RpcError) as error:
            self.recover()
            raise error if isinstance(error, Fault) else Fault("The server died.") from None

    def numbers_in(self, result):
        numbers = {}
        for output in result.outputs:
            for column in output.data.table.columns:
                numbers[f"{output.name}:{column.name}"] = np.array(column.numbers)
            array = output.data.array
            if array.dimensions and math.prod(it.size for it in array.dimensions) < 1e6:
                values = np.ravel(array.values or self.read_array(output))
                numbers[f"{output.name}:[{array.dimensions[-1].name}]"] = values
        return numbers


def texts_in(message):
    """The first few of each list: labels, paths, ids, and the names of columns."""
    for field, value in message.ListFields():
        for each in value[:9] if field.is_repeated else [value]:
            if field.message_type:
                yield from texts_in(each)
            elif isinstance(each, str) and 1 < len(each) < 99:
                yield each


def names_field(answer, change, request):
    """By google.rpc.BadRequest or a flag, or by the name of the data, file or column at fault."""
    field, message = change.path[0], answer.message
    own = "|".join([field.name, field.name.replace("_", " "), rule_of(field).flag or field.name])
    return (
        answer.field
        or re.search(rf"--\w|`\w+`|\b({own})s?\b", message, re.IGNORECASE)
        or any(f'"{it}"' in message or f"{it}:" in message for it in texts_in(request))
    )


def check_refusal(answer, change, request):
    if answer.code == CODE.DEADLINE_EXCEEDED and change.path[0].name == "timeout":
        return
    if answer.code == CODE.DATA_LOSS and request.DESCRIPTOR.name == "RestoreStoreRequest":
        return
    if answer.code == CODE.RESOURCE_EXHAUSTED and "the budget is" in answer.message:
        return
    if answer.code is None:
        if not change.large:
            raise Fault("The job does not end.")
    elif answer.code not in REFUSALS:
        raise Fault(f"{answer.code.name}: {answer.message}")
    elif not names_field(answer, change, request):
        raise Fault(f"The refusal names no field: {answer.message}")


def words_of(result):
    return " ".join([result.finding, result.methods, *result.notes])


def notes_of(result):
    """Its own, and those in the rows of its tables."""
    columns = (it for output in result.outputs for it in output.data.table.columns)
    return {*result.notes, *(text for it in columns if it.name == "note" for text in it.texts)}


def check_result(answer, usual, change):
    """`usual` is the answer to the request before the change."""
    words = words_of(answer.result)
    if re.search(r"\b(nan|inf)\b", words) and not re.search("nan|inf'", change.words):
        raise Fault(f"The text has a bare NaN: {words}")
    explained = notes_of(answer.result) - notes_of(usual.result)
    finite = {name for name, values in usual.numbers.items() if np.isfinite(values).all()}
    bare = [
        it for it in answer.numbers if it in finite and not np.isfinite(answer.numbers[it]).all()
    ]
    if bare and not explained:
        raise Fault(f"No note explains NaN or infinity in {bare}.")
    same = [it.digest for it in answer.result.outputs] == [it.digest for it in usual.result.outputs]
    is_option = change.path[0].name not in ("name", "request_id")
    if UNKNOWN_WORD in change.words and is_option and same and words == words_of(usual.result):
        raise Fault("The option was ignored.")


def check_scale(answer, milder, usual):
    """What does not change when the data is doubled does not change on any scale."""

    def agree(other, name):
        ours, theirs = usual.numbers[name], other.numbers.get(name, np.empty(0))
        floor = 1e-6 * np.nanmax(np.abs(ours), initial=0)
        return ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-4, floor, equal_nan=True)

    wrong = [name for name in usual.numbers if agree(milder, name) and not agree(answer, name)]
    if wrong:
        raise Fault(f"The scale changes {wrong}.")
