"""The statistics service against rsatoolbox and statsmodels, on simulated participants."""

import numpy as np
import pytest
import rsatoolbox
from rsatoolbox import inference
from scipy import stats
from statsmodels.stats.multitest import multipletests

from tests.support.rdms import MEASURES, RSATOOLBOX_NAMES, by_model, evaluate, run, simulate, table

STIMULI, PEOPLE, MODELS, RESAMPLES = 24, 6, 3, 400


@pytest.fixture(scope="module")
def study():
    people, models = simulate(np.random.default_rng(0), STIMULI, PEOPLE, MODELS)
    people[0], models[1] = people[0].round(), models[1].round()  # Ties.
    return people, models


def for_rsatoolbox(people, models):
    return [rsatoolbox.model.ModelFixed("m", rdm) for rdm in models], rsatoolbox.rdm.RDMs(people)


@pytest.mark.filterwarnings("ignore:Noise ceiling for tau")
@pytest.mark.parametrize("measure", MEASURES)
def test_scores_and_ceilings_equal_rsatoolbox(server, study, measure):
    peer = inference.eval_fixed(*for_rsatoolbox(*study), method=RSATOOLBOX_NAMES[measure])
    found = by_model(evaluate(server, *study, measure=measure, bootstrap="none", permutations=0))
    np.testing.assert_allclose(found["mean"], peer.get_means(), atol=1e-12)
    np.testing.assert_allclose(found["sem"], peer.get_sem(), atol=1e-12)
    np.testing.assert_allclose(found["t_p"], peer.test_zero(), atol=1e-12)
    ceiling = [found["ceiling_lower"][0], found["ceiling_upper"][0]]
    np.testing.assert_allclose(ceiling, peer.noise_ceiling, atol=1e-12)
    two_tailed = 2 * np.minimum(found["gap_t_p"], 1 - found["gap_t_p"])
    np.testing.assert_allclose(two_tailed, peer.test_noise(), atol=1e-12)


@pytest.mark.parametrize("measure", ["rho-a", "pearson"])
@pytest.mark.parametrize(
    ("bootstrap", "routine"),
    [
        ("participants", inference.eval_bootstrap_rdm),
        ("stimuli", inference.eval_bootstrap_pattern),
        ("both", inference.eval_dual_bootstrap),
    ],
)
def test_resampled_figures_are_within_four_standard_errors(
    server, study, measure, bootstrap, routine
):
    def figures(seed, resamples):
        options = {"measure": measure, "bootstrap": bootstrap, "permutations": 0}
        result = evaluate(server, *study, **options, seed=seed, resamples=resamples)
        found, pairs = by_model(result), table(result, "comparisons")
        order = np.argsort(
            ["".join(sorted(pair)) for pair in zip(pairs["a"], pairs["b"], strict=True)]
        )
        gap_se = (found["gap_ci_upper"] - found["ceiling_gap"]) / stats.t.ppf(0.975, peer.dof)
        return np.concatenate([found["bootstrap_se"], pairs["bootstrap_se"][order], gap_se])

    np.random.seed(1)
    peer = routine(*for_rsatoolbox(*study), method=RSATOOLBOX_NAMES[measure], N=RESAMPLES)
    # Where participants are resampled, rsatoolbox's ceiling counts each distinct one once, and
    # ours counts every copy.
    gaps = peer.noise_ceil_var[:, 0] if bootstrap == "stimuli" else []
    expected = np.sqrt(np.concatenate([peer.model_var, peer.diff_var, gaps]))
    # The standard error of a figure from RESAMPLES resamples is its spread over seeds.
    runs = np.array([figures(seed, RESAMPLES) for seed in range(30)])[:, : len(expected)]
    # rsatoolbox's cap on the two-factor variance takes off up to Bessel's correction.
    uncapped = expected * np.sqrt(1 + (bootstrap == "both") / peer.dof)
    nearest = np.clip(runs.mean(0), expected, uncapped)
    assert (np.abs(runs.mean(0) - nearest) < 4 * runs.std(0, ddof=1)).all()
    assert (runs.std(0) < 0.1 * expected).all()


@pytest.mark.parametrize(
    ("correction", "method"), [("bonferroni", "bonferroni"), ("holm", "holm"), ("fdr", "fdr_bh")]
)
def test_corrections_equal_statsmodels(server, correction, method):
    people, models = simulate(np.random.default_rng(2), 10, 8, 12)
    result = evaluate(
        server, people, models, correction=correction, resamples=100, permutations=999
    )
    for name, tests in [("", ["p", "t_p", "gap_p", "gap_t_p"]), ("comparisons", ["p", "t_p"])]:
        found = table(result, name)
        for test in tests:
            expected = multipletests(found[test], method=method)[1]
            np.testing.assert_allclose(found[f"{test}_corrected"], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("distance", "method", "divisor"),
    [("correlation",) * 2 + (1,), ("sqeuclidean", "euclidean", 50)],
)
def test_distances_map_to_those_of_rsatoolbox(server, distance, method, divisor):
    values = np.random.default_rng(3).normal(size=(17, 50))
    features = server.put_array(values, ["stimulus", "unit"])
    found = server.read_array(
        run(server, "ComputeRdm", features=features, distance=distance).outputs[0]
    )
    peer = rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(values), method)
    np.testing.assert_allclose(found / divisor, peer.dissimilarities[0], rtol=1e-12)
