"""The files that every example in examples/clients is run on."""

from types import SimpleNamespace

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from tests.support.server import ROOT

EXAMPLES = ROOT / "examples/clients"


def write_inputs(folder):
    """Simulated people's RDMs, and features in another order than that of their ids.

    `mean` is the model's mean rho-a, which without ties is Spearman's rho.
    """
    random = np.random.default_rng(0)
    ids = [f"{i:03}" for i in random.permutation(12)]
    values = random.normal(size=(12, 20)).round(6)
    model = pdist(values, "correlation")
    people = model + random.uniform(0, 1, (5, len(model)))
    rows = [["id", *(f"unit{i}" for i in range(20))]]
    rows += [[name, *row] for name, row in zip(ids, values, strict=True)]
    pairs = [["participant", "stimulus_a", "stimulus_b", "dissimilarity"]]
    for person, rdm in enumerate(people):
        for a, b, value in zip(*np.triu_indices(12, 1), rdm, strict=True):
            pairs.append([f"p{person}", ids[a], ids[b], value])
    for name, lines in {"features.csv": rows, "people.csv": pairs}.items():
        (folder / name).write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return SimpleNamespace(
        people=folder / "people.csv",
        features=folder / "features.csv",
        ids=ids,
        values=values,
        mean=np.mean([spearmanr(model, rdm).statistic for rdm in people]),
    )
