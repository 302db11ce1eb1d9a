"""npy, npz and MATLAB files. Expected values are the arrays that NumPy, SciPy and h5py wrote."""

import hashlib
import io
import json
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from scipy.spatial.distance import squareform
from scipy.stats import spearmanr

from tests.support.formats import (
    export,
    import_array,
    refusal,
    run_import,
    save_matlab73,
    saved,
    stimuli,
)
from tests.support.server import JobError, Server

PAIRS = np.random.default_rng(1).integers(1, 250, (4, 21)).astype(float)
SQUARES = np.array([squareform(each) for each in PAIRS])
IDS = ["s10", "s2", "s1", "Zoë", "a", "b", "日本"]
SORTED = [4, 5, 2, 1, 0, 3, 6]
SORTED_PAIRS = np.array([squareform(each[np.ix_(SORTED, SORTED)]) for each in SQUARES])

npy = partial(saved, np.save)
MATLAB = {
    "v6": partial(saved, scipy.io.savemat),
    "v7": partial(saved, scipy.io.savemat, do_compression=True),
    "v7.3": partial(saved, save_matlab73),
}


@pytest.fixture(params=MATLAB)
def mat(request):
    return lambda **variables: {"x.mat": MATLAB[request.param](variables)}


def cells(values):
    array = np.empty(len(values), object)
    for index, value in enumerate(values):
        array[index] = value
    return array


def structs(**fields):
    array = np.empty(len(next(iter(fields.values()))), [(name, object) for name in fields])
    for name, values in fields.items():
        array[name] = cells(values)
    return array


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "dtype",
    [
        "<f2",
        ">f2",
        "<f4",
        ">f4",
        "<f8",
        ">f8",
        "i1",
        "u1",
        "<i2",
        ">u2",
        ">i4",
        "<u4",
        "<i8",
        ">u8",
        "?",
    ],
)
def test_every_element_type_and_order_gives_numpys_values(server, dtype, order):
    low = 0 if "u" in dtype else -100
    values = np.random.default_rng(2).uniform(low, 100, (3, 19, 37)).astype(dtype, order=order)
    got = import_array(server, "features", {"x.npy": npy(values)})
    assert_array_equal(got.values, values)
    assert got.values.dtype == (np.float32 if dtype[1:] in ("f2", "f4") else np.float64)
    assert got.names == ["participant", "stimulus", "unit"]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_npy_version_is_read(server, version):
    file = saved(np.lib.format.write_array, SQUARES, version)
    assert_array_equal(import_array(server, "rdms", {"x.npy": file}).values, PAIRS)


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (npy(np.array([{}, 1], object)), "pickled"),
        (npy(np.ones((3, 3), complex)), '"<c16"'),
        (npy(np.zeros(3, "f4,i4")), "structured"),
        (npy(np.ones((0, 3))), "empty"),
        (npy(PAIRS)[:-8], "truncated"),
        (npy(PAIRS) * 2, "goes on after"),
        (npy(PAIRS)[:4], "cut short"),
        (npy(np.where(np.arange(12).reshape(3, 4) == 6, np.nan, 1)), "row 2, column 3"),
        (npy(np.array([[1, np.inf]], "f4")), "infinite"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_features_are_refused_by_file_and_cause(server, file, words):
    message = refusal(server, "features", {"x.npy": file})
    assert message.startswith("x.npy: ") and words in message


def test_arrays_larger_than_the_memory_budget_stream_in_and_out(tmp_path):
    values = np.random.default_rng(3).random((301, 30011), np.float32)
    ids = [f"s{i}" for i in range(301, 0, -1)]
    with Server(tmp_path, LIKENESS_MEMORY_BUDGET=16 << 20) as small:
        for layout, options, expected in [
            (values, {}, values),
            (np.asfortranarray(values), {}, values),
            (values, {"stimuli": stimuli(ids)}, values[::-1]),
        ]:
            result = run_import(small, "features", {"x.npy": npy(layout)}, **options)
            written = export(small, result.outputs[0], "npy")[""]
            assert_array_equal(np.load(io.BytesIO(written)), expected)
        values[299, 30000] = np.nan
        assert "row 300, column 30001" in refusal(small, "features", {"x.npy": npy(values)})
        bomb = saved(np.savez_compressed, np.zeros((3000, 1000)))
        with pytest.raises(JobError, match=r"x.npz: .*more memory.*as npy"):
            run_import(small, "features", {"x.npz": bomb})


def test_given_stimuli_find_their_axis(server):
    given = stimuli(IDS)
    got = import_array(server, "features", {"x.npy": npy(PAIRS[:, :7])}, stimuli=given)
    assert_array_equal(got.values, PAIRS[:, :7].T[SORTED])
    maps = PAIRS.reshape(7, 3, 2, 2)
    got = import_array(server, "features", {"x.npy": npy(maps)}, stimuli=given)
    assert_array_equal(got.values, maps.reshape(7, 12)[SORTED])
    message = refusal(server, "features", {"x.npy": npy(PAIRS)}, stimuli=given)
    assert 'has 4 stimuli, but "ids" has 7' in message


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (SQUARES[0], PAIRS[0]),
        (SQUARES, PAIRS),
        (SQUARES.transpose(1, 2, 0).copy(), PAIRS),
        (SQUARES.reshape(2, 2, 7, 7), PAIRS.reshape(2, 2, 21)),
        (SQUARES.reshape(2, 2, 7, 7).transpose(2, 3, 0, 1).copy(), PAIRS.reshape(2, 2, 21)),
        (SQUARES[:, :4, :4], [squareform(each[:4, :4]) for each in SQUARES]),
        (SQUARES[:, :4, :4].T, [squareform(each[:4, :4]) for each in SQUARES]),
        (PAIRS[0], PAIRS[0]),
        (PAIRS[:1].T, PAIRS[0]),
        (PAIRS, PAIRS),
        (PAIRS[:3], PAIRS[:3]),
        (PAIRS.T.copy(), PAIRS),
        (np.triu(SQUARES), PAIRS),
        (np.where(np.tri(7, k=-1), SQUARES, np.nan), PAIRS),
    ],
)
def test_rdms_are_found_in_any_axis_order(server, array, expected):
    got = import_array(server, "rdms", {"x.npy": npy(array)})
    assert_array_equal(got.values, expected, strict=True)


def test_shape_that_reads_two_ways_needs_the_layout(server):
    file = {"x.npy": npy(PAIRS[:3].T)}
    assert "--layout condensed-first (7 stimuli)" in refusal(server, "rdms", file)
    for options in [
        {"layout": "RDM_LAYOUT_CONDENSED_FIRST"},
        {"stimuli": stimuli(list("abcdefg"))},
    ]:
        assert_array_equal(import_array(server, "rdms", file, **options).values, PAIRS[:3])


def test_square_that_lost_a_row_is_not_taken_for_lists_of_pairs(server):
    assert "not square" in refusal(server, "rdms", {"x.npy": npy(SQUARES[0, :5, :6])})


def test_asymmetry_is_refused_by_cell_unless_halves_are_averaged(server):
    squares = SQUARES.copy()
    squares[2, 0, 3], squares[2, 3, 0] = 1.5, 2.5
    message = refusal(server, "rdms", {"x.npy": npy(squares)})
    assert "participant 3" in message
    assert "row 1, column 4 is 1.5, but row 4, column 1 is 2.5" in message
    got = import_array(server, "rdms", {"x.npy": npy(squares)}, average_halves=True)
    assert got.values[2, 2] == 2
    squares[2, 3, 0] = np.nan
    assert "column 1 is missing" in refusal(server, "rdms", {"x.npy": npy(squares)})


@pytest.mark.parametrize("unit", [1e-12, 1, 1e9])
def test_rounding_is_forgiven_and_faults_are_not_in_any_unit(server, unit):
    noisy = (SQUARES[0] + np.random.default_rng(4).normal(0, 1e-4, (7, 7))) * unit
    got = import_array(server, "rdms", {"x.npy": npy(noisy)})
    np.testing.assert_allclose(got.values / unit, PAIRS[0], atol=1e-3)
    noisy[0, 1] += unit
    assert "not symmetric" in refusal(server, "rdms", {"x.npy": npy(noisy)})


def test_similarities_are_converted_only_on_request(server):
    file = {"x.npy": npy(256 - SQUARES[0])}
    assert "diagonal is not zero" in refusal(server, "rdms", file)
    assert_array_equal(import_array(server, "rdms", file, highest_similarity=256).values, PAIRS[0])
    assert "above --highest-similarity" in refusal(server, "rdms", file, highest_similarity=1)
    kept = import_array(server, "rdms", file, ignore_diagonal=True)
    assert_array_equal(kept.values, 256 - PAIRS[0])


def test_labels_survive_in_a_sidecar_that_is_tied_to_the_bytes(server):
    people = ["p10", "p2", "p3", "p1"]
    source = server.put_array(PAIRS, ["participant", "pair"], {"participant": people, "pair": IDS})
    files = {f"x.npy{suffix}": data for suffix, data in export(server, source, "npy").items()}
    assert_array_equal(np.load(io.BytesIO(files["x.npy"])), SQUARES)
    assert json.loads(files["x.npy.json"])["sha256"] == hashlib.sha256(files["x.npy"]).hexdigest()
    got = import_array(server, "rdms", files)
    assert got.labels == [["p1", "p2", "p3", "p10"], [IDS[i] for i in SORTED]]
    assert_array_equal(got.values, SORTED_PAIRS[[3, 1, 2, 0]])
    assert "holds RDMs, not features" in refusal(server, "features", files)
    message = refusal(server, "rdms", files | {"x.npy": npy(SQUARES[::-1])})
    assert "stale" in message and "Delete" in message


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_brings_its_ids_and_participants(server, save):
    file = saved(save, rdms=SQUARES, images=[f"{id}.PNG" for id in IDS], subjects=[4, 3, 2, 1])
    got = import_array(server, "rdms", {"x.npz": file})
    assert got.labels == [["1", "2", "3", "4"], [IDS[i] for i in SORTED]]
    assert_array_equal(got.values, SORTED_PAIRS[::-1])
    file = saved(save, x=SQUARES[0, :, :3], ids=IDS)
    assert_array_equal(
        import_array(server, "features", {"x.npz": file}).values, SQUARES[0, SORTED, :3]
    )


def test_pickled_ids_in_an_npz_are_not_silently_dropped(server):
    file = {"x.npz": saved(np.savez, rdm=SQUARES[0], ids=np.array(IDS, object))}
    assert "astype(str)" in refusal(server, "rdms", file)
    assert '"ids"' in import_array(server, "rdms", file, variable="rdm").notes


def test_matlab_matrices_stacks_and_cells(server, mat):
    for value, expected in [
        (SQUARES[0].astype("u1"), PAIRS[0]),
        (SQUARES, PAIRS),
        (SQUARES.transpose(1, 2, 0).astype("f4"), PAIRS),
        (PAIRS[0], PAIRS[0]),
        (cells(SQUARES), PAIRS),
        (cells(PAIRS), PAIRS),
    ]:
        assert_array_equal(import_array(server, "rdms", mat(d=value)).values, expected, strict=True)
    features = import_array(
        server, "features", mat(x=SQUARES[0, :, :3].astype("f4"), id=cells(IDS))
    )
    assert_array_equal(features.values, SQUARES[0, SORTED, :3].astype("f4"), strict=True)


def test_struct_arrays_of_mixed_types_are_named_participants(server, mat):
    rdms = [each.astype(dtype) for each, dtype in zip(SQUARES, "Bfdh", strict=True)]
    people = structs(RDM=rdms, name=["p10", "Zoë", "p2", "日本"], color=np.ones((4, 3)))
    got = import_array(server, "rdms", mat(people=people, labels=cells(IDS)))
    assert got.labels == [["p2", "p10", "Zoë", "日本"], [IDS[i] for i in SORTED]]
    assert_array_equal(got.values, SORTED_PAIRS[[2, 0, 1, 3]])


def test_struct_array_keeps_sessions_apart_from_participants(server, mat):
    names = [f"IT | {who} | Session: {n}" for who in ("KO", "BE") for n in (1, 2)]
    got = import_array(server, "rdms", mat(s=structs(RDM=SQUARES, name=names).reshape(1, 2, 2)))
    assert got.names == ["participant", "session", "pair"]
    assert got.labels[:2] == [["BE", "KO"], ["Session: 1", "Session: 2"]]
    assert_array_equal(got.values, PAIRS.reshape(2, 2, 21)[::-1])


def test_one_of_several_variables_is_chosen_by_name(server, mat):
    file = mat(s2=SQUARES[0], s10=SQUARES[1], tr=np.ones(1))
    message = refusal(server, "rdms", file)
    assert '"s2" (7 x 7)' in message and '"s10" (7 x 7)' in message and "--variable" in message
    assert_array_equal(import_array(server, "rdms", file, variable="s10").values, PAIRS[1])
    assert_array_equal(import_array(server, "rdms", file, variable="s*").values, PAIRS[:2])
    assert 'Did you mean "s2"' in refusal(server, "rdms", file, variable="S2")


def test_one_cell_does_not_pass_for_cells_that_differ(server, mat):
    assert "differ in size" in refusal(server, "rdms", mat(c=cells([SQUARES[0], np.ones(2)])))


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_hdf5_is_not_followed_into_other_files(server, tmp_path, kind):
    other, raw = tmp_path / "other.h5", tmp_path / "raw"
    raw.write_bytes(SQUARES[0].tobytes())
    with h5py.File(other, "w") as file:
        file["d"] = SQUARES[0]

    def amend(root):
        if kind == "link":
            root["d"] = h5py.ExternalLink(other, "d")
        elif kind == "storage":
            root.create_dataset("d", (7, 7), "f8", external=[(str(raw), 0, 392)])
        else:
            layout = h5py.VirtualLayout((7, 7), "f8")
            layout[:] = h5py.VirtualSource(other, "d", (7, 7))
            root.create_virtual_dataset("d", layout)

    assert "never followed" in refusal(server, "rdms", {"x.mat": saved(save_matlab73, {}, amend)})


def test_reader_that_crashes_is_an_error_naming_the_file(server):
    def contain_itself(root):
        cell = root.create_dataset("c", (1, 1), h5py.ref_dtype)
        cell.attrs["MATLAB_class"] = np.bytes_("cell")
        cell[0, 0] = cell.ref

    with pytest.raises(JobError, match="^x.mat: "):
        run_import(server, "rdms", {"x.mat": saved(save_matlab73, {}, contain_itself)})
    assert server.process.poll() is None


PEOPLE = {"s": structs(RDM=SQUARES, name=list("abcd"))}
WHOLE = {
    "x.npy": npy(SQUARES),
    "x.npz": saved(np.savez_compressed, SQUARES),
    **{f"{version}.mat": save(PEOPLE) for version, save in MATLAB.items()},
}


@pytest.mark.parametrize("name", WHOLE)
def test_truncation_anywhere_is_refused(server, name):
    whole = WHOLE[name]
    for size in [*np.random.default_rng(5).integers(0, len(whole), 12), len(whole) - 1]:
        assert refusal(server, "rdms", {name: whole[:size]}).startswith(name)


def test_rows_of_text_that_a_matlab_file_only_claims_are_not_made(server):
    cell = np.array(["abcde"], object)
    file = saved(scipy.io.savemat, {"ids": cell})
    shape, claimed = np.int32([1, 5]).tobytes(), np.int32([2**31 - 1, 5]).tobytes()
    assert "not all there" in refusal(server, "table", {"x.mat": file.replace(shape, claimed)})


@pytest.mark.parametrize("name", WHOLE)
def test_corruption_is_refused_or_harmless_where_there_is_a_checksum(server, name):
    rng = np.random.default_rng(6)
    for _ in range(15):
        damaged = bytearray(WHOLE[name])
        damaged[rng.integers(len(damaged))] ^= rng.integers(1, 256)
        try:
            got = import_array(server, "rdms", {name: bytes(damaged)})
        except JobError as error:
            assert str(error).startswith(name) and error.code.name != "INTERNAL"
        else:
            if name in ("x.npz", "v7.mat"):
                assert_array_equal(got.values, PAIRS)


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("x.ods", b"PK\3\4", "as xlsx"),
        ("x.xls", b"\xd0\xcf\x11\xe0", "as xlsx"),
        ("x.pt", b"PK\3\4", "numpy.save"),
        ("x.npy.gz", b"\x1f\x8b", "Unpack"),
    ],
)
def test_formats_that_are_not_read_say_how_to_convert(server, name, start, words):
    assert words in refusal(server, "rdms", {name: start + bytes(200)})


def test_real_files_give_their_published_figures(server, shared_data):
    """The figures are those of each folder's SOURCE.md."""

    def read(path, **options):
        files = {Path(path).name: (shared_data / path).read_bytes()}
        return import_array(server, "rdms", files, **options)

    brains, models = read("mur92/92_brainRDMs.mat"), read("mur92/92_modelRDMs.mat")
    human_it = brains.values.mean((0, 1))
    monkey_it = models.values[models.labels[0].index("monkeyIT")]
    assert np.corrcoef(human_it, monkey_it)[0, 1] == pytest.approx(0.491, abs=5e-4)
    judged = read("mur92/92_behavRDMs.mat").values
    assert spearmanr(judged.mean(0), human_it)[0] == pytest.approx(0.392, abs=5e-4)
    fmri = read("rdm-formats/target_fmri.mat", variable="IT_RDMs").values
    ceiling = np.mean([spearmanr(each, fmri.mean(0))[0] ** 2 for each in fmri])
    assert ceiling == pytest.approx(0.307513, abs=1e-6)
    model = read("rdm-formats/submit_fmri.mat", variable="IT_RDMs").values
    score = np.mean([spearmanr(each, model)[0] ** 2 for each in fmri])
    assert score == pytest.approx(0.013359, abs=1e-6)
    colours = [read(f"rdm-formats/color-{task}.txt").values for task in ("l9", "tm")]
    assert spearmanr(*colours)[0] == pytest.approx(0.90595, abs=1e-5)
    with h5py.File(shared_data / "rdm-formats/meadows118_rsatoolbox.hdf5") as converted:
        arranged = read("meadows/Meadows_myExp_v_v1_arrangement_1D.mat")
        assert_array_equal(arranged.values, converted["dissimilarities"])
