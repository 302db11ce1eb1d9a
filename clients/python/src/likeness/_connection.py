"""The way to a server, which outlasts one that is busy or goes away for a while."""

from __future__ import annotations

import dataclasses
import random
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import grpc

from likeness._api import Message, api
from likeness._destination import Destination, is_on_this_machine, start_local_server
from likeness._errors import AccessError, LikenessError, UnavailableError, from_call
from likeness._progress import Progress

T = TypeVar("T")

# An address that has never answered is more likely wrong than down.
_MOST_FIRST_ATTEMPTS = 3
_LONGEST_FIRST_WAIT = 1.0
_MOST_LOCAL_ATTEMPTS = 6
_LAST_WORD_SECONDS = 10
_GATEWAY_FAULT = "with status: 5"
_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    # A new channel must not inherit the back-off of an earlier one that failed.
    "grpc.use_local_subchannel_pool": 1,
    # Otherwise gRPC keeps what an upload has sent, in case it has to send it again.
    "grpc.enable_retries": 0,
    # A server that has vanished ends the calls to it.
    "grpc.keepalive_time_ms": 20_000,
    "grpc.http2.max_pings_without_data": 0,
    # gRPC prints a line if the local server leaves while a connection is open.
    "grpc.client_idle_timeout_ms": 120_000,
    # Despite its name, this is how long an attempt to connect may take.
    "grpc.min_reconnect_backoff_ms": 10_000,
}


class Channel:
    """One gRPC channel. Nothing is retried. Thread-safe."""

    def __init__(self, address: str, destination: Destination) -> None:
        self.is_socket = address.startswith("unix:")
        is_near = is_on_this_machine(address)
        # A proxy would carry the token off this machine in the clear.
        options = [*_OPTIONS.items(), ("grpc.enable_http_proxy", int(not is_near))]
        target = address if self.is_socket else f"dns:///{address}"
        if is_near and not (destination.address and destination.certificates):
            self._channel = grpc.insecure_channel(target, options)
        else:
            trust = grpc.ssl_channel_credentials(destination.certificates or None)
            self._channel = grpc.secure_channel(target, trust, options)
        token = destination.token if destination.address else ""
        headers = {
            "authorization": token and f"Bearer {token}",
            "likeness-project": destination.project,
        }
        self._metadata = tuple((key, value) for key, value in headers.items() if value)

    def _start(self, arity: Any, method_name: str, sent: object, timeout: float | None) -> Any:
        method = api.methods[method_name]
        rpc = arity(f"/{method.containing_service.full_name}/{method.name}")
        return rpc(sent, metadata=self._metadata, timeout=timeout)

    def call(
        self, method_name: str, request: bytes | Iterator[bytes], timeout: float | None = None
    ) -> Message:
        """Takes a serialised request, or a stream of them."""
        channel = self._channel
        arity = channel.unary_unary if isinstance(request, bytes) else channel.stream_unary
        response = self._start(arity, method_name, request, timeout)
        return api.class_of(api.methods[method_name].output_type).FromString(response)

    def receive(self, method_name: str, request: Message) -> Iterator[bytes]:
        """The serialised messages of a stream."""
        stream = self._start(
            self._channel.unary_stream, method_name, request.SerializeToString(), None
        )
        try:
            yield from stream
        finally:
            stream.cancel()

    def close(self) -> None:
        self._channel.close()


class Connection:
    """Connects on first use, and starts the local server whenever need be. Thread-safe."""

    def __init__(self, destination: Destination, shows_progress: bool | None) -> None:
        self.destination = destination
        self._shows_progress = shows_progress
        self._lock = threading.Lock()
        self._channel: Channel | None = None
        self._was_reached = not destination.address
        # Images that are made from photos have their names, and must not take their places.
        self.photos_read: set[str] = set()

    def progress(self) -> Progress:
        return Progress(self._shows_progress)

    def for_name(self, name: str) -> Connection:
        """A connection in the project of a full name, projects/PROJECT/KIND/NAME."""
        parts = name.split("/")
        own = self.destination.project or "default"
        if len(parts) < 4 or parts[0] != "projects" or parts[1] == own:
            return self
        elsewhere = dataclasses.replace(self.destination, project=parts[1])
        return Connection(elsewhere, self._shows_progress)

    def close(self) -> None:
        with self._lock:
            if self._channel:
                self._channel.close()
            self._channel = None

    def call(self, method_name: str, /, **fields: object) -> Message:
        request = api.request(method_name, **fields).SerializeToString()
        return self.retry(lambda channel: channel.call(method_name, request))

    def attempt(self, method_name: str, request: bytes) -> Message | None:
        """One short try, for a user who has pressed Ctrl-C. None if it fails."""
        try:
            return self._channel and self._channel.call(method_name, request, _LAST_WORD_SECONDS)
        except grpc.RpcError:
            return None

    def pages(self, method_name: str, /, **fields: object) -> Iterator[Message]:
        page = self.call(method_name, **fields)
        yield page
        while page.next_page_token:
            page = self.call(method_name, page_token=page.next_page_token, **fields)
            yield page

    def retry(self, attempt: Callable[[Channel], T], done: Callable[[], int] = int) -> T:
        """Repeats `attempt` while the server is unavailable. When `done` grows, so does hope."""
        failures, since, done_before = 0, 0.0, done()
        while True:
            channel = self._open()
            try:
                answer = attempt(channel)
            except grpc.RpcError as call:
                error = from_call(call)
            else:
                self._was_reached = True
                return answer
            if not isinstance(error, UnavailableError):
                raise self._with_advice(error) from None
            if done() > done_before:
                failures, done_before, self._was_reached = 0, done(), True
            failures += 1
            since = time.monotonic() if failures == 1 else since
            self._pause(error, failures, time.monotonic() - since)
            if not error.retry_delay:
                self._forget(channel)

    def _open(self) -> Channel:
        with self._lock:
            if self._channel is None:
                address = self.destination.address or start_local_server(self.destination.home)
                self._channel = Channel(address, self.destination)
            return self._channel

    def _forget(self, channel: Channel) -> None:
        """Leaves it open, since other threads may be in a call."""
        with self._lock:
            if self._channel is channel:
                self._channel = None

    def _pause(self, error: UnavailableError, failures: int, waited: float) -> None:
        """Waits before the next attempt, or raises the error if there is no hope."""
        self._was_reached |= error.retry_delay > 0 or _GATEWAY_FAULT in str(error)
        left = self.destination.patience - waited
        if not self.destination.address and not error.retry_delay:
            has_hope = failures < _MOST_LOCAL_ATTEMPTS
        elif self._was_reached:
            has_hope = left > 0
        else:
            has_hope = failures < _MOST_FIRST_ATTEMPTS and waited < _LONGEST_FIRST_WAIT
        if not has_hope:
            self._channel = None
            raise self._with_advice(error) from None
        # Clients that were refused together come back apart.
        pause = max(min(0.025 * 2 ** min(failures, 6), 1), error.retry_delay)
        pause *= random.SystemRandom().uniform(1, 2)
        with self.progress() as progress:
            if waited > 1 or error.retry_delay:
                progress.show_now(f"The server is {'busy' if error.retry_delay else 'unavailable'}")
            time.sleep(min(pause, left) if error.retry_delay else pause)

    def _with_advice(self, error: LikenessError) -> LikenessError:
        address = self.destination.address
        server = f"The server at {address}" if address else "The local server"
        if isinstance(error, UnavailableError) and error.retry_delay:
            error.reword(f"{server} is still busy: ", "\nClient(patience=SECONDS) waits longer.")
        elif isinstance(error, UnavailableError):
            advice = (
                "Check the address, your network, and whether it needs a ca_file."
                if address
                else "See server.log in its LIKENESS_HOME."
            )
            error.reword(f"{server} is unavailable. {advice}\n(", ")")
        elif isinstance(error, AccessError) and error.code == "UNAUTHENTICATED":
            error.reword(
                after=f"\nGive a valid token as Client(token=...) or LIKENESS_TOKEN, or save one "
                f"with `likeness login {address}`."
            )
        return error
