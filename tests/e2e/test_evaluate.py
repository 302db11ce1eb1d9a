"""Evaluate. Its resampling is checked against brute force in tests/services/statistics."""

import itertools
import json

import numpy as np
import pytest
from scipy import stats
from scipy.io import loadmat
from scipy.spatial.distance import pdist, squareform

from tests.support.rdms import MEASURES, by_model, evaluate, put_rdms, run, simulate, table
from tests.support.server import JobError, Server

QUICK = {"resamples": 50, "permutations": 199}
POINT = {"bootstrap": "none", "permutations": 0}


@pytest.fixture(scope="module")
def study():
    return simulate(np.random.default_rng(0), 20, 7, 3)


@pytest.fixture(scope="module")
def mur92(shared_data):
    def read(file, variable):
        structs = loadmat(shared_data / "mur92" / file, simplify_cells=True)[variable]
        rdms = [squareform(each["RDM"].astype(float), checks=False) for each in structs]
        return [each["name"] for each in structs], np.array(rdms)

    expected = json.loads((shared_data / "mur92/expected.json").read_text())["measures"]
    return (
        read("92_behavRDMs.mat", "rdms_behav_92")[1],
        *read("92_modelRDMs.mat", "Models"),
        expected,
    )


@pytest.mark.parametrize("measure", MEASURES)
def test_the_92_objects_match_the_figures_from_rsatoolbox(server, mur92, measure):
    people, names, models, expected = mur92
    bootstrap = "both" if measure == "pearson" else "none"
    found = by_model(
        evaluate(server, people, models, measure=measure, bootstrap=bootstrap, permutations=0)
    )
    for column in expected[measure]["models"][names[0]]:
        figures = [expected[measure]["models"][name][column] for name in names]
        tolerance = {"rtol": 0.13} if column == "bootstrap_sd" else {"rtol": 0, "atol": 1e-6}
        np.testing.assert_allclose(found[column], figures, **tolerance)
    for bound, figure in expected[measure]["ceiling"].items():
        np.testing.assert_allclose(found[f"ceiling_{bound}"], figure, rtol=0, atol=1e-6)


@pytest.mark.parametrize(("tails", "fisher_z"), [("one", False), ("two", True)])
def test_figures_over_participants_match_scipy(server, study, tails, fisher_z):
    people, models = study
    scores = np.corrcoef(models, people)[:3, 3:]
    scores = np.arctanh(scores) if fisher_z else scores
    options = {"tails": tails, "fisher_z": fisher_z, "alpha": 0.01, "measure": "pearson"}
    result = evaluate(
        server, *study, **options, **POINT, correction="bonferroni", pair_correction="fdr"
    )
    found, alternative = by_model(result), {"one": "greater", "two": "two-sided"}[tails]
    test = stats.ttest_1samp(scores, 0, axis=1, alternative=alternative)
    interval = stats.ttest_1samp(scores, 0, axis=1).confidence_interval(0.99)
    gap = stats.ttest_1samp(found["ceiling_lower"][0] - scores, 0, axis=1, alternative=alternative)
    for column, expected in {
        "mean": scores.mean(1),
        "sem": stats.sem(scores, axis=1),
        "t": test.statistic,
        "t_df": test.df,
        "t_p": test.pvalue,
        "t_p_corrected": np.minimum(1, 3 * test.pvalue),
        "t_ci_lower": interval.low,
        "t_ci_upper": interval.high,
        "cohens_d": scores.mean(1) / scores.std(1, ddof=1),
        "gap_t": gap.statistic,
        "gap_t_p": gap.pvalue,
    }.items():
        np.testing.assert_allclose(found[column], expected, rtol=1e-9, err_msg=column)
    pairs = table(result, "comparisons")
    a, b = ([int(name[1:]) for name in pairs[side]] for side in "ab")
    paired = stats.ttest_rel(scores[a], scores[b], axis=1)
    np.testing.assert_allclose(pairs["t"], paired.statistic)
    np.testing.assert_allclose(pairs["t_p_corrected"], stats.false_discovery_control(paired.pvalue))


def test_bootstrap_intervals_and_tests_follow_from_the_standard_error(server, study):
    result = evaluate(server, *study, **QUICK)
    found, pairs, student = table(result), table(result, "comparisons"), stats.t(7 - 1)
    margin = student.ppf(0.975) * found["bootstrap_se"]
    np.testing.assert_allclose(found["ci_upper"], found["mean"] + margin)
    gap_se = (found["gap_ci_upper"] - found["ceiling_gap"]) / student.ppf(0.975)
    np.testing.assert_allclose(found["gap_p"], student.sf(found["ceiling_gap"] / gap_se))
    np.testing.assert_allclose(
        pairs["p"], 2 * student.sf(pairs["difference"] / pairs["bootstrap_se"])
    )


def test_new_stimuli_never_make_a_mean_surer_than_its_participants_do(server):
    """Three people who differ widely, on so many stimuli that those hardly add to the error."""
    rng = np.random.default_rng(0)
    model = pdist(rng.normal(size=(100, 4)))
    people = np.outer([0, 0.5, 2], model) + rng.normal(size=(3, len(model)))
    found = table(evaluate(server, people, [model], measure="pearson", permutations=0))
    assert found["bootstrap_se"] == pytest.approx(found["sem"], rel=0.06)


def test_the_result_is_complete_and_explains_itself(server, study):
    result = evaluate(server, study[0], study[1][::-1], heat_maps=True)
    assert [output.name for output in result.outputs] == ["", "comparisons", "participants", "rdms"]
    found, bars = table(result), result.outputs[0].figure.bars
    assert list(found)[:4] == ["model", "mean", "sem", "p"]
    assert list(found["mean"]) == sorted(found["mean"], reverse=True)
    for output in result.outputs[:3]:
        for column in output.data.table.columns:
            assert column.description
            assert np.isfinite(column.numbers).all(), column.name
    assert {bars.p_column, bars.interval_lower_column, *bars.summary_columns} <= set(found)
    assert bars.p_column in table(result, bars.contrasts_output)
    assert bars.points_column in table(result, bars.points_output)
    assert bars.band_lower == found["ceiling_lower"][0]
    assert result.finding.startswith("m2 scores highest of 3 models against 7 participants")
    assert f"{found['mean'][0]:.3f}" in result.finding and "is above zero" in result.finding
    for words in ("rho-a", "1,000 resamples", "10,000 permutations", "seed 0", "Holm"):
        assert words in result.methods
    maps = server.read_array(result.outputs[3])
    np.testing.assert_allclose(maps[:2], [study[0].mean(0), study[1][0]])


def test_the_finding_claims_no_more_than_was_shown(server, study):
    people, models = study
    noise = pdist(np.random.default_rng(1).normal(size=(20, 6)))
    twins = evaluate(server, people, [people.mean(0), people[1:].mean(0), noise]).finding
    assert "does not detectably beat m1," in twins
    assert "not detectably below the noise ceiling" in twins
    unrelated = evaluate(server, people, [noise]).finding
    assert "not detectably above zero" in unrelated and "is below the noise ceiling" in unrelated
    assert "these stimuli only" in evaluate(server, people, models, **POINT).finding


@pytest.mark.parametrize("measure", ["rho-a", "pearson", "tau-a"])
def test_no_bit_depends_on_the_order_of_inputs_or_on_threads(server, tmp_path, study, measure):
    people, models = study[0].copy(), study[1]
    people[2, 5:40] = np.nan
    ids, names = np.array([f"s{i}" for i in range(20)]), np.array([f"p{i}" for i in range(7)])

    def digests(on, order, who):
        shuffled = [
            squareform(squareform(rdm)[np.ix_(order, order)], checks=False) for rdm in people[who]
        ]
        data = put_rdms(on, shuffled, "people", ids[order], names[who])
        given = put_rdms(on, models, "models", ids)
        result = run(on, "Evaluate", data=data, models=[given], measure=measure, **QUICK)
        return [output.digest for output in result.outputs]

    rng = np.random.default_rng(2)
    with Server(tmp_path, LIKENESS_THREADS=5) as other:
        shuffled = digests(other, rng.permutation(20), rng.permutation(7))
    assert shuffled == digests(server, np.arange(20), np.arange(7))


def test_the_seed_changes_the_resamples(server, study):
    first, second = (table(evaluate(server, *study, **QUICK, seed=seed)) for seed in (1, 2))
    assert (first["mean"] == second["mean"]).all()
    assert (first["bootstrap_sd"] != second["bootstrap_sd"]).all()


def test_a_pair_missing_for_one_participant_stays_for_the_others(server, study):
    people, models = study[0].copy(), study[1][:1]
    people[0, :50] = np.nan
    found = table(evaluate(server, people, models, measure="spearman", **POINT), "participants")
    assert list(found["n_pairs"]) == [140] + [190] * 6
    expected = [stats.spearmanr(rdm, models[0], nan_policy="omit").statistic for rdm in people]
    np.testing.assert_allclose(found["score"], expected)


@pytest.mark.parametrize("missing", [False, True])
def test_all_participants_get_the_same_permutation(server, missing):
    people, models = simulate(np.random.default_rng(3), 5, 3, 10)
    people[0, :3] = np.nan if missing else people[0, :3]

    def mean_score(model, order):
        moved = squareform(squareform(model)[np.ix_(order, order)])
        return np.mean([np.corrcoef(p[p == p], moved[p == p])[0, 1] for p in people])

    orders = list(itertools.permutations(range(5)))
    null = np.array([[mean_score(model, order) for order in orders] for model in models])
    found = by_model(evaluate(server, people, models, measure="pearson", bootstrap="none"))
    np.testing.assert_allclose(found["p"], (null >= null[:, :1] - 1e-9).mean(1))


def test_the_default_test_holds_its_level_where_the_t_test_does_not(server):
    """People share a geometry that is unrelated to the models."""
    rng, p, t_p = np.random.default_rng(4), [], []
    for _ in range(40):
        models = [pdist(rng.normal(size=(20, 6))) for _ in range(25)]
        people = simulate(rng, 20, 12, 1)[0]
        found = table(evaluate(server, people, models, bootstrap="none", permutations=199))
        p, t_p = [*p, *found["p"]], [*t_p, *found["t_p"]]
    least, most = stats.binom(1000, 0.05).interval(0.999)
    assert least <= np.sum(np.array(p) <= 0.05) <= most
    assert np.mean(np.array(t_p) <= 0.05) > 0.15


def test_one_group_rdm_is_bootstrapped_over_stimuli(server, study):
    group, models = study[0].mean(0), study[1]
    result = evaluate(server, group, models, **QUICK)
    found = table(result)
    assert any("resampled stimuli only" in note for note in result.notes)
    asked = table(evaluate(server, group, models, **QUICK, bootstrap="stimuli"))
    assert (found["bootstrap_se"] == asked["bootstrap_se"]).all() and (found["p"] < 1).all()
    assert np.isnan([found["sem"], found["ceiling_lower"]]).all()
    assert "at least two participants" in found["note"][0]
    with pytest.raises(JobError, match="no participants to resample"):
        evaluate(server, group, models, bootstrap="participants")


def test_sessions_are_not_counted_as_people(server, study):
    sessions = study[0][:6].reshape(3, 2, -1)
    data = server.put_array(sessions, ["participant", "session", "pair"])
    request = {"data": data, "models": [put_rdms(server, study[1][0])], **POINT}
    with pytest.raises(JobError, match='"participant" and "session".*average_over'):
        run(server, "Evaluate", **request)
    with pytest.raises(JobError, match='Did you mean "session"'):
        run(server, "Evaluate", **request, average_over=["sessions"])
    found = table(run(server, "Evaluate", **request, average_over=["session"]))
    expected = table(evaluate(server, sessions.mean(1), study[1][:1], **POINT))
    assert found["n_participants"] == [3] and found["mean"] == expected["mean"]


def test_a_constant_rdm_is_undefined_and_spoils_nothing_else(server, study):
    people, models = study
    flat = np.ones((1, 190))
    result = evaluate(server, np.vstack([people, flat]), np.vstack([flat, models]), **QUICK)
    found, clean = table(result), table(evaluate(server, people, models, **QUICK))
    for column in set(clean) - {"model", "note"}:
        np.testing.assert_array_equal(found[column][:3], clean[column], err_msg=column)
    assert found["model"][3] == "m0" and np.isnan([found["mean"][3], found["p"][3]]).all()
    assert '"m0" is constant' in found["note"][3]
    assert "1 participant could not be scored" in found["note"][0]
    assert '"8" is constant' in table(result, "participants")["note"][7]


@pytest.mark.parametrize("measure", MEASURES)
def test_every_nan_has_a_note_however_little_data_there_is(server, measure):
    rng = np.random.default_rng(5)
    for _ in range(25):
        pairs, people = rng.choice([3, 6, 10]), rng.integers(1, 4)
        rdms = rng.integers(0, rng.integers(1, 5), size=(people + 2, pairs)).astype(float)
        rdms[rng.random(rdms.shape) < rng.choice([0, 0.3, 0.9])] = np.nan
        options = {"measure": measure, "fisher_z": measure != "cosine" and rng.random() < 0.3}
        result = evaluate(server, rdms[:people], rdms[people:], **QUICK, **options)
        assert "nan" not in result.finding + result.methods
        for name in ("", "comparisons", "participants"):
            found = table(result, name)
            numbers = np.array([values for values in found.values() if values.dtype == float])
            assert (found["note"][np.isnan(numbers).any(0)] != "").all()


def test_work_beyond_the_memory_budget_is_refused_with_the_figure(tmp_path):
    people, models = simulate(np.random.default_rng(6), 700, 8, 1)
    with (
        Server(tmp_path, LIKENESS_MEMORY_BUDGET=32_000_000) as small,
        pytest.raises(JobError, match=r"needs \d+.* MB of memory"),
    ):
        evaluate(small, people, models)


def test_participants_carry_their_attributes(server, study):
    sessions = study[0][:6].reshape(3, 2, -1)
    data = server.put_array(
        sessions, ["participant", "session", "pair"], {"participant": list("cab")}
    )
    people, sessions, _ = data["value"]["array"]["dimensions"]
    people["attributes"] = [
        {"name": "group", "texts": ["blind", "sighted", "blind"]},
        {"name": "score", "numbers": [3, 1, 2]},
    ]
    sessions["attributes"] = [{"name": "day", "numbers": [1, 2]}]
    request = {"data": data, "models": [put_rdms(server, study[1][:2])], **POINT}
    result = run(server, "Evaluate", **request, average_over=["session"])
    found = table(result, "participants")
    assert list(found["participant"]) == list("abc") * 2 and "day" not in found
    assert list(found["group"]) == ["sighted", "blind", "blind"] * 2
    assert list(found["participant_score"]) == [1, 2, 3] * 2 and (found["score"] < 1).all()
    comparisons, participants = (output.figure.listing for output in result.outputs[1:])
    assert "t_p_corrected" in comparisons.summary_columns and participants.details
    assert set(comparisons.summary_columns) <= set(table(result, "comparisons"))
