"""Simulated RDMs, and short ways to hand RDMs to the statistics service."""

import itertools

import numpy as np
from scipy.spatial.distance import pdist, squareform

from tests.support.messages import as_columns, output
from tests.support.server import columns

MEASURES = ["rho-a", "pearson", "spearman", "tau-a", "tau-b", "cosine"]
RSATOOLBOX_NAMES = {measure: measure for measure in [*MEASURES, "bures"]} | {
    "pearson": "corr",
    "whitened-cosine": "cosine_cov",
    "whitened-pearson": "corr_cov",
    "cka": "cosine_cov",
}
CHOICES = ("measure", "distance", "bootstrap", "tails", "correction", "pair_correction")


def simulate(rng, stimuli, participants, models):
    """People who share a geometry, and models that see less and less of it."""
    points = rng.normal(size=(stimuli, 6))

    def seen(noise):
        return pdist(points + noise * rng.normal(size=points.shape))

    people = np.array([seen(rng.uniform(0.4, 1.0)) for _ in range(participants)])
    return people, np.array([seen(noise) for noise in np.linspace(0.5, 2.5, models)])


def put_rdms(server, values, label="rdms", ids=(), names=(), leading="participant"):
    """An Input for [pair] or [leading, pair]."""
    values = np.asarray(values, float)
    dimensions = [leading, "pair"][-values.ndim :]
    labels = {"pair": list(ids), leading: list(names)}
    return server.put_array(values, dimensions, labels) | {"label": label}


def stimulus_list(ids, **attributes):
    given = as_columns(**attributes)
    return {"label": "list", "value": {"stimulus_set": {"ids": list(ids), "attributes": given}}}


def run(server, method, **fields):
    """Runs a job, with choices spelt as people type them: measure="rho-a"."""
    for name in set(CHOICES) & set(fields):
        fields[name] = f"{name.removeprefix('pair_')}_{fields[name]}".upper().replace("-", "_")
    return server.run(method, **fields)


def evaluate(server, people, models, **fields):
    """Evaluates unlabelled arrays. The models are called m0, m1 and so on."""
    names = [f"m{index}" for index in range(len(models))]
    given = put_rdms(server, models, "m0", names=names, leading="model")
    return run(server, "Evaluate", data=put_rdms(server, people), models=[given], **fields)


def table(result, name=""):
    """An output as {column: array}."""
    return {column: np.array(values) for column, values in columns(output(result, name)).items()}


def by_model(result):
    """The main table of evaluate(), with the models in the order given."""
    found = table(result)
    order = np.argsort([int(name[1:]) for name in found["model"]])
    return {column: values[order] for column, values in found.items()}


def redrawn(rdm, stimuli, between_copies=np.nan):
    """The RDM of these stimuli, in this order. They may repeat."""
    square = squareform(rdm, checks=False)
    np.fill_diagonal(square, between_copies)
    return squareform(square[np.ix_(stimuli, stimuli)], checks=False)


def every_resample(stimuli):
    return [
        list(drawn) for drawn in itertools.combinations_with_replacement(range(stimuli), stimuli)
    ]


def assert_resamples_are_among(scores, bootstrap_sd, tolerance=1e-9):
    """Two resamples' standard deviation tells their difference, which `scores` must hold."""
    scores = np.array(scores, float)
    differences = np.abs(scores[:, None] - scores).ravel()
    found = np.array([bootstrap_sd(resamples=2, seed=seed) for seed in range(12)]) * np.sqrt(2)
    assert np.sum(found > 1e-4) >= 6
    for difference in found[np.isfinite(found)]:
        assert np.nanmin(np.abs(differences - difference)) < tolerance
