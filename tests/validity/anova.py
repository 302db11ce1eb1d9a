"""The mixed ANOVA, on scores whose means differ only by task."""

from dataclasses import dataclass

import numpy as np

from tests.support.behaviour import put_table
from tests.support.operations import run_job
from tests.support.rdms import table
from tests.validity.harness import Column, Kind, Part, one_by_one, row_where

WITHIN, BETWEEN, INTERACTION, PAIRED, UNPAIRED = (
    Column(name, Kind.NULL)
    for name in ("Within", "Between", "Interaction", "Paired contrast", "Group contrast")
)
COVERAGE, POWER = Column("Coverage", Kind.COVERAGE), Column("Power")
POOLED, POOLED_POWER = Column("afex, between"), Column("Power, afex")
TASK_EFFECT = 0.3


@dataclass(frozen=True)
class Design:
    sizes: tuple
    spreads: tuple = (1, 1, 1)
    layers: int = 4
    smoothness: float = 0.8  # The correlation of neighbouring layers' noise.
    skewed: bool = False


def scores(rng, design):
    """Long, with two tasks. Later layers vary more."""
    group = np.repeat(np.arange(len(design.sizes)), design.sizes)
    shape, layer = (len(group), 2, design.layers), np.arange(design.layers)
    noise = (rng.gamma(4, size=shape) - 4) / 2 if design.skewed else rng.normal(size=shape)
    covariance = design.smoothness ** np.abs(layer[:, None] - layer)
    values = noise @ np.linalg.cholesky(covariance).T * np.linspace(0.5, 1.5, design.layers)
    values = (values + rng.normal(size=(len(group), 1, 1))).T * np.take(design.spreads, group)
    person, task, layer = np.indices(shape).reshape(3, -1)
    return {
        "participant": person,
        "group": [f"g{each}" for each in group[person]],
        "task": [f"t{each}" for each in task],
        "layer": [f"l{each}" for each in layer],
        "score": values.T.ravel() + TASK_EFFECT * task,
    }


def study(server, rng, design, _):
    between = ["group"] if len(design.sizes) > 1 else []
    result = run_job(
        server,
        "Anova",
        tables=[put_table(scores(rng, design))],
        within=["task", "layer"],
        between=between,
        contrasts=["layer", *between],
    )
    terms, contrasts, cells = table(result), table(result, "contrasts"), table(result, "cells")
    found = {
        WITHIN: row_where(terms, term="layer")["p"],
        PAIRED: row_where(contrasts, a="l0", b="l1")["p"],
        COVERAGE: [0, cells["ci_lower"][0], cells["ci_upper"][0]],
        POWER: row_where(terms, term="task")["p"],
        POOLED_POWER: row_where(terms, term="task")["pooled_p"],
    }
    if between:
        found[BETWEEN] = row_where(terms, term="group")["p"]
        found[POOLED] = row_where(terms, term="group")["pooled_p"]
        found[INTERACTION] = row_where(terms, term="group:layer")["p"]
        found[UNPAIRED] = row_where(contrasts, a="g0", b="g1")["p"]
    return found


PARTS = {
    "anova": Part(
        one_by_one(study),
        {
            "5 people": Design((5,)),
            "40 people, 12 layers": Design((40,), layers=12),
            "5 + 5": Design((5, 5)),
            "20 + 19": Design((20, 19)),
            "20 + 19, skewed": Design((20, 19), skewed=True),
            "8 + 24": Design((8, 24)),
            "8 + 24, the few twice as variable": Design((8, 24), (2, 1)),
            "5 + 10 + 30, s.d. 3, 2, 1": Design((5, 10, 30), (3, 2, 1)),
            "15 + 15 + 15, s.d. 3, 1, 1": Design((15, 15, 15), (3, 1, 1)),
        },
        [WITHIN, BETWEEN, INTERACTION, PAIRED, UNPAIRED, COVERAGE, POWER, POOLED, POOLED_POWER],
    )
}
