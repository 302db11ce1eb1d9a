import os
import warnings

import likeness
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from tests.support.embedding import draw_photo
from tests.support.server import BIN


@pytest.fixture(autouse=True)
def _own_surroundings(tmp_path, monkeypatch):
    """An empty folder, and none of the settings of whoever runs the tests."""
    for name in [name for name in os.environ if name.startswith("LIKENESS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LIKENESS_HOME", str(tmp_path / "store"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    warnings.simplefilter("ignore", likeness.Note)


@pytest.fixture
def lk(server):
    with likeness.Client(f"unix:{server.socket}") as client:
        yield client


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def ids():
    """In natural order, which is not the alphabet's."""
    return [f"face{number}" for number in range(1, 13)]


@pytest.fixture
def draw_rdm(rng, ids):
    return lambda: pd.DataFrame(squareform(pdist(rng.random((len(ids), 5)))), ids, ids)


@pytest.fixture
def images(tmp_path, rng, ids):
    (tmp_path / "images").mkdir()
    for stimulus in ids:
        draw_photo(rng, 16, 16).save(tmp_path / f"images/{stimulus}.png")
    return tmp_path / "images"
