"""Exported MATLAB files, as SciPy, h5py and pymatreader read them, and as they import again."""

import io

import h5py
import numpy as np
import pytest
from google.protobuf import json_format
from PIL import Image
from scipy.io import loadmat, savemat
from scipy.spatial.distance import squareform

from tests.support.formats import export, import_array, labelled, refusal, run_import, saved
from tests.support.report import read_csv
from tests.support.server import Server, columns, message_class

IDS = ["007", "café", "face 2", "顔"]
VERSIONS = pytest.mark.parametrize("version", ["mat", "mat73"])
TABLE = [
    {"name": "rt (ms)", "numbers": [0.1, np.nan, -np.inf], "description": "From onset."},
    {"name": "rt__ms_", "numbers": [1, 2, 3]},
    {"name": "end", "texts": ["=1+1", "", "naïve"]},
    {"name": "blank", "texts": ["", "", ""]},
    {"name": "名" * 70, "texts": ["007", "7", "007"]},
]


def rdms(*sizes):
    """An Input of RDMs whose leading dimensions have these sizes, and its values."""
    values = np.random.default_rng(0).random((*sizes, 6))
    leading = {
        name: ([f"{name[0]}{i}" for i in range(size)],)
        for name, size in zip(["participant", "session"], sizes, strict=False)
    }
    kinds = {"name": "kind", "texts": ["a", "b", "a", ""]}
    return labelled(values, **leading, pair=(IDS, kinds)), values


def table(of):
    return {"value": {"table": {"columns": of}}}


def written(server, data, version="mat"):
    return export(server, data, version)[""]


def load(file, **options):
    return {name: it for name, it in loadmat(io.BytesIO(file), **options).items() if name[0] != "_"}


def texts(cells):
    assert cells.shape[1] == 1
    return ["".join(cell) for cell in cells[:, 0]]


def dimensions(array):
    return [json_format.MessageToDict(each) for each in array.dimensions]


def test_rdms_are_pages_with_their_labels(server):
    data, values = rdms(3, 2)
    file = written(server, data)
    found = load(file)
    assert found["rdms"].shape == (4, 4, 3, 2)
    for index in np.ndindex(3, 2):
        assert np.array_equal(found["rdms"][:, :, *index], squareform(values[index]))
    assert found["dimensions"] == "stimulus, stimulus, participant, session"
    assert texts(found["stimulus"]) == IDS and texts(found["session"]) == ["s0", "s1"]
    assert texts(found["stimulus_attributes"]["kind"][0, 0]) == ["a", "b", "a", ""]
    assert written(server, data) == file


def test_many_small_rdms_keep_their_order_and_missing_pairs(server):
    data, values = rdms(100, 90)
    values[7, 3, 2] = data["value"]["array"]["values"][(7 * 90 + 3) * 6 + 2] = np.nan
    pages = load(written(server, data))["rdms"]
    np.testing.assert_array_equal(pages[np.triu_indices(4, 1)], values.transpose(2, 0, 1))
    np.testing.assert_array_equal(pages, pages.swapaxes(0, 1))


@pytest.mark.parametrize("shape", [(5,), (1, 7), (3, 1, 2), (2, 70, 9001)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_keep_their_axes_and_type(server, shape, dtype):
    values = np.random.default_rng(1).normal(size=shape).astype(dtype)
    data = server.put_array(values, ["layer", "stimulus", "unit"][-len(shape) :])
    expected = values[:, None] if len(shape) == 1 else values
    found = load(written(server, data))["data"]
    assert found.dtype == dtype and np.array_equal(found, expected)
    with h5py.File(io.BytesIO(written(server, data, "mat73"))) as file:
        assert np.array_equal(file["data"][()].T, expected)


def test_a_table_is_a_struct_of_columns_with_valid_names(server):
    found = load(written(server, table(TABLE)))["data"][0, 0]
    assert found.dtype.names == ("rt__ms__2", "rt__ms_", "xend", "blank", "x" + "_" * 62)
    np.testing.assert_array_equal(found["rt__ms__2"], [[0.1], [np.nan], [-np.inf]])
    assert texts(found["xend"]) == ["=1+1", "", "naïve"]


@VERSIONS
@pytest.mark.parametrize("sizes", [(), (1,), (4,), (1, 3), (3, 2)])
def test_rdms_import_unchanged(server, version, sizes):
    data, values = rdms(*sizes)
    back = import_array(server, "rdms", {"similarity.mat": written(server, data, version)})
    assert np.array_equal(back.values, values) and not back.notes
    assert dimensions(back.output.data.array) == dimensions(
        message_class("Input")(**data).value.array
    )


@VERSIONS
def test_features_import_with_their_origin_and_any_character(server, version):
    values = np.random.default_rng(2).normal(size=(2, 3, 3)).astype(np.float32)
    labels = {"stimulus": ["a", "b 🙂", "c'\n"], "data": ["x", "y"]}
    data = server.put_array(values, ["data", "stimulus", "unit"], labels)
    data["value"]["array"]["dimensions"][2]["origin"] = {"model": "vgg16", "fingerprint": "f" * 64}
    back = import_array(server, "features", {"x.mat": written(server, data, version)})
    assert back.values.dtype == np.float32 and np.array_equal(back.values, values)
    assert dimensions(back.output.data.array) == dimensions(
        message_class("Input")(**data).value.array
    )


@VERSIONS
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_tables_import_unchanged(server, version, rows):
    cut = [{k: v[:rows] if isinstance(v, list) else v for k, v in it.items()} for it in TABLE]
    back = run_import(server, "table", {"x.mat": written(server, table(cut), version)}).outputs[0]
    expected = message_class("Table")(columns=cut)
    assert back.data.table.SerializeToString() == expected.SerializeToString()


def test_eeg_has_times_and_events_and_imports_unchanged(server):
    samples = np.random.default_rng(3).normal(size=(2, 50))
    events = [{"name": "sample", "numbers": [4, 30]}, {"name": "name", "texts": ["on", "off"]}]
    files = {"p1.npy": saved(np.save, samples)}
    recording = import_array(server, "recording", files, rate=250, unit="V", events=table(events))
    file = written(server, recording.output)
    found = load(file, simplify_cells=True)
    np.testing.assert_allclose(found["time"], np.arange(50) / 250)
    assert np.array_equal(found["data"], samples) and list(found["events"]["sample"]) == [4, 30]
    back = import_array(server, "recording", {"other.mat": file})
    assert np.array_equal(back.values, samples)
    assert dimensions(back.output.data.array) == dimensions(recording.output.data.array)


def test_new_times_are_not_replaced_by_the_old(server):
    files = {"maps.npy": saved(np.save, np.ones((3, 5)))}
    found = load(written(server, import_array(server, "maps", files, rate=100, tmin=0).output))
    found["time"] -= 0.2
    back = import_array(server, "maps", {"x.mat": saved(savemat, found)})
    assert back.output.data.array.dimensions[1].timing.start == pytest.approx(-0.2)


def test_rdms_that_were_reordered_or_cut_in_matlab_keep_their_ids(server):
    data, values = rdms(5)
    found = load(written(server, data))
    order = [2, 0, 3, 1]
    found["rdms"], found["stimulus"] = found["rdms"][order][:, order], found["stimulus"][order]
    del found["stimulus_attributes"]
    back = import_array(server, "rdms", {"x.mat": saved(savemat, found | {"mine": 1})})
    assert np.array_equal(back.values, values) and '"mine"' in back.notes

    found["rdms"] = found["rdms"][:, :, 3:]
    found["participant"] = found["participant"][3:]
    back = import_array(server, "rdms", {"x.mat": saved(savemat, found)})
    assert np.array_equal(back.values, values[3:]) and back.labels == [["p3", "p4"], IDS]
    assert "sizes have changed" in back.notes


def test_columns_that_were_changed_in_matlab_count(server):
    found = load(written(server, table(TABLE)))
    found["data"] = {"rt__ms__2": np.array([5.0, 6]), "correct": np.array([True, False])}
    back = run_import(server, "table", {"x.mat": saved(savemat, found)}).outputs[0]
    assert columns(back) == {"rt (ms)": [5, 6], "blank": ["", ""], "correct": [1, 0]}

    found["data"]["correct"] = np.ones(3)
    assert "has 2 rows" in refusal(server, "table", {"x.mat": saved(savemat, found)})
    found["data"]["correct"] = np.ones((2, 2))
    assert "is no vector" in refusal(server, "table", {"x.mat": saved(savemat, found)})


@pytest.mark.parametrize(
    "change, content, cause",
    [
        ({}, "features", "It holds RDMs"),
        ({"stimulus": np.array(["a", "b"], object)}, "rdms", "2 labels, where 4"),
        ({"likeness_export": "{"}, "rdms", "has been changed"),
        ({"likeness_export": 1.0}, "rdms", "has been changed"),
        ({"likeness_export": '{"array": {"dimensions": [{}]}}'}, "rdms", "has been changed"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(server, change, content, cause):
    file = saved(savemat, load(written(server, rdms(2)[0])) | change)
    assert cause in refusal(server, content, {"x.mat": file})


def test_every_output_of_a_command_is_a_matlab_file(server, tmp_path):
    (tmp_path / "people.mat").write_bytes(written(server, rdms(5)[0]))
    (tmp_path / "model.mat").write_bytes(written(server, rdms()[0]))
    for out in ("fit.mat", "fit.csv"):
        words = ["--data", "people.mat", "--model", "model.mat", "--out", out]
        server.cli("evaluate", *words, cwd=tmp_path)
    mean = float(read_csv(tmp_path / "fit.csv")[0]["mean"])
    assert loadmat(tmp_path / "fit.mat", simplify_cells=True)["data"]["mean"] == mean
    assert (tmp_path / "fit.participants.mat").exists()


def test_a_set_of_images_is_written_as_its_table(server, tmp_path):
    for path in ("faces/b.png", "places/a.png"):
        (tmp_path / "images" / path).parent.mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(tmp_path / "images" / path)
    server.cli("import", "stimuli", "images", "--out", "set.mat", cwd=tmp_path)
    found = loadmat(tmp_path / "set.mat", simplify_cells=True)["data"]
    assert list(found["id"]) == ["faces/b", "places/a"]


def test_a_file_beyond_the_memory_budget_streams_or_is_refused(tmp_path):
    with Server(tmp_path / "home", LIKENESS_MEMORY_BUDGET="16MB") as small:
        many_cells = table([{"name": "a", "texts": ["x"] * 200_000}])
        large = small.put_array(np.zeros((1000, 1000)), ["stimulus", "unit"])
        for data, version in (many_cells, "mat"), (large, "mat73"):
            with pytest.raises(Exception, match="RESOURCE_EXHAUSTED(.|\n)*npy"):
                written(small, data, version)
        values = np.random.default_rng(4).random((1501, 3001), np.float32)
        streamed = written(small, small.put_array(values, ["stimulus", "unit"]))
        assert np.array_equal(load(streamed)["data"], values)
