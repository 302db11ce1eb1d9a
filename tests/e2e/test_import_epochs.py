"""Epochs and maps from plain arrays. Expected values are the arrays that the tests save."""

import itertools
import json

import numpy as np
import pytest
import scipy.io

from tests.support.eeg_import import npy, table, timing, write_files
from tests.support.formats import attributes, export, import_array, refusal, run_import, saved
from tests.support.server import columns

X = np.random.default_rng(0).normal(size=(6, 3, 5))
Y = ["face", "house", "face", "house", "house", "face"]


def test_bare_array_keeps_its_values_and_has_no_rate(server):
    epochs = import_array(server, "epochs", {"x.npy": npy(X)})
    assert epochs.names == ["trial", "channel", "time"]
    np.testing.assert_array_equal(epochs.values, X)
    assert (timing(epochs).rate, attributes(epochs)[0], epochs.notes) == (0, {}, "")


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_any_axis_order_and_memory_order_give_the_same_epochs(server, order):
    axes = ",".join(["epochs", "channel", "times"][axis] for axis in order)
    for layout in (np.ascontiguousarray, np.asfortranarray):
        files = {"x.npy": npy(layout(X.transpose(order)))}
        np.testing.assert_array_equal(import_array(server, "epochs", files, axes=axes).values, X)


def test_options_give_times_volts_channels_and_labels(server):
    channels = table(name=["Cz", "Pz", "eye"], type=["EEG", "EEG", "VEOG"], status=["", "bad", ""])
    options = {"rate": 250, "tmin": -0.008, "unit": "µV", "channels": channels}
    labels = table(category=Y, rt=[1, 2, 3, 4, 5, 6])
    epochs = import_array(server, "epochs", {"x.npy": npy(X)}, labels=labels, **options)
    np.testing.assert_allclose(epochs.values, X * 1e-6, rtol=1e-15)
    assert (timing(epochs).rate, timing(epochs).start) == (250, -0.008)
    trials, described, _ = attributes(epochs)
    assert (trials["condition"], trials["rt"]) == (Y, [1, 2, 3, 4, 5, 6])
    assert epochs.labels[1] == ["Cz", "Pz", "eye"]
    assert described == {"type": ["eeg", "eeg", "eog"], "unit": ["V"] * 3, "bad_in": ["", "x", ""]}


def test_labels_join_by_participant_and_epoch_not_by_position(server):
    rows = [(who, epoch, f"{who}{epoch}") for who in ("s2", "s10") for epoch in range(6)][::-1]
    subject, epoch, condition = map(list, zip(*rows, strict=True))
    files = {"s10.npy": npy(X + 1), "s2.npy": npy(X.astype("f4")), "notes.md": "hello"}
    labels = table(subject=subject, epoch=epoch, condition=condition)
    epochs = import_array(server, "epochs", files, labels=labels)
    np.testing.assert_array_equal(epochs.values, np.concatenate([X.astype("f4"), X + 1]))
    assert attributes(epochs)[0]["participant"] == ["s2"] * 6 + ["s10"] * 6
    assert attributes(epochs)[0]["condition"] == condition[::-1]


def test_leading_axis_holds_participants(server):
    epochs = import_array(server, "epochs", {"x.npy": npy([X, -X])}, labels=table(label=Y))
    np.testing.assert_array_equal(epochs.values, np.concatenate([X, -X]))
    assert attributes(epochs)[0]["participant"] == ["1"] * 6 + ["2"] * 6
    assert attributes(epochs)[0]["condition"] == Y * 2


@pytest.mark.parametrize("kind", ["npz", "mat"])
def test_other_variables_give_times_channels_and_conditions(server, kind):
    held = {"X": X, "y": Y, "times": np.arange(5) * 4.0 - 100, "ch_names": ["Fz", "Cz", "HEOG"]}
    content = saved(np.savez, **held) if kind == "npz" else saved(scipy.io.savemat, held)
    epochs = import_array(server, "epochs", {f"x.{kind}": content})
    np.testing.assert_array_equal(epochs.values, X)
    assert (timing(epochs).rate, timing(epochs).start) == (250, -0.1)
    assert attributes(epochs)[0] == {"condition": Y}
    assert attributes(epochs)[1]["type"] == ["eeg", "eeg", "eog"]


@pytest.mark.parametrize("step", [1, 4, 0.004])
def test_a_rate_settles_the_unit_of_the_times(server, step):
    content = saved(np.savez, X=X, sfreq=250, times=np.arange(-2, 3) * step)
    epochs = import_array(server, "epochs", {"x.npz": content})
    assert (timing(epochs).rate, timing(epochs).start) == (250, pytest.approx(-0.008))


def test_times_that_contradict_the_rate_are_refused_until_one_is_chosen(server):
    files = {"x.npz": saved(np.savez, X=X, sfreq=1000, times=np.arange(-2, 3) * 0.004)}
    assert "250 Hz, but it states a rate of 1000 Hz" in refusal(server, "epochs", files)
    epochs = import_array(server, "epochs", files, rate=250)
    assert (timing(epochs).rate, timing(epochs).start) == (250, -0.008)


def test_large_files_are_spliced_exactly_and_nan_is_kept_with_a_note(server):
    rng = np.random.default_rng(1)
    a, b = (rng.normal(size=(trials, 7, 4001)).astype("f4") for trials in (81, 3))
    a[80, 4, 4000] = np.nan
    epochs = import_array(server, "epochs", {"a.npy": npy(a), "b.npy": npy(b)})
    np.testing.assert_array_equal(epochs.values, np.concatenate([a, b]))
    assert 'a.npy: It has 1 NaN or infinite sample, on the channel "5"' in epochs.notes


def test_export_and_import_lose_nothing(server):
    options = {"rate": 250, "tmin": -0.1, "unit": "uV", "labels": table(condition=Y)}
    first = import_array(server, "epochs", {"sub-01_epo.npy": npy(X)}, **options)
    files = {f"e.npy{end}": data for end, data in export(server, first.output, "npy").items()}
    assert import_array(server, "epochs", files).output.digest == first.output.digest
    assert "`likeness import epochs`" in refusal(server, "recording", files)


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"x.npy": X[0]}, {}, "epochs are [trial, channel, time]"),
        ({"x.npy": X}, {"axes": "trial,time"}, "needs 3 different names"),
        ({"x.npy": X}, {"axes": "trial,time,band"}, '"band" is none of'),
        ({"x.npy": X}, {"tmin": -0.1}, "give the --rate too"),
        ({"x.npy": X}, {"unit": "amperes"}, "--unit is one of"),
        ({"x.npy": X}, {"labels": table(y=Y[1:])}, "5 rows of labels for 6 trials"),
        ({"x.npy": X}, {"channels": table(name=["Cz"])}, "lists 1 channels, and the array has 3"),
        ({"x.npy": X}, {"events": table(onset=[0])}, "kinds of import: recording"),
        (
            {"a.npy": X, "b.npy": X[..., 1:]},
            {},
            "a.npy has 5 samples at an unknown rate, and b.npy",
        ),
        ({"a.npy": X, "b.npy": X[:, 1:]}, {}, "cannot be matched by name"),
    ],
)
def test_refusals_name_the_cause(server, files, options, message):
    files = {path: npy(values) for path, values in files.items()}
    assert message in refusal(server, "epochs", files, **options)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("y.csv", "face\nhouse\nface\n", ["face", "house", "face"]),
        ("y.txt", "word\r\nface\r\nword\r\n", ["word", "face", "word"]),
        ("y.csv", "label\nface\nhouse\n", ["face", "house"]),
        ("y.csv", "0\nface\nhouse\n", ["face", "house"]),
        ("y.csv", "0\n1\n0\n", [0, 1, 0]),
        ("y.csv", "2\n1\n1\n", [2, 1, 1]),
        ("y.txt", saved(np.savetxt, [1, 0, 1]), [1, 0, 1]),
        ("y.npy", npy(Y), Y),
        ("y.npy", npy([[2], [1]]), [2, 1]),
        ("y.npy", npy([True, False]), [1, 0]),
        ("all.npz", saved(np.savez, X=X, y=Y), Y),
    ],
    ids=itertools.count(),
)
def test_bare_labels_keep_every_row(server, name, content, expected):
    (values,) = columns(run_import(server, "table", {name: content}).outputs[0]).values()
    assert values == expected


@pytest.mark.parametrize(
    ("shape", "names"),
    [
        ((4, 7), ["participant", "time"]),
        ((4, 7, 7), ["participant", "train", "test"]),
        ((4, 1, 7), ["participant", "dimension2", "time"]),
        ((4, 2, 7, 7), ["participant", "dimension2", "train", "test"]),
    ],
)
def test_maps_come_from_one_array_or_one_for_each_participant(server, shape, names):
    values = np.random.default_rng(2).normal(size=shape)
    whole = import_array(server, "maps", {"acc.npy": npy(values)}, rate=50, tmin=-0.02)
    assert (whole.names, timing(whole).rate, timing(whole).start) == (names, 50, -0.02)
    np.testing.assert_array_equal(whole.values, values)
    ids = ["sub-1", "sub-2", "sub-10", "sub-11"]
    files = {f"{id}_acc.npy": npy(each) for id, each in zip(ids, values, strict=True)}
    axes = "dimension2,train,test" if len(shape) == 4 else ""
    stacked = import_array(server, "maps", files, axes=axes)
    assert stacked.labels[0] == ids
    np.testing.assert_array_equal(stacked.values.squeeze(), values.squeeze())


ROWS = ["0.5,0.75,0.5,0.625,0.5", "0.25,0.5,1,0.5,0.75"]


@pytest.mark.parametrize(
    ("text", "ids", "rate"),
    [
        ("{0}\n{1}\n", [], 0),
        ("t1,t2,t3,t4,t5\n{0}\n{1}\n", [], 0),
        (",0,1,2,3,4\n0,{0}\n1,{1}\n", [], 0),
        ("-0.1,-0.05,0,0.05,0.1\n{0}\n{1}\n", [], 20),
        ("Study 2,,,,,\nparticipant,-.1,-.05,0,.05,.1\na,{0}\nb,{1}\n", ["a", "b"], 20),
        ("ann,{0}\nbo,{1}\n", ["ann", "bo"], 0),
        ("Subject,-100,-50,0,50,100\n7,{0}\n9,{1}\n", ["7", "9"], 20),
        ("id,group,-100ms,-50ms,0ms,50ms,100ms\na,old,{0}\nb,young,{1}\n", ["a", "b"], 20),
        ("time,a,b\n-0.1,.5,.25\n-0.05,.75,.5\n0,.5,1\n0.05,.625,.5\n0.1,.5,.75\n", ["a", "b"], 20),
    ],
)
def test_sheets_of_maps_tell_times_and_ids_from_values(server, text, ids, rate):
    maps = import_array(server, "maps", {"acc.csv": text.format(*ROWS)})
    np.testing.assert_array_equal(maps.values, np.loadtxt(ROWS, delimiter=","))
    assert (maps.names, maps.labels[0], timing(maps).rate) == (["participant", "time"], ids, rate)
    assert timing(maps).start == (-0.1 if rate else 0)


@pytest.mark.parametrize("text", [",0,1\n0,.5,.6\n1,.7,.8\n", ",0.0,0.1\n0.0,.5,.6\n0.1,.7,.8\n"])
def test_a_square_sheet_from_pandas_is_one_participants_map(server, text):
    maps = import_array(server, "maps", {"a.csv": text, "b.csv": text})
    assert maps.names == ["participant", "train", "test"]
    np.testing.assert_array_equal(maps.values, [[[0.5, 0.6], [0.7, 0.8]]] * 2)


@pytest.mark.parametrize(
    "text",
    [
        "participant,-50,0,100,150,50\na,{0}\nb,{1}\n",
        "time,a,b\n0,.5,.25\n150,.75,.5\n50,.5,1\n",
        "train,0,50,150\n0,.5,.6,.7\n150,.7,.8,.9\n50,.1,.2,.3\n",
    ],
)
def test_times_that_were_sorted_as_text_are_refused(server, text):
    assert '"50" comes after "150"' in refusal(server, "maps", {"acc.csv": text.format(*ROWS)})


def test_maps_that_do_not_stack_are_refused(server):
    assert "in a.npy, time has 5 samples" in refusal(
        server, "maps", {"a.npy": npy(X[0, 0]), "b.npy": npy(X[0, 0, 1:])}
    )
    groups = {"old.npy": npy(X[0]), "young.npy": npy(X[1, :2])}
    assert "one participant's or several" in refusal(server, "maps", groups)
    told = import_array(server, "maps", groups, axes="participant,time")
    assert told.labels[0] == ["old/1", "old/2", "old/3", "young/1", "young/2"]
    summed = "id,t1,t2\na,0.5,0.6\nb,0.7,0.8\nMean,0.61,0.72\n"
    assert "would count as a participant" in refusal(server, "maps", {"summed.csv": summed})
    long = "participant,time,value\na,0,0.5\na,0.1,0.6\nb,0,0.5\nb,0.1,0.7\n"
    assert 'Lines 2 and 3 are both of "a"' in refusal(server, "maps", {"long.csv": long})


def timed(values, *dimensions):
    listed = [each | {"size": size} for each, size in zip(dimensions, values.shape, strict=True)]
    return {"value": {"array": {"dimensions": listed, "values": values.ravel().tolist()}}}


PEOPLE = {"name": "participant", "labels": ["a", "b"]}
TIME = {"name": "time", "timing": {"rate": 10, "start": -0.1}}


def test_timed_arrays_are_exported_with_their_times(server):
    values = np.arange(6.0).reshape(2, 3) ** 2
    text = export(server, timed(values, PEOPLE, TIME), "csv")[""]
    assert text == b"participant,-0.1,0,0.1\na,0,1,4\nb,9,16,25\n"
    back = import_array(server, "maps", {"m.csv": text})
    assert (back.labels[0], timing(back).rate, timing(back).start) == (["a", "b"], 10, -0.1)
    assert export(server, timed(values[0], TIME), "csv")[""] == b"time,value\n-0.1,0\n0,1\n0.1,4\n"
    cube = timed(np.arange(8.0).reshape(2, 2, 2), PEOPLE, TIME | {"name": "train"}, TIME)
    assert export(server, cube, "csv")[""].splitlines()[2:4] == [b"a,0,2,3", b"b,-0.1,4,5"]


@pytest.mark.parametrize(
    ("content", "dimensions"),
    [
        ("maps", [PEOPLE, {"name": "contrast", "labels": ["x vs y", "x vs z", "y vs z"]}, TIME]),
        ("rdms", [PEOPLE, TIME, {"name": "pair", "labels": ["x", "y", "z"]}]),
    ],
)
def test_a_sidecars_dimensions_win(server, content, dimensions):
    values = np.random.default_rng(3).uniform(size=(2, 3, 3))
    pieces = export(server, timed(values, *dimensions), "npy")
    back = import_array(server, content, {f"r.npy{end}": data for end, data in pieces.items()})
    np.testing.assert_array_equal(back.values, values)
    assert back.names == [each["name"] for each in dimensions]
    time = back.output.data.array.dimensions[back.names.index("time")].timing
    assert (time.rate, time.start) == (10, -0.1)


def test_cli_imports_shows_and_exports_epochs(server, tmp_path):
    write_files(tmp_path, {"x.npy": npy(X), "y.csv": "\n".join(Y)})
    flags = ["--labels", "y.csv", "--rate", 10, "--tmin", -0.1, "--name", "cli-epochs"]
    server.cli("import", "epochs", "x.npy", *flags, cwd=tmp_path)
    shown = server.cli("show", "cli-epochs").stdout
    assert "5 samples at 10 Hz from -0.1 s" in shown
    assert "trials: 6, of which face (3), house (3)" in shown
    assert (
        json.loads(server.cli("show", "cli-epochs", "--json").stdout)["dimensions"][2]["rate"] == 10
    )
    server.cli("export", "cli-epochs", "--part", "trials", "--out", "t.csv", cwd=tmp_path)
    assert [row.split(",")[-1] for row in (tmp_path / "t.csv").read_text().split()][1:] == Y
    failed = server.cli(
        "export", "cli-epochs", "--part", "events", "--out", tmp_path / "e.csv", status=2
    )
    assert 'It has "trials", "channels" and "times"' in failed.stderr


def test_decodings_files_feed_a_cluster_test(server, tmp_path):
    rng = np.random.default_rng(4)
    labels = np.arange(30) % 2
    write_files(tmp_path, {"y.npy": npy(labels)})
    for who in range(6):
        epochs = rng.normal(size=(30, 2, 4))
        epochs[labels == 1, :, 2:] += 5
        write_files(tmp_path, {"x.npy": npy(epochs)})
        flags = ["--labels", "y.npy", "--cross-temporal", "--iterations", 2, "--average", 1]
        server.cli("decode", "x.npy", *flags, "--out", f"s{who}.npy", cwd=tmp_path)
        np.save(tmp_path / f"bare{who}.npy", np.load(tmp_path / f"s{who}.npy")[0])
    found = []
    for stem in ("s", "bare"):
        files = [f"{stem}{who}.npy" for who in range(6)]
        server.cli("cluster-test", *files, "--chance", 0.5, "--out", "p.npy", cwd=tmp_path)
        found.append(np.load(tmp_path / "p.npy").squeeze())
    np.testing.assert_array_equal(*found)
    assert found[0].shape == (4, 4) and (found[0][2:, 2:] < 0.05).all()


def test_uci_folder_gives_its_twenty_participants_and_agrees_with_its_table(server, shared_data):
    folder = shared_data / "eeg-uci-match"
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    epochs = import_array(server, "epochs", files)
    listed = [row.split(",") for row in files["trials.csv"].decode().split()[1:]]
    assert epochs.values.shape == (600, 64, 32)
    assert attributes(epochs)[0]["participant"] == [row[0] for row in listed]
    assert attributes(epochs)[0]["condition"] == [row[3] for row in listed]
