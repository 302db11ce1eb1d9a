"""Triplet choices, and what predicts false alarms."""

import numpy as np

from tests.support import behaviour, designs, recognition
from tests.support.rdms import put_rdms, table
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
from tests.validity.populations import Population

CHANCE, BETWEEN = Column("Chance", Kind.NULL), Column("Between", Kind.NULL)
POWER, T_CHANCE = Column("Power"), Column("t, chance")
LINEAR, BINOMIAL, CATEGORY_LINEAR, CATEGORY_BINOMIAL = (
    Column(name, Kind.NULL)
    for name in ("Distance, linear", "Distance, binomial", "Category, linear", "Category, binomial")
)
PLAIN = Column("Distance, plain logit")


def triplets(server, rng, case, _):
    population, trials = case
    g = population.geometries(rng)
    people = population.rdms(rng, g, population.preferences(rng))
    choices = np.concatenate([behaviour.simulate_triplets(rng, own, [trials]) for own in people])
    choices[:, 0] = np.repeat(np.arange(len(people)), trials)
    ids = behaviour.stimulus_ids(population.stimuli)
    result = behaviour.run(
        server,
        "CountTriplets",
        behaviour.triplet_trials(choices),
        models=[put_rdms(server, g[name], name, ids) for name in ("unrelated", "a", "b")],
        permutations=PERMUTATIONS,
        resamples=RESAMPLES,
        seed=rng.integers(2**31),
    )
    models = table(result, "models")
    return {
        CHANCE: row_where(models, model="unrelated")["p"],
        T_CHANCE: row_where(models, model="unrelated")["t_p"],
        BETWEEN: p_between(table(result, "contrasts"), "a", "b"),
        POWER: row_where(models, model="a")["p"],
    }


def false_alarms(server, rng, case, _):
    """Images differ in how they lure, and people in their bias, but neither goes with a term."""
    test, study, ids, features, _ = designs.simulate_memory(rng, effect=0, **case)
    result = recognition.memory(
        server,
        test,
        studied=[behaviour.put_table(study, "study")],
        features=[designs.put_features(server, features, ids, "net")],
        fits=["net", "category"],
    )
    linear, binomial = table(result, "fits"), table(result, "binomial_fits")
    return {
        LINEAR: row_where(linear, fit="net")["p"],
        BINOMIAL: row_where(binomial, fit="net")["p"],
        CATEGORY_LINEAR: row_where(linear, fit="category")["p"],
        CATEGORY_BINOMIAL: row_where(binomial, fit="category")["p"],
        PLAIN: row_where(binomial, fit="net")["lr_p"],
    }


def memory_test(people, lists):
    return {"people": people, "images": 60, "studied": 20, "tested": 20, "lists": lists}


PARTS = {
    "triplets": Part(
        one_by_one(triplets),
        {
            "12 × 5, 100 trials each": (Population(12, 5), 100),
            "25 × 15, 60 trials each": (Population(25, 15), 60),
        },
        [CHANCE, BETWEEN, POWER, T_CHANCE],
    ),
    "memory": Part(
        one_by_one(false_alarms),
        {
            "6 people, one list": memory_test(6, 1),
            "20 people, 3 lists": memory_test(20, 3),
            "10 people, a list each": memory_test(10, 12),
        },
        [LINEAR, BINOMIAL, CATEGORY_LINEAR, CATEGORY_BINOMIAL, PLAIN],
    ),
}
