"""Partial correlations, regression, fitted models and `compare`, where models overlap."""

import numpy as np

from tests.support.fitting import crossvalidate, regress
from tests.support.rdms import evaluate, put_rdms, run, table
from tests.validity.harness import (
    PERMUTATIONS,
    RESAMPLES,
    Column,
    Kind,
    Part,
    one_by_one,
    p_between,
    row_where,
)
from tests.validity.populations import Population, categories, outliers

PARTIAL, WEIGHT, R_SQUARED = (Column(name, Kind.NULL) for name in ("Partial", "Weight", "R²"))
WEIGHT_COVERAGE = Column("Coverage, weight", Kind.COVERAGE)
POWER_PARTIAL, POWER_WEIGHT = Column("Power, partial"), Column("Power, weight")
PARAMETRIC_PARTIAL, PARAMETRIC_WEIGHT = Column("ppcor"), Column("lm")
WEIGHTED, BEST, FITTED_TWINS = (
    Column(name, Kind.NULL) for name in ("Weighted, zero", "Best layer, zero", "Between")
)
POWER_FITTED = Column("Power, weighted")
PERMUTED, RESAMPLED, HELD = (
    Column(name, Kind.NULL) for name in ("By permutation", "By bootstrap", "Partial")
)
POWER_PERMUTED, PARAMETRIC = Column("Power"), Column("Pairs as n")
CASES = {
    "20 × 5": Population(20, 5),
    "9 × 18": Population(9, 18),
    "40 × 20": Population(40, 20),
    "92 × 4": Population(92, 4),
    "20 × 20, nothing shared": Population(20, 20, shared=0),
    "20 × 10, ratings, 30% missing": Population(20, 10, missing=0.3, rounded=True),
    "30 × 10, categories": Population(30, 10, categories),
    "30 × 10, outliers": Population(30, 10, outliers),
}


def draw(rng, population):
    """`bystander` goes with the people's RDMs only because it is partly `a`."""
    geometries = population.geometries(rng)
    people = population.rdms(rng, geometries, population.preferences(rng))
    return people, geometries | {"bystander": geometries["a"] + geometries["unrelated"]}


def held_constant(server, rng, population, _):
    people, g = draw(rng, population)
    if not all(np.ptp(each) for each in g.values()):  # One category took all the stimuli.
        return {}
    models, options = [g["a"], g["bystander"], g["b"]], {"resamples": RESAMPLES}
    options["seed"] = rng.integers(2**31)
    partial = table(evaluate(server, people, models, partial=True, measure="pearson", **options))
    weights = table(regress(server, people, models, **options), "coefficients")
    weights = {name: each[weights["step"] == weights["step"][-1]] for name, each in weights.items()}
    null, real = row_where(weights, term="m1"), row_where(weights, term="m2")
    unrelated = [g["unrelated"], population.geometry(rng, population.stimuli)]
    found = {
        PARTIAL: row_where(partial, model="m1")["p"],
        PARAMETRIC_PARTIAL: row_where(partial, model="m1")["parametric_p"],
        WEIGHT: null["p"],
        PARAMETRIC_WEIGHT: null["parametric_p"],
        WEIGHT_COVERAGE: [population.shared / 2, real["ci_lower"], real["ci_upper"]],
        R_SQUARED: table(regress(server, people, unrelated, **options))["p"][-1],
    }
    if population.shared:
        found |= {POWER_PARTIAL: row_where(partial, model="m2")["p"], POWER_WEIGHT: real["p"]}
    return found


def fitted(server, rng, population, _):
    """Two networks, each with one of the twins among its layers, and one with neither."""
    people, g = draw(rng, population)

    def network(label, first):
        layers = [first, *(population.geometry(rng, population.stimuli) for _ in range(2))]
        return put_rdms(server, layers, label, names=["l1", "l2", "l3"], leading="layer")

    unrelated = network("unrelated", g["unrelated"])
    result = crossvalidate(
        server,
        people,
        g["a"][None],
        weighted=[unrelated, network("a", g["a"]), network("b", g["b"])],
        best=[unrelated],
        resamples=RESAMPLES // 2,
        seed=rng.integers(2**31),
    )
    main = table(result)
    found = {
        WEIGHTED: row_where(main, model="unrelated (weighted)")["p"],
        BEST: row_where(main, model="unrelated (best)")["p"],
        FITTED_TWINS: p_between(table(result, "comparisons"), "a (weighted)", "b (weighted)"),
    }
    if population.shared:
        found[POWER_FITTED] = row_where(main, model="a (weighted)")["p"]
    return found


def compared(server, rng, population, _):
    people, g = draw(rng, population)
    models = put_rdms(server, [g["unrelated"], g["a"], g["bystander"]], leading="model")
    fields = {"rdms": [put_rdms(server, people[0])], "against": [models]}
    fields |= {"measure": "pearson", "seed": rng.integers(2**31)}
    permuted = table(run(server, "Compare", **fields, permutations=PERMUTATIONS))
    resampled = table(run(server, "Compare", **fields, resamples=RESAMPLES))
    covariates = [put_rdms(server, g["a"], "a")]
    held = table(run(server, "Compare", **fields, resamples=RESAMPLES, covariates=covariates))
    return {
        PERMUTED: permuted["p"][0],
        RESAMPLED: resampled["p"][0],
        HELD: held["p"][2],
        POWER_PERMUTED: permuted["p"][1],
        PARAMETRIC: permuted["parametric_p"][0],
    }


PARTS = {
    "regression": Part(
        one_by_one(held_constant),
        CASES,
        [PARTIAL, WEIGHT, R_SQUARED, WEIGHT_COVERAGE, POWER_PARTIAL, POWER_WEIGHT]
        + [PARAMETRIC_PARTIAL, PARAMETRIC_WEIGHT],
    ),
    "fitted": Part(
        one_by_one(fitted),
        {
            "20 × 5": Population(20, 5),
            "40 × 6": Population(40, 6),
            "20 × 8, nothing shared": Population(20, 8, shared=0),
            "20 × 8, ratings, 30% missing": Population(20, 8, missing=0.3, rounded=True),
        },
        [WEIGHTED, BEST, FITTED_TWINS, POWER_FITTED],
    ),
    "compare": Part(
        one_by_one(compared),
        {
            "9 stimuli": Population(9, 1, same_people=True),
            "60 stimuli": Population(60, 1, same_people=True),
            "30, outliers": Population(30, 1, outliers, same_people=True),
            "20, ratings, 30% missing": Population(
                20, 1, missing=0.3, rounded=True, same_people=True
            ),
        },
        [PERMUTED, RESAMPLED, HELD, POWER_PERMUTED, PARAMETRIC],
    ),
}
