"""The Python client beside the least that hand-written gRPC calls must do for the same result."""

import io
import subprocess
import sys
import tempfile
import warnings

import numpy as np
from scipy.spatial.distance import squareform

from tests.benchmarks.harness import Row, benchmark, race
from tests.support.server import Server

WITHIN_A_TENTH = 0.91


def labelled(raw, values, dimensions):
    """An Input. `dimensions` maps each name to its further fields."""
    array = raw.put_array(values, list(dimensions))
    for dimension in array["value"]["array"]["dimensions"]:
        dimension |= dimensions[dimension["name"]]
    return array


def features(lk, raw, rng, form):
    import pandas as pd

    ids = [f"s{index}" for index in range(1854)]

    def draw():
        values = rng.random((1854, 4096), np.float32)
        return values, pd.DataFrame(values, ids, copy=False) if form == "frame" else values

    def by_hand(both):
        stimuli = {"labels": ids} if form == "frame" else {}
        given = labelled(raw, both[0], {"stimulus": stimuli, "unit": {}})
        return raw.read_array(raw.run("ComputeRdm", features=given).outputs[0])

    return draw, lambda both: lk.rdm(both[1]).array.values, by_hand


def square_rdm(lk, raw, rng):
    import pandas as pd

    ids = [f"s{index}" for index in range(1854)]

    def draw():
        return pd.DataFrame(squareform(rng.random(1854 * 1853 // 2)), ids, ids, copy=False)

    def by_hand(frame):
        file = io.BytesIO()
        np.save(file, frame.to_numpy())
        files = [{"path": "x.npy", "chunks": raw.upload(file.getvalue())}]
        stimuli = {"value": {"stimulus_set": {"ids": ids}}}
        rdm = raw.run("Import", content="CONTENT_RDMS", files=files, stimuli=stimuli).outputs[0]
        ranks = raw.run("Combine", operation="RDM_OPERATION_RANK", rdms=[{"digest": rdm.digest}])
        return raw.read_array(ranks.outputs[0])

    return draw, lambda frame: lk.combine("rank", frame).array.values, by_hand


def epochs(lk, raw, rng):
    import mne

    info = mne.create_info(70, 250, "eeg")
    events = np.c_[np.arange(900) * 500, np.zeros(900, int), np.arange(900) % 3 + 1]
    options = {"downsample": 5, "average": 5, "iterations": 10}

    def draw():
        return mne.EpochsArray(rng.random((900, 70, 375)), info, events, verbose="error")

    def by_hand(given):
        conditions = {"name": "condition", "texts": list(map(str, events[:, 2]))}
        dimensions = {"trial": {"attributes": [conditions]}, "channel": {}}
        dimensions["time"] = {"timing": {"rate": 250}}
        sent = labelled(raw, given.get_data(copy=False), dimensions) | {"label": "1"}
        return raw.read_array(raw.run("Decode", epochs=[sent], **options).outputs[0])

    return draw, lambda given: lk.decode(given, **options).array.values, by_hand


def trials(lk, raw, rng):
    import pandas as pd

    ids = np.array([f"s{index}" for index in range(201)])
    first, second = np.tile(np.triu_indices(201, 1), 50)
    people = np.repeat([f"p{index}" for index in range(50)], 20_100)
    design = pd.DataFrame({"participant": people, "a": ids[first], "b": ids[second]})

    def by_hand(frame):
        columns = [{"name": name, "texts": frame[name].tolist()} for name in design]
        columns.append({"name": "rating", "numbers": frame["rating"].tolist()})
        table = {"value": {"table": {"columns": columns}}}
        result = raw.run("Ratings", trials=[table], higher_is="HIGHER_IS_SIMILAR")
        return raw.read_array(result.outputs[0])

    def draw():
        return design.assign(rating=rng.integers(1, 8, len(design)).astype(float))

    return draw, lambda frame: lk.ratings(frame, "similar").array.values, by_hand


def small_calls(lk, raw, rng):
    def draw():
        values = rng.random((2, 45))
        for name, pairs in zip("ab", values, strict=True):
            lk.import_("rdms", pairs, name=name)
            raw.call("CreateItem", name=name, data=raw.put_array(pairs, ["pair"]))

    def by_hand(_):
        table = raw.run("Compare", rdms=[{"name": "a"}, {"name": "b"}]).outputs[0].data.table
        return next(column.numbers for column in table.columns if column.name == "value")

    return draw, lambda _: lk.compare(["a", "b"]).table["value"], by_hand


def importing(statement):
    return lambda _: subprocess.run([sys.executable, "-c", statement], check=True)


@benchmark
def python_client(server, rng, rounds):
    import xarray  # noqa: F401  (Its import is no part of a call.)

    import likeness

    warnings.simplefilter("ignore", likeness.Note)
    lk = likeness.Client(f"unix:{server.socket}")

    def check(ours, peer):
        np.testing.assert_allclose(ours, peer, rtol=1e-12)

    # Each side has a server of its own, so that neither finds the other's chunks or results.
    with tempfile.TemporaryDirectory() as home, Server(home) as raw:
        for work, (draw, ours, peer), target in [
            ("1,854 × 4,096 in NumPy to an RDM", features(lk, raw, rng, "bare"), WITHIN_A_TENTH),
            ("the same in a DataFrame", features(lk, raw, rng, "frame"), WITHIN_A_TENTH),
            ("a 1,854-item RDM, checked and ranked", square_rdm(lk, raw, rng), WITHIN_A_TENTH),
            ("189 MB of mne.Epochs, decoded", epochs(lk, raw, rng), WITHIN_A_TENTH),
            ("a million ratings to RDMs", trials(lk, raw, rng), WITHIN_A_TENTH),
            ("two small stored RDMs, compared", small_calls(lk, raw, rng), None),
        ]:
            seconds = race(rounds, draw, check, ours=ours, peer=peer)
            yield Row(f"Python: {work}", seconds["ours"], "plain gRPC", seconds["peer"], target)
    sides = {"ours": importing("import likeness"), "peer": importing("import grpc, numpy")}
    seconds = race(rounds, lambda: None, lambda **_: None, **sides)
    yield Row("Python: start and import", seconds["ours"], "gRPC and NumPy", seconds["peer"], None)
