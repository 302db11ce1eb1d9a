"""Neural RDMs against models at each point, as SciPy, NumPy and rsatoolbox give them."""

import h5py
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from examples.simulation.eeg import CONDITIONS
from tests.support.messages import output
from tests.support.neural import put_neural, reordered, rho_a, spearman
from tests.support.operations import call, labels_of, put
from tests.support.rdms import RSATOOLBOX_NAMES, table
from tests.support.server import JobError

REFERENCES = {
    "rho-a": rho_a,
    "pearson": lambda x, y: np.corrcoef(x, y)[0, 1],
    "spearman": lambda x, y: np.corrcoef(stats.rankdata([x, y], axis=1))[0, 1],
    "tau-b": lambda x, y: stats.kendalltau(x, y).statistic,
    "cosine": lambda x, y: x @ y / np.sqrt((x @ x) * (y @ y)),
}


def tied(seed, *shape):
    return np.random.default_rng(seed).integers(8, 17, (*shape, 36)) / 16


def put_models(server, models, label="m", conditions=CONDITIONS, leading="model", names=None):
    names = names or [f"m{index}" for index in range(len(models))]
    return put(server, models, label, **{leading: names}, pair=conditions)


def correlate(server, rdms, models, **fields):
    given = models if isinstance(models, list) else [put_models(server, models)]
    return call(server, "Correlate", data=put_neural(server, rdms), models=given, **fields)


def each_score(score, rdms, models):
    """[participant, model, time], on the pairs that both have."""

    def shared(x, y):
        both = ~np.isnan(x + y)
        return score(x[both], y[both])

    return [[[shared(rdm, model) for rdm in own] for model in models] for own in rdms]


@pytest.mark.parametrize("measure", REFERENCES)
def test_scores_match_with_ties_missing_pairs_and_another_order(server, measure):
    rdms, models = tied(0, 2, 5), tied(1, 3)
    rdms[1, 2, [3, 20]] = models[2, 7] = np.nan
    order = np.random.default_rng(2).permutation(9)
    given = put_models(server, reordered(models, order), conditions=np.array(CONDITIONS)[order])
    found, result = correlate(server, rdms, [given], measure=measure)
    np.testing.assert_allclose(found, each_score(REFERENCES[measure], rdms, models), atol=1e-13)
    assert any("at least 33 of 36" in note for note in result.notes)
    np.testing.assert_allclose(table(result, "mean")["mean"], found.mean(0).ravel(), atol=1e-13)


@pytest.mark.parametrize("measure", ["rho-a", "tau-a", "whitened-cosine", "bures"])
def test_scores_match_rsatoolbox(server, peer, measure):
    places = np.random.default_rng(3).integers(0, 3, (5, 9, 12))
    rdms, models = np.split(np.array([pdist(each, "sqeuclidean") for each in places]), [3])

    def compute():
        from rsatoolbox.rdm import RDMs, compare

        return compare(RDMs(models), RDMs(rdms), RSATOOLBOX_NAMES[measure])

    found, _ = correlate(server, rdms[None], models, measure=measure)
    np.testing.assert_allclose(found[0], peer(compute), atol=1e-6)


def test_layers_stay_a_dimension_of_cross_temporal_maps(server):
    rdms, networks = tied(4, 2, 17, 19), tied(5, 2, 3)
    given = [put_models(server, networks[i], name, leading="layer") for i, name in enumerate("ab")]
    data = put_neural(server, rdms, participants=["s10", "s9"])
    found, result = call(server, "Correlate", data=data, models=given, measure="spearman")
    expected = np.moveaxis(spearman(networks.reshape(6, 36), rdms[::-1]), -1, 1)
    np.testing.assert_allclose(found, expected.reshape(2, 2, 3, 17, 19), atol=1e-13)
    assert labels_of(result) == {
        "participant": ["s9", "s10"],
        "model": ["a", "b"],
        "layer": ["m0", "m1", "m2"],
        "train": [],
        "test": [],
    }
    assert output(result, "mean").figure.HasField("maps")

    given[1] = put_models(server, networks[1, ::-1], "b", leading="layer", names=["m2", "m1", "m0"])
    found, result = call(server, "Correlate", data=data, models=given, measure="spearman")
    np.testing.assert_allclose(found, expected[:, [0, 1, 2, 5, 4, 3]], atol=1e-13)
    assert labels_of(result)["model"] == ["a/m0", "a/m1", "a/m2", "b/m2", "b/m1", "b/m0"]


@pytest.mark.parametrize("measure", ["pearson", "spearman"])
@pytest.mark.parametrize("partial", [False, True])
def test_partial_correlations_are_those_of_residuals(server, measure, partial):
    rdms, models, covariate = tied(6, 2, 4), tied(7, 3), tied(8, 1)
    rdms[0, 1, 5] = np.nan
    held = [put_models(server, covariate, names=["age"])]
    found, _ = correlate(server, rdms, models, measure=measure, partial=partial, covariates=held)
    for person, model, time in np.ndindex(found.shape):
        others = np.delete(models, model, 0)[: 2 * partial]
        rows = np.vstack([rdms[person, time], models[model], covariate, others])
        rows = rows[:, ~np.isnan(rows[0])]
        inverse = np.linalg.inv(
            np.corrcoef(rows if measure == "pearson" else stats.rankdata(rows, axis=1))
        )
        expected = -inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1])
        assert found[person, model, time] == pytest.approx(expected, abs=1e-12)


def test_a_constant_rdm_is_undefined_and_the_cluster_test_says_so(server):
    model = tied(9, 1)
    rdms = model + 0.1 * tied(10, 8, 6)
    rdms[2, 1] = rdms[:, 4] = 1
    found, result = correlate(server, rdms, model)
    assert np.isnan(found).sum() == 9
    assert np.isnan(found[2, 0, 1])
    assert "Of 48 scores, 9 are undefined" in result.notes[0]
    assert 'participant "1" at -0.02 s is constant' in result.notes[0]
    np.testing.assert_array_equal(table(result, "mean")["n"], [8, 7, 8, 8, 0, 8])

    maps = [{"digest": result.outputs[0].digest}]
    p, tested = call(server, "ClusterTest", maps=maps, chance=0)
    assert p[0, 4] == 1
    assert np.all(p[0, :4] < 0.05)
    assert any("Missing (NaN): 9 values" in note for note in tested.notes)
    with pytest.raises(JobError, match="No score is defined. .* is constant"):
        correlate(server, np.ones((2, 3, 36)), model)


def test_conditions_that_differ_are_listed(server):
    rdms, models = tied(11, 1, 2), tied(12, 1)
    given = [put_models(server, models, conditions=[*CONDITIONS[:8], "noise"])]
    with pytest.raises(JobError, match='Only "eeg" has "scrambled_delayed". Only "m" has "noise"'):
        correlate(server, rdms, given)
    found, _ = correlate(server, rdms, given, common_stimuli=True)
    shared = [reordered(each, range(8)) for each in (rdms, models)]
    np.testing.assert_allclose(found, each_score(rho_a, *shared), atol=1e-13)


def test_bad_inputs_are_refused(server):
    rdms, models = tied(13, 2, 3), tied(14, 2)
    with pytest.raises(JobError, match="nothing to hold constant"):
        correlate(server, rdms, models[:1], partial=True)
    with pytest.raises(JobError, match="are collinear"):
        correlate(server, rdms, models[[0, 0]], partial=True)
    without_times = put_models(server, models, leading="participant")
    with pytest.raises(JobError, match=r"neural RDMs are \[participant, time, pair\]"):
        server.run("Correlate", data=without_times, models=[without_times])
    rdms[1, 2, 0] = np.inf
    with pytest.raises(JobError, match='participant "2" at -0.06 s has an infinite value'):
        correlate(server, rdms, models)


def test_published_model_rdms_through_files(server, shared_data, tmp_path):
    folder = shared_data / "lu-ku/eeg_model_rdms"
    files = sorted(folder.glob("*.h5"))
    models = []
    for path in files:
        with h5py.File(path) as file:
            models.append(squareform(file["rdm"][:]))
    rdms = tied(15, 3, 4)
    order = tmp_path / "conditions.txt"
    order.write_text("\n".join(CONDITIONS))
    np.save(tmp_path / "eeg.npy", [[squareform(rdm) for rdm in own] for own in rdms])
    common = "correlate", tmp_path / "eeg.npy", "--stimuli", order, "--out", tmp_path / "r.npy"
    expected = np.array(each_score(rho_a, rdms, models))
    for given in (files, [folder]):
        done = server.cli(*common, *(f"--model={each}" for each in given))
        np.testing.assert_allclose(np.load(tmp_path / "r.npy"), expected, atol=1e-13)
        assert "taken to be participants and then times" in done.stderr
