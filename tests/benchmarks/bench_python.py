"""The Python client beside the time that gRPC alone takes for the same calls.

The other side sends ready-made bytes, which are those of an untimed rehearsal, and decodes nothing
but the operations. So all that the client does to its inputs and results counts against it.
"""

import itertools
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
from scipy.spatial.distance import squareform

from tests.benchmarks.harness import Row, benchmark, race
from tests.support.server import METHODS, Client, message_class

WITHIN_A_TENTH = 0.91
LANES = 4  # As many uploads at once as the client makes.
IDS = [f"s{index}" for index in range(1854)]


def rehearse(work):
    """The calls that work() makes, as (method, serialised request or requests)."""
    from likeness._connection import Channel

    calls, start = [], Channel._start

    def recording(channel, arity, method, sent, timeout):
        kept = sent if isinstance(sent, bytes) else list(sent)
        if method != "WaitOperation":
            calls.append((method, kept))
        return start(channel, arity, method, kept if kept is sent else iter(kept), timeout)

    with mock.patch.object(Channel, "_start", recording):
        work()
    return calls


def replay(raw, calls):
    """Returns the serialised messages of the array, or the Result if that holds it."""

    def send(call):
        method, sent = METHODS[call[0]], call[1]
        arity = "stream_unary" if method.client_streaming else "unary_unary"
        rpc = getattr(raw.channel, "unary_stream" if method.server_streaming else arity)
        path = f"/{method.containing_service.full_name}/{method.name}"
        answer = rpc(path)(iter(sent) if method.client_streaming else sent, metadata=raw.metadata)
        if method.output_type.name == "Operation":
            return raw.wait(message_class("google.longrunning.Operation").FromString(answer))
        return list(answer) if method.server_streaming else answer

    for _, alike in itertools.groupby(calls, lambda call: call[0] == "UploadChunks" or id(call)):
        with ThreadPoolExecutor(LANES) as lanes:
            *_, last = lanes.map(send, alike)
    return last


def check(ours, peer):
    if isinstance(peer, list):
        pieces = (message_class("ReadArrayResponse").FromString(each).content for each in peer)
        assert ours.values.tobytes() == b"".join(pieces)
    else:
        np.testing.assert_array_equal(ours.values.ravel(), peer.outputs[0].data.array.values)


def cases(rng):
    """What is timed, how to draw an input, and the call."""
    import mne
    import pandas as pd

    def features():
        return rng.random((1854, 4096), np.float32)

    def rdm():
        return pd.DataFrame(squareform(rng.random(1854 * 1853 // 2)), IDS, IDS)

    def epochs():
        events = np.c_[np.arange(900) * 500, np.zeros(900, int), np.arange(900) % 3 + 1]
        info = mne.create_info(70, 250, "eeg")
        return mne.EpochsArray(rng.random((900, 70, 375)), info, events, verbose="error")

    first, second = np.array(IDS)[np.tile(np.triu_indices(201, 1), 50)]
    people = np.repeat([f"p{index}" for index in range(50)], 20_100)
    design = pd.DataFrame({"participant": people, "a": first, "b": second})

    def trials():
        return design.assign(rating=rng.integers(1, 8, len(design)).astype(float))

    brief = {"downsample": 5, "average": 5, "iterations": 10}
    return [
        ("1,854 × 4,096 in NumPy to an RDM", features, lambda lk, x: lk.rdm(x)),
        ("the same in a DataFrame", lambda: pd.DataFrame(features(), IDS), lambda lk, x: lk.rdm(x)),
        ("a 1,854-item RDM, checked and ranked", rdm, lambda lk, x: lk.combine("rank", x)),
        ("189 MB of mne.Epochs, decoded", epochs, lambda lk, x: lk.decode(x, **brief)),
        ("a million ratings to RDMs", trials, lambda lk, x: lk.ratings(x, "similar")),
    ]


def importing(statement):
    return lambda _: subprocess.run([sys.executable, "-c", statement], check=True)


@benchmark
def python_client(server, rng, rounds):
    import likeness

    warnings.simplefilter("ignore", likeness.Note)
    # Projects share neither chunks nor results.
    address = f"unix:{server.socket}"
    lk, stage = (likeness.Client(address, project=name) for name in ("client", "rehearsal"))
    raw = Client(address, [("likeness-project", "replay")])

    def measure(draw, call):
        def prepared():
            given = draw()
            return given, rehearse(lambda: call(stage, given).array)

        sides = {"ours": lambda it: call(lk, it[0]).array, "peer": lambda it: replay(raw, it[1])}
        return race(rounds, prepared, check, **sides)

    with lk, stage, raw.channel:
        for work, draw, call in cases(rng):
            times = measure(draw, call)
            yield Row(f"Python: {work}", times["ours"], "gRPC alone", times["peer"], WITHIN_A_TENTH)
    sides = {"ours": importing("import likeness"), "peer": importing("import grpc, numpy")}
    times = race(rounds, lambda: None, lambda **_: None, **sides)
    yield Row("Python: start and import", times["ours"], "gRPC and NumPy", times["peer"], None)
