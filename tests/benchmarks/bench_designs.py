"""The ANOVA beside afex and emmeans, and recognition memory beside statsmodels and scikit-learn."""

import statistics

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

from tests.benchmarks.bench_statistics import store
from tests.benchmarks.harness import Row, benchmark, race, timed
from tests.support.behaviour import put_table
from tests.support.designs import (
    SIX_POINTS,
    afex_script,
    put_features,
    simulate_memory,
    simulate_scores,
)
from tests.support.operations import run_job
from tests.support.peers import run_r
from tests.support.rdms import table


def anova_row(server, rng, rounds, between, within, sizes, model, target):
    """R times itself, so its start and its libraries do not count."""
    effects = {"model": "~ model", "model|task": "~ model | task", "group|model": "~ group | model"}
    options = ", include_aov = TRUE" * (model == "univariate")
    script = (
        "suppressMessages({ library(afex); library(emmeans) }); start <- Sys.time()"
        + afex_script(
            between,
            within,
            f"""p <- unlist(lapply(c({", ".join(effects.values())}), function(effect) summary(
              pairs(quietly(emmeans(fit, effect, model = '{model}'))),
              by = NULL, adjust = 'fdr')$p.value))
            list(seconds = as.numeric(Sys.time() - start, units = 'secs'), p = p,
                 f = sort(fit$anova_table$F))""",
            options,
        )
    )
    fields = {"between": between, "within": within, "contrasts": effects, "error_model": model}
    fields["group_variances"] = "pooled"
    ours = []
    for _ in range(rounds):
        rows = simulate_scores(rng, between, within, sizes)
        tables = [store(server, "scores", put_table(rows))]
        seconds, result = timed(
            lambda given: run_job(server, "Anova", tables=given, **fields), tables
        )
        ours.append(seconds)
    peer = run_r(script, scores=rows)
    np.testing.assert_allclose(np.sort(table(result)["f"]), peer["f"], rtol=1e-7)
    np.testing.assert_allclose(table(result, "contrasts")["p_corrected"], peer["p"], rtol=1e-6)
    cells = " × ".join(map(str, within.values()))
    work = (
        f"Mixed ANOVA, {model} contrasts, {sum(sizes)} people, {len(sizes)} groups, {cells} cells"
    )
    return Row(work, statistics.median(ours), "afex, emmeans", peer["seconds"][0], target)


@benchmark
def anova(server, rng, rounds):
    small, large = {"task": 2, "model": 3}, {"task": 3, "model": 17}
    yield anova_row(server, rng, rounds, {"group": 2}, small, [20, 19], "multivariate", 2)
    yield anova_row(server, rng, rounds, {"group": 3}, large, [141, 97, 113], "multivariate", 10)
    yield anova_row(
        server, rng, rounds, {"group": 2}, {"task": 3, "model": 8}, [41, 37], "univariate", 10
    )


def memory_row(server, rng, rounds, people, images, studied, tested, models):
    """The peer's robust errors are the plain two-way sandwich, which is less work than ours."""
    names = [f"m{index}" for index in range(models)]
    sets = [
        ["category"],
        *([name] for name in names),
        *(["category", name] for name in names),
        ["category", *names],
    ]

    def draw():
        test, study, ids, base, _ = simulate_memory(rng, people, images, studied, tested)
        features = [
            np.float32(base @ rng.normal(size=(12, 384)) + 3 * rng.normal(size=(images, 384)))
            for _ in names
        ]
        given = {
            "trials": [store(server, "test", put_table(test))],
            "studied": [store(server, "study", put_table(study))],
            "features": [
                store(server, name, put_features(server, each, ids, name))
                for name, each in zip(names, features, strict=True)
            ],
        }
        return pd.DataFrame(test), pd.DataFrame(study), pd.Index(ids), features, given

    def ours(drawn):
        result = run_job(server, "Memory", **drawn[-1], **SIX_POINTS)
        return [
            table(result, output)[column]
            for output, column in [
                ("participants", "roc_area"),
                ("fits", "r_squared"),
                ("binomial_fits", "aic"),
            ]
        ]

    def peer(drawn):
        test, study, ids, features, _ = drawn
        areas = [roc_auc_score(own.is_old, own.response) for _, own in test.groupby("recording")]
        new = test[test.is_old == 0].reset_index()
        places, old = ids.get_indexer(new.image), ids.get_indexer(study.image)
        lists, rows = study.groupby("recording").indices, new.groupby("recording").indices
        terms = {"category": pd.get_dummies(new.category, drop_first=True).to_numpy(float)}
        for name, each in zip(names, features, strict=True):
            unit = each / np.linalg.norm(each, axis=1, keepdims=True)
            square, terms[name] = 1 - unit @ unit.T, np.empty(len(new))
            for recording, own in rows.items():
                terms[name][own] = square[np.ix_(places[own], old[lists[recording]])].min(1)
        alarm, groups = (
            (new.response >= 4).to_numpy(float),
            np.column_stack([places, new.participant]),
        )
        explained, aic = [], []
        for each in sets:
            x = np.column_stack([np.ones(len(new)), *(terms[name] for name in each)])
            items = pd.DataFrame(np.column_stack([alarm, x])).groupby(places).mean().to_numpy()
            explained.append(sm.OLS(items[:, 0], items[:, 1:]).fit().rsquared)
            aic.append(
                sm.Logit(alarm, x).fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups}).aic
            )
        return areas, explained, aic

    def check(ours, peer):
        for found, expected in zip(ours, peer, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)

    seconds = race(rounds, draw, check, ours=ours, peer=peer)
    work = f"Recognition memory, {people} people × {2 * tested} trials, {models} models"
    return Row(
        work,
        seconds["ours"],
        "statsmodels, scikit-learn",
        seconds["peer"],
        10 if seconds["peer"] > 1 else 2,
    )


@benchmark
def memory(server, rng, rounds):
    yield memory_row(server, rng, rounds, 41, 150, 100, 50, 8)
    yield memory_row(server, rng, rounds, 413, 613, 211, 157, 8)
