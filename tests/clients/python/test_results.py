"""What comes out of a job or the store, and what becomes of options and errors."""

import inspect
import json
import keyword
import pickle
from pathlib import Path

import likeness
import numpy as np
import pandas as pd
import pytest
from likeness import _saving
from scipy.spatial.distance import pdist, squareform

from tests.support.server import METHODS, POOL, message_class


@pytest.fixture
def fit(lk, draw_rdm):
    lk.import_("rdms", {who: draw_rdm() for who in ("p1", "p2", "p3")}, name="people")
    lk.import_("rdms", draw_rdm(), name="first")
    lk.import_("rdms", draw_rdm(), name="second")
    return lk.evaluate("people", ["first", "second"], permutations=100, heat_maps=True)


FIT = ("evaluate", "--data", "people", "--model", "first", "--model", "second")
FIT += ("--permutations", 100, "--heat-maps")


def test_every_job_is_a_method_with_every_field():
    job = POOL.FindExtensionByName("likeness.v1.job")
    options = message_class("google.protobuf.MethodOptions")
    count = 0
    for method in METHODS.values():
        command = (
            options.FromString(method.GetOptions().SerializeToString()).Extensions[job].command
        )
        if command and command != "run":
            name = command.replace("-", "_") + "_" * keyword.iskeyword(command)
            function = getattr(likeness.Client, name)
            assert function.__module__ == "likeness._commands", f"{name} is hidden by the client"
            parameters = inspect.signature(function).parameters
            fields = set(method.input_type.fields_by_name) - {"request_id"}
            assert {each.rstrip("_") for each in parameters} - {"self"} == fields
            assert all(each.default in (None, each.empty) for each in parameters.values())
            count += 1
    assert count > 40


def test_a_result_holds_what_the_command_line_prints(server, fit):
    printed = json.loads(server.cli(*FIT, "--json").stdout)
    assert printed["cached"]
    assert (fit.finding, fit.methods) == (printed["finding"], printed["methods"])
    assert list(fit) == [output["name"] for output in printed["outputs"]]
    for output in printed["outputs"]:
        if "rows" in output:
            rows = pd.DataFrame(output["rows"]).astype(object).fillna("")
            assert fit[output["name"]].table.astype(object).fillna("").to_dict() == rows.to_dict()
    ceiling = printed["outputs"][0]["noise_ceiling"]
    assert fit.noise_ceiling == (ceiling["lower"], ceiling["upper"])
    assert fit.provenance.request["resamples"] == 1000
    assert fit.provenance.method == "likeness.v1.StatisticsService.Evaluate"
    shown = " ".join(repr(fit).split())
    assert "second" in shown and fit.finding in shown and "participants" in shown


@pytest.mark.parametrize("out", ["fit.csv", "fit.v2.XLSX"])
def test_saving_writes_the_files_of_out(server, fit, out):
    Path("theirs").mkdir()
    server.cli(*FIT, "--out", f"theirs/{out}")
    ours = fit.save(f"ours/{out}")
    assert sorted(ours) == sorted(Path("ours").iterdir())
    assert {path.name: path.read_bytes() for path in ours} == {
        path.name: path.read_bytes() for path in Path("theirs").iterdir()
    }


def test_images_are_saved_in_a_folder(lk, images, ids):
    written = lk.scramble(images, seed=1).save("out")
    assert len(written) == len(ids) and {path.parent.name for path in written} == {"out"}


def test_a_failed_save_leaves_earlier_files(fit):
    Path("fit.csv").write_text("earlier")
    Path("fit.participants.csv").mkdir()
    with pytest.raises(likeness.BadInputError, match="is a folder"):
        fit.save("fit.csv")
    assert Path("fit.csv").read_text() == "earlier" and len(list(Path().iterdir())) == 2


@pytest.mark.parametrize("suffix", ["/../x", "//x", "/a/./b", "./../x", "x", "/a\\..\\x", "/C:x"])
def test_a_servers_file_name_cannot_leave_the_folder(suffix):
    with pytest.raises(likeness.LikenessError, match="would leave"):
        _saving._with_suffix(Path("out"), suffix)


@pytest.mark.parametrize("count", [2, 3, 129, 200])
def test_pairs_and_squares_carry_the_ids(lk, rng, count):
    features = pd.DataFrame(rng.random((count, 3)), [f"s{i}" for i in range(count)])
    rdm = lk.rdm(features)
    expected = pd.DataFrame(squareform(pdist(features, "cosine")), features.index, features.index)
    np.testing.assert_allclose(
        rdm.square().loc[features.index, features.index], expected, atol=1e-12
    )
    pairs = rdm.array.to_series()
    np.testing.assert_allclose(pairs, expected.stack()[pairs.index], atol=1e-12)


def test_notes_are_warnings_at_the_callers_line(lk, draw_rdm):
    with pytest.warns(likeness.Note, match="Only the upper triangle") as caught:
        result = lk.layout(np.triu(draw_rdm()), method="mds")
    assert caught[0].filename == __file__
    assert [str(each.message) for each in caught] == result.notes


def test_the_store(lk, rng):
    first, second = rng.random((2, 4, 3))
    lk.import_("features", first, name="own")
    lk.import_("features", second, name="own")
    assert lk.ls(versions=True).query("name == 'own'")["version"].tolist() == [1, 2]
    np.testing.assert_array_equal(lk.show("own@1").array, first)
    np.testing.assert_allclose(lk.rdm(lk.show("own@1")).array, pdist(first, "cosine"))
    assert lk.show("own").provenance.method.endswith("Import")
    with pytest.raises(likeness.NotFoundError):
        lk.rm("own", "absent")
    lk.show("own").save("own.npy")
    np.testing.assert_array_equal(np.load("own.npy"), second)
    lk.rm("own")
    assert "own" not in lk.ls()["name"].tolist()
    assert lk.models().set_index("name").loc["pixels", "takes_images"]


def test_options_take_numpys_numbers_and_lists(lk, rng):
    rdm = lk.rdm(rng.random((9, 6)), components=np.int64(2), fatigue=np.array([0.5, 1]))
    assert rdm.provenance.request["components"] == 2
    assert rdm.provenance.request["fatigue"] == [0.5, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distance": "cosin"}, "none of 'cosine'"),
        ({"components": 0}, "at least 1"),
        ({"components": 1.5}, "components"),
        ({"components": 2**40}, "range"),
        ({"by_position": "no"}, "by_position"),
        ({"where": {"a": 1}}, "list"),
    ],
)
def test_a_bad_option_is_named(lk, rng, options, message):
    with pytest.raises(likeness.BadInputError, match=message) as caught:
        lk.rdm(rng.random((4, 3)), **options)
    sent = pickle.loads(pickle.dumps(caught.value))
    assert ([sent.field], sent.code) == (list(options), "INVALID_ARGUMENT")


def test_the_wrong_kind_of_output_says_what_to_use(fit):
    with pytest.raises(likeness.BadInputError, match=r"Use \.table"):
        fit.square()
    with pytest.raises(likeness.NotFoundError, match="participants"):
        fit["people"]
