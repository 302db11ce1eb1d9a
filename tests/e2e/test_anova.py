"""The mixed ANOVA, against R's afex and emmeans on simulated participants."""

import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.support.behaviour import import_input, put_table, write_csv
from tests.support.designs import afex_script, simulate_scores, take
from tests.support.formats import export
from tests.support.jobs import digests
from tests.support.operations import run_job
from tests.support.peers import run_r
from tests.support.rdms import evaluate, simulate, table
from tests.support.refusals import refused
from tests.support.server import Server

DESIGNS = {
    "2x2 by 2": ({"group": 2}, {"task": 2, "model": 2}, [20, 19]),
    "4x3 by 2x3": ({"group": 2, "age": 3}, {"task": 4, "model": 3}, [4, 9, 5, 7, 3, 6]),
    "within": ({}, {"model": 5}, [11]),
    "between": ({"group": 3, "age": 2}, {}, [5, 2, 7, 4, 1, 6]),
}
MIXED = ({"group": 3}, {"task": 2, "model": 3}, [7, 12, 5])
FACTORS = {"between": ["group"], "within": ["task", "model"]}


def scores_of(design, seed=1):
    return simulate_scores(np.random.default_rng(seed), *design)


def anova(server, rows, **fields):
    return run_job(server, "Anova", tables=[put_table(rows, "scores")], **(FACTORS | fields))


def classical(server, rows, **fields):
    return anova(server, rows, group_variances="pooled", **fields)


def by_term(result, terms):
    found = table(result)
    places = {frozenset(term.split(":")): i for i, term in enumerate(found["term"])}
    assert len(terms) == len(places)
    return take(found, [places[frozenset(term.split(":"))] for term in terms])


@pytest.mark.parametrize("name", DESIGNS)
def test_terms_equal_afex_with_unequal_groups(server, peer, name):
    between, within, _ = DESIGNS[name]
    rows, observed = scores_of(DESIGNS[name]), [each for each in between if each == "age"]
    script = f"""
        of <- function(how) quietly(anova(fit, es = c('pes', 'ges'), correction = how,
                                          observed = c({", ".join(map(repr, observed))})))
        gg <- of('GG'); plain <- of('none')
        list(term = rownames(gg), f = gg$F, df = gg$`num Df`, error_df = gg$`den Df`,
             p = gg$`Pr(>F)`, partial_eta_squared = gg$pes, generalised_eta_squared = gg$ges,
             p_uncorrected = plain$`Pr(>F)`, hf_p = of('HF')$`Pr(>F)`,
             sum_of_squares = plain$F * plain$MSE * plain$`num Df`)"""
    expected = peer(lambda: run_r(afex_script(between, within, script), scores=rows))
    result = classical(server, rows, between=between, within=within, observed=observed)
    found = by_term(result, expected.pop("term"))
    for column, values in expected.items():
        assert_allclose(found[column], values, rtol=1e-8, err_msg=column)


def test_sphericity_equals_car(server, peer):
    between, within, _ = design = DESIGNS["4x3 by 2x3"]
    script = """
        s <- quietly(summary(fit)); tests <- s$sphericity.tests; eps <- s$pval.adjustments
        terms <- c('task', 'model', 'task:model')
        lapply(list(mauchly_w = tests[terms, 1], mauchly_p = tests[terms, 2],
                    gg_epsilon = eps[terms, 1], hf_epsilon = pmin(eps[terms, 3], 1)), unname)"""
    expected = peer(lambda: run_r(afex_script(between, within, script), scores=scores_of(design)))
    result = anova(
        server, scores_of(design), between=between, within=within, sphericity="huynh-feldt"
    )
    found = table(result)
    assert_allclose(found["p"], found["hf_p"])
    found = take(found, np.isin(found["term"], ["task", "model", "task:model"]))
    for column, values in expected.items():
        assert_allclose(found[column], values, rtol=1e-8, err_msg=column)


@pytest.mark.parametrize("model", ["multivariate", "univariate"])
def test_contrasts_equal_emmeans(server, peer, model):
    rows = scores_of(MIXED)
    # emmeans runs its first factor fastest.
    effects = {
        "model": "~ model",
        "group": "~ group",
        "model|group": "~ model | group",
        "group|task": "~ group | task",
        "task|group:model": "~ task | model * group",
        "group:task": "~ task * group",
    }
    script = f"""
        do.call(rbind, lapply(c({", ".join(effects.values())}), function(effect) {{
          means <- quietly(emmeans(fit, effect, model = '{model}'))
          found <- summary(pairs(means), by = NULL, adjust = 'fdr')
          data.frame(difference = found$estimate, se = found$SE, df = found$df,
                     p_corrected = found$p.value)
        }}))"""
    expected = peer(
        lambda: run_r(afex_script(*MIXED[:2], script, ", include_aov = TRUE"), scores=rows)
    )
    found = table(classical(server, rows, contrasts=effects, error_model=model), "contrasts")
    for column, values in expected.items():
        assert_allclose(found[column], values, rtol=1e-8, err_msg=column)


# With unequal groups, emmeans warns that its univariate means are biased.
@pytest.mark.parametrize("model, sizes", [("multivariate", [7, 12]), ("univariate", [8, 8])])
def test_means_and_intervals_equal_emmeans(server, peer, model, sizes):
    rows = scores_of(({"group": 2}, MIXED[1], sizes))
    script = f"""
        do.call(rbind, lapply(c(~ model * task * group, ~ group, ~ model), function(term) {{
          found <- summary(quietly(emmeans(fit, term, model = '{model}')), level = 0.9)
          data.frame(mean = found$emmean, df = found$df, ci_lower = found$lower.CL)
        }}))"""
    expected = peer(
        lambda: run_r(afex_script(*MIXED[:2], script, ", include_aov = TRUE"), scores=rows)
    )
    result = classical(server, rows, error_model=model, alpha=0.1)
    means = table(result, "means")
    means = take(means, np.isin(means["term"], ["group", "model"]))
    for column, values in expected.items():
        assert_allclose([*table(result, "cells")[column], *means[column]], values, rtol=1e-8)
    lines = result.outputs[1].figure.lines
    assert (lines.x_column, lines.series_column) == ("model", "series")


def test_missing_and_repeated_rows_equal_afex(server, peer):
    rows = scores_of(MIXED)
    rows = take(rows, [*range(3, len(rows["score"])), 40, 41, 100])
    rows["score"][-3:] += 0.1
    rows["score"][[50, -1]] = np.nan
    script = "scores <- scores[!is.na(scores$score), ]\n" + afex_script(
        *MIXED[:2], "list(term = rownames(fit$anova_table), p = fit$anova_table$`Pr(>F)`)"
    )
    expected = peer(lambda: run_r(script, scores=rows))
    result = anova(server, rows, drop_incomplete=True)
    assert_allclose(by_term(result, expected["term"])["pooled_p"], expected["p"], rtol=1e-8)
    notes = " ".join(result.notes)
    assert '2 participants ("1" and "9")' in notes
    assert "(2 times" in notes
    assert "cells hold from 1 (" in notes
    assert "no score: 2 rows" in notes


def test_two_levels_give_scipys_t_tests_and_cohens_d(server):
    rows = scores_of(({}, {"model": 2}, [9]))
    a, b = rows["score"].reshape(-1, 2).T
    found = table(anova(server, rows, between=[], within=["model"]), "contrasts")
    assert_allclose(found["p"], stats.ttest_rel(a, b).pvalue)
    assert_allclose(found["cohens_d"], (a - b).mean() / (a - b).std(ddof=1))
    found = table(
        anova(server, rows, between=["model"], within=[], separate_groups=True), "contrasts"
    )
    assert_allclose(found["p"], stats.ttest_ind(a, b, equal_var=False).pvalue)
    assert_allclose(found["cohens_d"], found["t"] * np.sqrt(2 / 9))


def with_unequal_variances(design):
    rows = scores_of(design)
    return rows | {"score": np.where(rows["group"] == "g00", 3, 1) * rows["score"]}


def test_two_groups_give_welchs_tests_and_their_own_intervals(server):
    rows = with_unequal_variances(({"group": 2}, {"task": 2}, [5, 14]))
    few, many = np.split(rows["score"].reshape(-1, 2), [5])
    result = anova(server, rows, within=["task"], contrasts=["group", "task|group"])
    terms, contrasts = by_term(result, ["group", "task", "group:task"]), table(result, "contrasts")
    pairs = [(few.mean(1), many.mean(1)), (few @ [1, -1], many @ [-1, 1])]
    pairs.append((few @ [1, -1], many @ [1, -1]))
    welch = [stats.ttest_ind(*pair, equal_var=False) for pair in pairs]
    assert_allclose(terms["p"], [each.pvalue for each in welch])
    assert_allclose(terms["error_df"], [each.df for each in welch])
    assert_allclose(terms["pooled_p"], [stats.ttest_ind(*pair).pvalue for pair in pairs])
    paired = [stats.ttest_rel(*each.T).pvalue for each in (few, many)]
    assert_allclose(contrasts["p"], [welch[0].pvalue, *paired])
    lower = [stats.ttest_1samp(each, 0).confidence_interval().low for each in (few, many)]
    assert_allclose(table(result, "cells")["ci_lower"], np.ravel(lower))


def test_several_groups_give_brown_and_forsythes_test_as_in_statsmodels(server, peer):
    rows = with_unequal_variances(({"group": 4}, {}, [4, 9, 17, 6]))

    def compute():
        from statsmodels.stats.oneway import anova_oneway

        test = anova_oneway(rows["score"], rows["group"], use_var="bf")
        return {"f": test.statistic, "df": test.df[0], "error_df": test.df[1], "p": test.pvalue}

    found = table(anova(server, rows, within=[]))
    for column, value in peer(compute).items():
        assert_allclose(found[column], value, rtol=1e-8, err_msg=column)


def test_a_group_of_one_pools_the_variances_and_says_so(server):
    result = anova(server, scores_of(({"group": 3}, MIXED[1], [1, 6, 4])))
    assert_allclose(table(result)["p"], table(result)["pooled_p"])
    assert "variances are pooled" in " ".join(result.notes)


@pytest.mark.parametrize(
    "family, keys", [("effect", ["effect"]), ("level", ["effect", "at"]), ("all", [])]
)
def test_each_family_is_corrected_as_by_scipy(server, family, keys):
    found = table(anova(server, scores_of(MIXED), family=family), "contrasts")
    assert len(set(found["effect"])) == 12
    names = np.array(["|".join(found[key][i] for key in keys) for i in range(len(found["p"]))])
    for name in set(names):
        own = take(found, names == name)
        assert_allclose(own["p_corrected"], stats.false_discovery_control(own["p"]))
        assert set(own["family_size"]) == {len(own["p"])}


def test_more_cells_than_people_are_still_corrected(server):
    """Against Box's formula on the double-centred covariance. afex applies no correction here."""
    rows = scores_of(({}, {"model": 9}, [5]))
    centre = np.eye(9) - 1 / 9
    spread = centre @ np.cov(rows["score"].reshape(5, 9).T) @ centre
    found = table(anova(server, rows, between=[], within=["model"]))
    assert_allclose(found["df"], np.trace(spread) ** 2 / (spread**2).sum())
    assert np.isnan(found["mauchly_p"][0])
    assert "too few participants" in found["note"][0]


def test_scores_that_do_not_vary_have_no_test(server):
    rows = scores_of(({}, {"model": 3}, [5]))
    rows["score"] = 0.1 * rows["participant"] + np.tile([0.1, 0.7, 0.3], 5)
    result = anova(server, rows, between=[], within=["model"])
    for output in ("", "contrasts"):
        assert np.isnan(table(result, output)["p"]).all()
        assert "do not vary" in table(result, output)["note"][0]


def test_no_bit_depends_on_row_order_or_threads_and_no_test_on_the_unit(server, tmp_path):
    rows = scores_of(MIXED)
    first = anova(server, rows)
    with Server(tmp_path, LIKENESS_THREADS=1) as single:
        order = np.random.default_rng(0).permutation(len(rows["score"]))
        assert digests(anova(single, take(rows, order))) == digests(first)
    for unit in (1e-30, 1e30):
        other = anova(server, rows | {"score": (rows["score"] + 100) * unit})
        for output in ("", "contrasts"):
            assert_allclose(table(other, output)["p"], table(first, output)["p"], rtol=1e-8)


@pytest.fixture(scope="module")
def evaluations(server):
    """{(label, fisher_z): the participants of an evaluation}, whose people are numbered from 1."""
    found = {}
    for seed, label in enumerate(["real/seen", "real/recalled", "made/seen", "made/recalled"]):
        people, models = simulate(np.random.default_rng(seed), 8, 7 - seed % 2, 2)
        for z in (False, True):
            result = evaluate(server, people, models, bootstrap="none", permutations=0, fisher_z=z)
            found[label, z] = next(each for each in result.outputs if each.name == "participants")
    return found


def across(server, evaluations, z_labels=(), **fields):
    tables = [
        {"label": label, "digest": output.digest}
        for (label, z), output in evaluations.items()
        if z == (label in z_labels)
    ]
    design = {"label_factors": ["faces", "task"], "within": ["faces,model"], "between": ["task"]}
    return run_job(server, "Anova", tables=tables, **(design | {"separate_groups": True} | fields))


def test_labels_become_factors_and_z_is_never_taken_twice(server, evaluations):
    """Against one long table with distinct ids, transformed by NumPy."""
    parts = []
    for (label, z), output in evaluations.items():
        if not z:
            model, people, score = output.data.table.columns[:3]
            faces, task = label.split("/")
            parts += [
                (faces, task, name, task + person, np.arctanh(r))
                for name, person, r in zip(model.texts, people.texts, score.numbers, strict=True)
            ]
    rows = dict(
        zip(
            ["faces", "task", "model", "participant", "score"],
            zip(*parts, strict=True),
            strict=True,
        )
    )
    expected = table(anova(server, rows, within=["faces", "model"], between=["task"]))
    labels = [label for label, z in evaluations if z]
    for already, fisher_z in [([], True), (labels[:1], True), (labels, True), (labels, False)]:
        result = across(server, evaluations, already, fisher_z=fisher_z)
        assert_allclose(table(result)["sum_of_squares"], expected["sum_of_squares"], rtol=1e-9)
        assert "13 participants, and for these stimuli only, Fisher z" in result.finding
    assert '"real/seen" are Fisher z' in refused(across, server, evaluations, labels[:1])


def test_a_label_factor_may_share_its_name_with_a_column_that_says_nothing(server):
    def f_ratios(**column):
        scores = np.random.default_rng(0).normal(size=(2, 4))
        tables = [
            put_table({"participant": list("abcd"), "score": each} | column, label)
            for label, each in zip(("seen", "recalled"), scores, strict=True)
        ]
        fields = {"tables": tables, "label_factors": ["task"], "within": ["task"]}
        return list(table(run_job(server, "Anova", **fields))["f"])

    assert f_ratios(task=["rating"] * 4) == f_ratios()
    assert '"task" is also a column' in refused(f_ratios, task=list("xxyy"))


def test_z_is_not_taken_twice_after_a_file(server, evaluations, tmp_path):
    def f_ratio(z):
        path = tmp_path / f"{z}.csv"
        path.write_bytes(b"".join(export(server, evaluations["real/seen", z], "csv").values()))
        scores = import_input(server, "table", path)
        return table(run_job(server, "Anova", tables=[scores], within=["model"], fisher_z=True))[
            "f"
        ]

    assert_allclose(f_ratio(True), f_ratio(False))


def test_groups_that_number_their_people_alike_are_not_silently_merged(server, evaluations):
    message = refused(across, server, evaluations, separate_groups=False)
    assert 'Participant "1" is in both "recalled"' in message
    assert "separate_groups" in message
    one_group = {"between": [], "separate_groups": False}
    message = refused(
        across,
        server,
        evaluations,
        label_factors=[],
        within=["model"],
        drop_incomplete=True,
        **one_group,
    )
    assert 'Participant "1" has two scores in one cell' in message
    paired = across(
        server, evaluations, within=["faces,task,model"], drop_incomplete=True, **one_group
    )
    assert "count as one person" in " ".join(paired.notes)
    rows = scores_of(MIXED)
    rows["participant"] %= 5
    assert 'differ in "group"' in refused(anova, server, rows, between=[])
    assert '"group"' in anova(server, rows, between=[], average_over=["group"]).notes[0]


def without(rows, **levels):
    return take(rows, ~np.all([rows[name] == level for name, level in levels.items()], 0))


MISTAKES = {
    "empty cell": (
        {"group": "g01", "model": "m02"},
        {},
        'cell group "g01", task "t00", model "m02" is empty',
    ),
    "empty within cell": ({"task": "t01", "model": "m00"}, {}, 'the term "task:model"'),
    "lacking cell": (
        {"participant": 8, "task": "t01"},
        {},
        'Participant "8" has no score for task "t01", model "m00"',
    ),
    "one level": ({"task": "t01"}, {}, 'factor "task" has only one level, "t00"'),
    "within as between": (
        {},
        {"between": ["task"], "within": ["model"]},
        'between factor "task". If that is one person',
    ),
    "between as within": (
        {},
        {"between": [], "within": ["group"]},
        'one level of the within factor "group"',
    ),
    "twice": ({}, {"between": ["Task"]}, '"task" is used twice'),
    "no factor": ({}, {"between": [], "within": []}, "Name the factors"),
    "typo": ({}, {"within": ["modle"]}, 'Did you mean "model"?'),
    "unused label factor": ({}, {"label_factors": ["set"]}, 'every level of "set"'),
    "short label": (
        {},
        {"label_factors": ["a", "b"], "within": ["a", "b"]},
        'label "scores" needs',
    ),
    "contrast": ({}, {"contrasts": ["model|model"]}, "is no effect"),
    "observed": ({}, {"observed": ["age"]}, '"age" is not a factor'),
    "one each": ({}, {"where": ["participant=1,8,20"]}, 'one participant in each cell of "group"'),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_bad_design_names_the_participant_or_term(server, name):
    removed, fields, expected = MISTAKES[name]
    rows = without(scores_of(MIXED), **removed) if removed else scores_of(MIXED)
    assert expected in refused(anova, server, rows, **fields)


def test_a_level_in_two_spellings_makes_no_further_group(server):
    rows = scores_of(MIXED)
    rows["group"][rows["participant"] == 1] = "G00"
    assert '"group" holds both "G00" and "g00"' in refused(anova, server, rows)


def test_the_command_line_names_the_row_that_has_no_z(server, tmp_path):
    rows = scores_of(MIXED)
    rows["score"][4] = 1.2
    command = [
        "anova",
        write_csv(tmp_path / "s.csv", rows),
        "--within",
        "task,model",
        "--between",
        "group",
    ]
    assert (
        "s.csv, row 6: 1.2 has no Fisher z" in server.cli(*command, "--fisher-z", status=2).stderr
    )
    server.cli(*command, "--out", tmp_path / "out.csv")
    with open(tmp_path / "out.csv") as file:
        written = [float(row["f"]) for row in csv.DictReader(file)]
    assert_allclose(written, table(anova(server, rows))["f"])
    assert (tmp_path / "out.contrasts.csv").exists()
