"""Regress, on simulated participants unless a test says otherwise."""

import csv

import numpy as np
import pytest
from scipy import stats
from scipy.io import loadmat
from scipy.spatial.distance import pdist, squareform

from tests.support.fitting import put_models, regress, simulate_mixture
from tests.support.peers import run_r
from tests.support.rdms import put_rdms, run, simulate, table
from tests.support.server import JobError, Server

POINT = {"bootstrap": "none"}


@pytest.fixture(scope="module")
def study():
    """Seven raters on a scale, each lacking other pairs, and four correlated predictors."""
    rng = np.random.default_rng(0)
    people, models = simulate(rng, 20, 7, 4)
    people = people.round()
    people[rng.random(people.shape) < 0.2] = np.nan
    people[:, 5] = models[2, 17] = np.nan
    return people, models[::-1] * [[1], [10], [0.1], [3]]


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize("ranks", [False, True])
def test_steps_and_weights_match_lm_and_anova_in_r(server, study, peer, ranks):
    people, rdms = study
    script = f"""
        d <- na.omit(d)
        if ({int(ranks)}) d <- as.data.frame(lapply(d, rank))
        terms <- list(y ~ 1, y ~ c0 + c1, y ~ c0 + c1 + m0, y ~ c0 + c1 + m0 + m1)
        fits <- lapply(terms, lm, data = d)
        each <- function(f) unname(unlist(lapply(fits[-1], f)))
        against <- function(before, column) sapply(1:3, function(i)
            anova(fits[[before[i]]], fits[[i + 1]])[2, column])
        refit <- function(data) unname(unlist(lapply(terms[-1], function(f) coef(lm(f, data))[-1])))
        list(
          steps = list(
            r2 = each(function(f) summary(f)$r.squared),
            adjusted_r2 = each(function(f) summary(f)$adj.r.squared),
            f = against(c(1, 1, 1), "F"), parametric_p = against(c(1, 1, 1), "Pr(>F)"),
            df = against(c(1, 1, 1), "Df"), error_df = each(df.residual),
            change = against(1:3, "Sum of Sq") / deviance(fits[[1]]),
            change_df = against(1:3, "Df"),
            change_f = against(1:3, "F"), change_parametric_p = against(1:3, "Pr(>F)")),
          coefficients = list(
            b = each(coef), parametric_se = each(function(f) coef(summary(f))[, 2]),
            parametric_t = each(function(f) coef(summary(f))[, 3]),
            parametric_p = each(function(f) coef(summary(f))[, 4]),
            parametric_ci_lower = each(function(f) confint(f)[, 1]),
            parametric_ci_upper = each(function(f) confint(f)[, 2])),
          beta = refit(as.data.frame(scale(d))),
          b_per_sd = refit(data.frame(y = d$y, scale(d[-1]))),
          unique = drop1(fits[[4]])[-1, "Sum of Sq"] / deviance(fits[[1]]))
    """
    columns = dict(zip(["y", "c0", "c1", "m0", "m1"], [np.nanmean(people, 0), *rdms], strict=True))
    expected = peer(lambda: run_r(script, d=columns))
    result = regress(server, people, rdms[2:], rdms[:2], ranks=ranks, **POINT)
    steps, weights = table(result), table(result, "coefficients")
    assert list(steps["added"]) == ["c0 + c1", "m0", "m1"]
    assert set(steps["n_pairs"]) == {188}
    assert any('1 pair missing from "c1"' in note for note in result.notes)
    for found, figures in ((steps, expected["steps"]), (weights, expected["coefficients"])):
        for column, values in figures.items():
            np.testing.assert_allclose(found[column], values, rtol=1e-8, err_msg=column)
    for column in ("beta", "b_per_sd"):
        slopes = weights[column][weights["term"] != "(intercept)"]
        np.testing.assert_allclose(slopes, expected[column], rtol=1e-8)
    np.testing.assert_allclose(table(result, "unique")["share"], expected["unique"], rtol=1e-8)


def test_each_participants_weights_match_lm_on_their_own_pairs(server, study, peer):
    people, models = study
    script = """
        fits <- lapply(d[1:7], function(y) na.omit(data.frame(y, d[8:11])))
        weights <- function(f) as.vector(t(sapply(fits, function(x) coef(lm(y ~ ., f(x)))[-1])))
        list(b = weights(identity), beta = weights(function(x) as.data.frame(scale(x))),
             r2 = rep(unname(sapply(fits, function(x) summary(lm(y ~ ., x))$r.squared)), 4),
             n_pairs = rep(unname(sapply(fits, nrow)), 4))
    """
    columns = {f"v{index}": rdm for index, rdm in enumerate([*people, *models])}
    found = table(regress(server, people, models, **POINT), "participants")
    for column, values in peer(lambda: run_r(script, d=columns)).items():
        np.testing.assert_allclose(found[column], values, rtol=1e-8, err_msg=column)


def test_participants_weights_go_into_the_anova(server, study):
    """With two predictors its F is the square of SciPy's paired t."""
    result = regress(server, study[0], study[1][2:], **POINT)
    given = [{"digest": each.digest} for each in result.outputs if each.name == "participants"]
    found = table(run(server, "Anova", tables=given, within=["model"], value_column="beta"))
    paired = stats.ttest_rel(*table(result, "participants")["beta"].reshape(2, 7))
    assert found["f"][list(found["term"]).index("model")] == pytest.approx(paired.statistic**2)


def test_the_f_of_shoham_et_al_follows_from_their_r2(server):
    """Shoham et al. (2024): R² = 0.353 on 190 pairs gives F(1, 188) = 102.6."""
    basis = np.linalg.qr(np.c_[np.ones(190), np.random.default_rng(1).normal(size=(190, 2))])[0].T
    data = 1 + np.sqrt(0.353) * basis[1] + np.sqrt(0.647) * basis[2]
    found = table(regress(server, data, [1 + basis[1]], **POINT))
    assert (found["df"][0], found["error_df"][0], round(found["f"][0], 1)) == (1, 188, 102.6)


def r_squared(y, predictors):
    design = np.column_stack([np.ones(len(y)), *predictors])
    return 1 - np.linalg.lstsq(design, y)[1][0] / y.var() / len(y)


def test_commonality_components_follow_the_formulas_for_three_predictors(server):
    """The third predictor suppresses the first one's noise, so that a component is negative."""
    signal, noise, other, error, jitter = np.random.default_rng(2).random((5, 190))
    y, (a, b, c) = signal + other + error, (signal + noise, other + signal, noise + jitter)
    r = {
        name: r_squared(y, [{"a": a, "b": b, "c": c}[letter] for letter in name])
        for name in ("a", "b", "c", "ab", "ac", "bc", "abc")
    }
    expected = {
        "m0": r["abc"] - r["bc"],
        "m1": r["abc"] - r["ac"],
        "m2": r["abc"] - r["ab"],
        "m0 & m1": r["ac"] + r["bc"] - r["c"] - r["abc"],
        "m0 & m2": r["ab"] + r["bc"] - r["b"] - r["abc"],
        "m1 & m2": r["ab"] + r["ac"] - r["a"] - r["abc"],
        "m0 & m1 & m2": r["a"] + r["b"] + r["c"] - r["ab"] - r["ac"] - r["bc"] + r["abc"],
    }
    found = table(regress(server, y, [a, b, c], resamples=50), "commonality")
    assert dict(zip(found["predictors"], found["share"], strict=True)) == pytest.approx(expected)
    assert found["share"].min() < -0.01
    assert np.all((found["ci_lower"] <= found["share"]) & (found["share"] < found["ci_upper"]))


@pytest.mark.parametrize("count", [8, 9])
def test_all_components_are_given_for_up_to_eight_predictors(server, count):
    people, models = simulate(np.random.default_rng(3), 16, 1, count)
    result = regress(server, people, models, **POINT)
    whole = r_squared(people[0], models)
    lost = [whole - r_squared(people[0], np.delete(models, i, 0)) for i in range(count)]
    np.testing.assert_allclose(table(result, "unique")["share"], lost, atol=1e-12)
    if count == 8:
        shares = table(result, "commonality")["share"]
        assert (len(shares), shares.sum()) == (255, pytest.approx(whole))
    else:
        assert any("more than 8 predictors" in note for note in result.notes)


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize(
    ("bootstrap", "ranks", "gaps"),
    [
        ("both", False, True),
        ("both", False, False),
        ("stimuli", True, True),
        ("participants", False, True),
    ],
)
def test_standard_errors_match_a_bootstrap_written_out_in_numpy(
    server, study, bootstrap, ranks, gaps
):
    people, models = study[0], study[1][2:]
    people = people if gaps else np.nan_to_num(people, nan=4)
    rng, rounds = np.random.default_rng(4), 800
    places, (a, b) = squareform(np.arange(1, 191)), np.triu_indices(20, 1)

    def weights(who, what):
        pairs = places[what[a], what[b]]
        rows = np.vstack([np.nanmean(people[who], 0), models])[:, pairs[pairs > 0] - 1]
        rows = rows[:, ~np.isnan(rows[0])]
        rows = stats.rankdata(rows, axis=1) * 190 / (rows.shape[1] + 1) if ranks else rows
        return np.linalg.lstsq(np.c_[np.ones(rows.shape[1]), rows[1:].T], rows[0])[0]

    def variance(by_people, by_stimuli):
        who = rng.integers(7, size=(rounds, 7)) if by_people else [np.arange(7)] * rounds
        what = rng.integers(20, size=(rounds, 20)) if by_stimuli else [np.arange(20)] * rounds
        return np.var(list(map(weights, who, what)), 0, ddof=1)

    p, s = 7 / 6, 20 / 19
    if bootstrap == "both":
        vp, vs, vps = variance(True, False), variance(False, True), variance(True, True)
        corrected = p * vp + s * vs - p * s * np.maximum(vps - vp - vs, 0)
        expected = np.max([corrected, p * vp, s * vs], 0)
    else:
        expected = s * variance(False, True) if ranks else p * variance(True, False)
    result = regress(server, people, models, bootstrap=bootstrap, ranks=ranks, resamples=4000)
    found = {column: values[-3:] for column, values in table(result, "coefficients").items()}
    np.testing.assert_allclose(found["bootstrap_se"], np.sqrt(expected), rtol=0.12)
    df = 19 if bootstrap == "stimuli" else 6
    np.testing.assert_allclose(
        found["p"], 2 * stats.t.sf(abs(found["b"] / found["bootstrap_se"]), df)
    )
    margin = stats.t.ppf(0.975, df) * found["bootstrap_se"]
    np.testing.assert_allclose(found["ci_upper"], found["b"] + margin)


def test_default_tests_hold_their_error_rate_where_parametric_ones_do_not(server):
    """m0 and m1 are unrelated to what the people share, and m2 is part of it."""
    rng, studies = np.random.default_rng(5), 120
    found = []
    for _ in range(studies):
        people, models = simulate_mixture(rng, 20, 12, [0, 0, 0.7])
        found.append(table(regress(server, people, models, resamples=100)))

    def rate(column, step):
        return np.mean([steps[column][step] <= 0.05 for steps in found])

    assert max(rate("p", 0), rate("p", 1), rate("change_p", 1)) <= 0.05
    assert min(rate("parametric_p", 1), rate("change_parametric_p", 1)) > 0.1
    assert min(rate("p", 2), rate("change_p", 2)) > 0.9
    assert np.mean([steps["ci_lower"][1] == 0 for steps in found]) >= 0.95
    truth = 0.49 / (0.49 + 0.49 + 1 / 12)
    assert np.mean([steps["ci_lower"][2] < truth < steps["ci_upper"][2] for steps in found]) >= 0.92


def test_a_weight_that_rests_on_one_stimulus_is_not_tested_and_the_others_are(server, study):
    odd_one_out = pdist(np.eye(20)[:, :1])
    found = table(regress(server, study[0], study[1][3:], [odd_one_out]), "unique")
    assert np.isnan(found["p"][0]) and "rests on too few stimuli" in found["note"][0]
    assert found["p"][1] < 0.05 and found["note"][1] == ""


@pytest.mark.parametrize("ranks", [False, True])
def test_units_change_only_the_raw_weights(server, study, ranks):
    people, models = study
    plain, scaled = (
        table(regress(server, people * y, models * x, ranks=ranks, resamples=40), "coefficients")
        for y, x in ((1, 1), (1e-21, 1e9))
    )
    for column in ("beta", "t", "p", "parametric_t"):
        np.testing.assert_allclose(scaled[column], plain[column], rtol=1e-8)
    np.testing.assert_allclose(scaled["b"][-1], plain["b"][-1] * (1 if ranks else 1e-30))


def test_no_bit_depends_on_threads_or_on_the_order_of_labelled_inputs(server, study, tmp_path):
    def outputs(on, stimuli, who):
        def shuffled(rdms):
            pairs = squareform(squareform(np.arange(190))[np.ix_(stimuli, stimuli)])
            return rdms[:, pairs]

        ids = [f"s{index}" for index in stimuli]
        data = put_rdms(on, shuffled(study[0][who]), ids=ids, names=[f"p{p}" for p in who])
        models = [put_models(on, shuffled(study[1]), "m", ids)]
        results = [
            run(on, "Regress", data=data, models=models, resamples=30),
            run(on, "Crossvalidate", data=data, weighted=models, best=models, resamples=10),
        ]
        return [output.digest for result in results for output in result.outputs]

    rng = np.random.default_rng(6)
    with Server(tmp_path, LIKENESS_THREADS=1) as alone:
        shuffled = outputs(alone, rng.permutation(20), rng.permutation(7))
    assert shuffled == outputs(server, np.arange(20), np.arange(7))


def test_the_finding_names_negative_weights(server):
    people, models = simulate_mixture(np.random.default_rng(2), 30, 9, [0.8, -0.8])
    assert regress(server, people, models).finding.endswith('weight is negative for "m1".')
    assert "negative" not in regress(server, people, models[:1]).finding


def test_a_perfect_fit_has_no_f_and_says_why(server, study):
    found = table(regress(server, 2 + 3 * study[1][0], study[1][:1], resamples=20))
    assert found["r2"][0] == pytest.approx(1) and np.isnan(found["f"][0])
    assert "The fit is perfect" in found["note"][0]


def test_participants_who_cannot_be_fitted_are_named_with_the_cause(server, study):
    people = study[0].copy()
    people[0], people[1], people[2, 3:] = np.nan, 4, np.nan
    result = regress(server, people, study[1][2:], **POINT)
    assert 'Left out, for having none of the pairs: "1".' in result.notes
    own = table(result, "participants")
    assert list(own["note"][:3]) == [
        "The participant's RDM is constant.",
        "The participant has too few pairs.",
        "",
    ]
    assert list(np.isnan(own["b"][:3])) == [True, True, False]


@pytest.mark.parametrize(
    ("change", "fields", "message"),
    [
        (lambda y, m: (y, [*m, 2 * m[0] - m[3] + 1]), {}, '"m4" is collinear with "m0" and "m3"'),
        (lambda y, m: (y, [*m, m[1].astype("f4")]), {}, '"m4" is collinear with "m1"'),
        (lambda y, m: (y, [m[0], m[0] ** 2]), {"ranks": True}, 'with "m0" in its ranks'),
        (lambda y, m: (y, [m[0], m[0] * 0 + 0.3]), {}, '"m1" is constant on the 189 pairs'),
        (lambda y, m: (y, [m[0] * 0]), {}, '"m0" is constant'),
        (lambda y, m: (y * 0 + 0.1, m), {}, "mean RDM of the data is constant"),
        (lambda y, m: (y * np.nan, m), {}, "Every pair of the data is missing"),
        (lambda y, m: (y, [m[0], m[0] * np.nan]), {}, 'is missing from "m1"'),
        (lambda y, m: (y[:, :3], m[:2, :3]), {}, "2 predictors needs at least 4 pairs"),
        (lambda y, m: (y, np.tile(m, (26, 1))), {}, "There are 104 predictors"),
        (lambda y, m: (y[0], m), {"bootstrap": "participants"}, "no participants to resample"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(server, study, change, fields, message):
    with pytest.raises(JobError, match=message):
        regress(server, *change(*study), **fields)


def test_the_command_line_regresses_real_judgements_on_real_models(server, shared_data, tmp_path):
    """Mur et al.'s 92 objects. Expected: NumPy's least squares."""
    data, model = (shared_data / "mur92" / f"92_{name}RDMs.mat" for name in ("behav", "model"))

    def read(file, variable):
        structs = loadmat(file, simplify_cells=True)[variable]
        return {
            each["name"]: squareform(each["RDM"].astype(float), checks=False) for each in structs
        }

    mean, models = np.mean(list(read(data, "rdms_behav_92").values()), 0), read(model, "Models")
    out = tmp_path / "fit.csv"
    done = server.cli("regress", "--data", data, "--model", model, "--resamples", 50, "--out", out)
    assert "entered in the order" in done.stdout + done.stderr
    rows = list(csv.DictReader(out.read_text().splitlines()))
    entered = [models[row["added"]] for row in rows]
    expected = [r_squared(mean, entered[: step + 1]) for step in range(8)]
    np.testing.assert_allclose([float(row["r2"]) for row in rows], expected, rtol=1e-6)
