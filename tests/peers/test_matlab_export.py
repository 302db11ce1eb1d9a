"""Exported MATLAB files as pymatreader, which MNE relies on, reads them."""

import numpy as np
import pytest
from pymatreader import read_mat
from scipy.spatial.distance import squareform

from tests.support.formats import export, labelled


@pytest.mark.parametrize("version", ["mat", "mat73"])
def test_rdms_have_their_pages_labels_and_attributes(server, version, tmp_path):
    values, ids = np.random.default_rng(0).random((2, 6)), ["007", "café", "face 2", "顔"]
    ages = {"name": "age", "numbers": [20, 31, 42, 53]}
    data = labelled(values, participant=(["p1", "p2"],), pair=(ids, ages))
    (tmp_path / "x.mat").write_bytes(export(server, data, version)[""])
    found = read_mat(tmp_path / "x.mat")
    assert np.array_equal(found["rdms"], np.dstack([squareform(each) for each in values]))
    assert found["stimulus"] == ids and found["participant"] == ["p1", "p2"]
    assert list(found["stimulus_attributes"]["age"]) == ages["numbers"]
