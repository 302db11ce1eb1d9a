"""One past each limit of docs/limits.md is refused with the figure, before any memory is taken."""

import io
import math
import struct
import zlib

import numpy as np
import pytest

from tests.support import eeg_writers
from tests.support.odd_requests.answers import CODE, WatchedServer
from tests.support.odd_requests.data import noise_chunks
from tests.support.preprocessing import column, table_input
from tests.support.server import METHODS, message_class

SQUARE_MAPS = {"participant": 2, "train": 10_001, "test": 10_000}
SEVENTEEN_AXES = dict.fromkeys("abcdefghijklmnopq", 1)


def noise(server, **sizes):
    """An Input. The size of `pair` is given in stimuli."""
    sizes = {name: math.comb(size, 2) if name == "pair" else size for name, size in sizes.items()}
    dimensions = [{"name": name, "size": size} for name, size in sizes.items()]
    chunks = noise_chunks(server, math.prod(sizes.values()))
    return {"value": {"array": {"dimensions": dimensions, "chunks": chunks}}}


def fitting(server, field, count):
    return {"data": noise(server, participant=3, pair=60), field: [noise(server, m=count, pair=60)]}


def anova(kind, *levels):
    rows = range(max(*levels, 4))
    factors = {f"f{n}": [f"l{row % count}" for row in rows] for n, count in enumerate(levels)}
    scores = table_input(participant=[f"p{row}" for row in rows], score=rows, **factors)
    return {"tables": [scores], kind: list(factors)}


def epochs(server, participants, conditions):
    given = noise(server, trial=2 * participants * conditions, channel=2, time=1)
    people, kinds = np.divmod(np.arange(2 * participants * conditions) // 2, conditions)
    facts = [column("participant", people.astype(str)), column("condition", kinds.astype(str))]
    given["value"]["array"]["dimensions"][0]["attributes"] = facts
    return {"epochs": [given]}


def uploaded(server, files):
    return [{"path": path, "chunks": server.upload(content)} for path, content in files.items()]


def recording(server, files):
    return {"content": "CONTENT_RECORDING", "files": uploaded(server, files)}


def brainvision(server, channels, events=0):
    names, markers = [f"E{n},,1,µV" for n in range(channels)], ["Stimulus,S1,1,1,0"] * events
    return recording(server, eeg_writers.brainvision(bytes(4 * channels), names, markers))


def image(server, width, height):
    """A PNG file's header says all that is needed."""

    def part(content):
        return struct.pack(">I", len(content) - 4) + content + zlib.crc32(content).to_bytes(4)

    header = part(b"IHDR" + struct.pack(">2I5B", width, height, 8, 0, 0, 0, 0))
    png = b"\x89PNG\r\n\x1a\n" + header + part(b"IDAT" + zlib.compress(bytes(9))) + part(b"IEND")
    stimuli = {"ids": ["a"], "images": uploaded(server, {"a.png": png})}
    return {"stimuli": {"value": {"stimulus_set": stimuli}}, "model": {"name": "pixels"}}


def npy(server, content, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    chunks = server.upload(header.getvalue()) + noise_chunks(server, math.prod(shape))
    return {"content": content, "files": [{"path": "x.npy", "chunks": chunks}]}


def study(count, chained=False):
    def step(n):
        source = f"s{n + 1}" if chained and n + 1 < count else f"x{n}"
        return f"  s{n}: {{combine: {{operation: rank, rdm: {source}}}}}\n"

    return {"study": "steps:\n" + "".join(map(step, range(count)))}


def grants(count):
    given = [{"project": f"p{n}", "role": "ROLE_READER"} for n in range(count)]
    return {"holder": "a", "grants": given}


def comparing(rdms, **fields):
    return {"rdms": [rdms], **fields}


# The RPC, the figure in its refusal, and a request that is just past it.
LIMITS = [
    ("Compare", "20000", lambda s: comparing(noise(s, rdm=2, pair=20_001))),
    ("ComputeRdm", "10000000", lambda s: {"features": noise(s, stimulus=10**7 + 1, unit=2)}),
    ("Compare", "100000", lambda s: comparing(noise(s, rdm=100_001, pair=3))),
    ("Compare", "250000", lambda s: comparing(noise(s, rdm=708, pair=3))),
    ("Layout", "10000", lambda s: {"rdm": noise(s, pair=10_001)}),
    ("Regress", "100", lambda s: fitting(s, "models", 101)),
    ("Crossvalidate", "500", lambda s: fitting(s, "weighted", 501)),
    ("Anova", "10 factors", lambda s: anova("within", *[2] * 11)),
    ("Anova", "1000 groups", lambda s: anova("between", 1001)),
    ("Anova", "100000 cells", lambda s: anova("within", 11, 9091)),
    ("Decode", "250000", lambda s: epochs(s, 51, 100)),
    ("Decode", "100000", lambda s: {"epochs": [noise(s, trial=4, channel=100_001, time=1)]}),
    ("Decode", "2000000", lambda s: {"epochs": [noise(s, trial=2_000_001, channel=2, time=1)]}),
    ("ClusterTest", "100000000", lambda s: {"maps": [noise(s, **SQUARE_MAPS)]}),
    ("Import", "20000", lambda s: brainvision(s, 20_001)),
    ("Import", "1000000", lambda s: brainvision(s, 1, 1_000_001)),
    ("Import", "15", lambda s: npy(s, "CONTENT_FEATURES", (1,) * 14 + (3, 2))),
    ("Import", "10000000", lambda s: npy(s, "CONTENT_LATENTS", (10**7 + 1, 8))),
    ("Embed", "250 million", lambda s: image(s, 16_000, 15_626)),
    ("TrainMapper", "200000", lambda s: {"samples": 200_001}),
    ("CheckStudy", "2000", lambda s: study(2001)),
    ("CheckStudy", "100", lambda s: study(101, chained=True)),
    ("CheckStudy", "256 kB", lambda s: {"study": "#" * 256_001}),
    ("CheckStudy", "40", lambda s: {"study": "title: " + "[" * 41 + "]" * 41}),
    ("CheckStudy", "500", lambda s: {"study": f"stimuli: a\ndata: b\nmodels: {list(range(501))}"}),
    ("CreateItem", "200", lambda s: {"name": "x" * 201, "data": noise(s, unit=1)}),
    ("CreateItem", "1000", lambda s: {"name": "x", "data": noise(s, u=1) | {"label": "x" * 1001}}),
    ("CreateItem", "16", lambda s: {"name": "x", "data": noise(s, **SEVENTEEN_AXES)}),
    ("Compare", "128", lambda s: comparing(noise(s, rdm=2, pair=3), request_id="x" * 129)),
    ("Compare", "1 MB", lambda s: {"average_over": ["x" * 1_000_001]}),
    ("Compare", "100000", lambda s: {"average_over": ["x"] * 100_001}),
    ("CreateToken", "100", lambda s: grants(101)),
]


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    """Its budget refuses nothing here, so that each limit has to."""
    with WatchedServer(tmp_path_factory.mktemp("home"), budget="64GB") as server:
        yield server


@pytest.mark.parametrize(
    ("name", "figure", "fields"), LIMITS, ids=[" ".join(x[:2]) for x in LIMITS]
)
def test_request_past_a_limit_is_refused_with_the_figure(roomy, name, figure, fields):
    answer = roomy.ask(name, [message_class(METHODS[name].input_type.full_name)(**fields(roomy))])
    assert answer.code == CODE.INVALID_ARGUMENT, answer.message
    assert f" {figure}" in answer.message.replace(",", "")
