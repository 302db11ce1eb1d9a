"""evaluate: a model against zero, against its twin, and against the noise ceiling."""

import contextlib
import io

import numpy as np

from tests.support.rdms import RSATOOLBOX_NAMES, put_rdms, run, table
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

ZERO, BETWEEN, CEILING = (Column(name, Kind.NULL) for name in ("Zero", "Between", "Ceiling"))
COVERAGE = Column("Coverage", Kind.COVERAGE)
POWER_ZERO, POWER_BETWEEN = Column("Power, zero"), Column("Power, between")
T_ZERO, T_BETWEEN = Column("t, zero"), Column("t, between")
PEER_ZERO, PEER_BETWEEN, PEER_CEILING, PEER_POWER_ZERO, PEER_POWER_BETWEEN = PEER_COLUMNS = [
    Column(f"rsatoolbox: {each.title}", Kind.PEER)
    for each in (ZERO, BETWEEN, CEILING, POWER_ZERO, POWER_BETWEEN)
]
CASES = {
    "20 × 5": (Population(20, 5), {}),
    "20 × 20": (Population(20, 20), {}),
    "9 × 18": (Population(9, 18), {}),
    "300 × 3, Pearson": (Population(300, 3), {"measure": "pearson"}),
    "40 × 30": (Population(40, 30), {}),
    "92 × 8": (Population(92, 8), {}),
    "20 × 20, nothing shared": (Population(20, 20, shared=0), {}),
    "20 × 10, ratings, 30% missing": (Population(20, 10, missing=0.3, rounded=True), {}),
    "20 × 10, categories": (Population(20, 10, categories), {}),
    "20 × 10, outliers, Pearson": (Population(20, 10, outliers), {"measure": "pearson"}),
    "60 × 10, outliers, Pearson": (Population(60, 10, outliers), {"measure": "pearson"}),
    "20 × 10, Fisher z": (Population(20, 10), {"measure": "pearson", "fisher_z": True}),
    "20 × 10, cosine": (Population(20, 10), {"measure": "cosine"}),
    "20 × 10, whitened Pearson": (Population(20, 10), {"measure": "whitened-pearson"}),
    "14 × 5, tau-a": (Population(14, 5), {"measure": "tau-a"}),
    "12 × 4, Bures": (Population(12, 4), {"measure": "bures"}),
    "20, one group RDM": (Population(20, 1, same_people=True), {}),
    "20 × 10, over stimuli": (Population(20, 10, same_people=True), {"bootstrap": "stimuli"}),
    "20 × 5, over people": (Population(20, 5, same_stimuli=True), {"bootstrap": "participants"}),
    "20 × 30, over people": (Population(20, 30, same_stimuli=True), {"bootstrap": "participants"}),
}


def draw(rng, population, measure):
    geometries = population.geometries(rng)
    people = population.rdms(rng, geometries, population.preferences(rng))
    models = {name: geometries[name] for name in ("unrelated", "a", "b", "weak")}
    if population.people > 1 and not population.same_stimuli:
        models["pool"] = population.at_the_ceiling(rng, geometries, measure)
    return people, models


def by_rsatoolbox(people, models, measure):
    """Its corrected two-factor bootstrap, which it recommends for new stimuli and people."""
    from rsatoolbox import inference, model, rdm

    fixed = [model.ModelFixed(name, values) for name, values in models.items()]
    with contextlib.redirect_stderr(io.StringIO()):  # Its progress bar.
        result = inference.eval_dual_bootstrap(
            fixed, rdm.RDMs(people), RSATOOLBOX_NAMES[measure], k_pattern=1, k_rdm=1, N=50
        )
    between, zero, ceiling = result.test_all()
    tests = zero[0], between[1, 2], ceiling[4], zero[3], between[1, 3]
    return dict(zip(PEER_COLUMNS, tests, strict=True))


def study(server, rng, case, with_peers):
    population, fields = case
    measure = fields.get("measure", "rho-a")
    people, models = draw(rng, population, measure)
    result = run(
        server,
        "Evaluate",
        data=put_rdms(server, people if len(people) > 1 else people[0]),
        models=[put_rdms(server, list(models.values()), names=models, leading="model")],
        permutations=PERMUTATIONS,
        resamples=RESAMPLES,
        seed=rng.integers(2**31),
        **fields,
    )
    main, pairs = table(result), table(result, "comparisons")
    rows = {name: row_where(main, model=name) for name in models}
    found = {
        BETWEEN: p_between(pairs, "a", "b"),
        COVERAGE: [rows["a"][name] for name in ("mean", "ci_lower", "ci_upper")],
    }
    if not population.same_stimuli:
        found[ZERO] = rows["unrelated"]["p"]
    if "pool" in models:
        found[CEILING] = rows["pool"]["gap_p"]
    if population.people > 1:
        found[T_BETWEEN] = p_between(pairs, "a", "b", "t_p")
    if "pool" in models and measure not in ("cosine", "bures"):
        found[T_ZERO] = rows["unrelated"]["t_p"]
    if population.shared and not population.same_stimuli:
        found |= {POWER_ZERO: rows["weak"]["p"], POWER_BETWEEN: p_between(pairs, "a", "weak")}
    return found | (by_rsatoolbox(people, models, measure) if with_peers else {})


def simulate(server, rng, case, studies, peer_studies):
    """An interval should hold the mean score of all studies of its kind."""
    found = one_by_one(study)(server, rng, case, studies, peer_studies)
    found[COVERAGE] = np.array(found[COVERAGE])
    found[COVERAGE][:, 0] = np.nanmean(found[COVERAGE][:, 0])
    return found


def without_peer(server, rng, case, studies, _):
    return simulate(server, rng, case, studies, 0)


def beside_peer(server, rng, case, _, peer_studies):
    """rsatoolbox takes seconds a study."""
    return simulate(server, rng, case, peer_studies, peer_studies) if peer_studies else {}


PARTS = {
    "models": Part(
        without_peer,
        CASES,
        [ZERO, BETWEEN, CEILING, COVERAGE, POWER_ZERO, POWER_BETWEEN, T_ZERO, T_BETWEEN],
    ),
    "rsatoolbox": Part(
        beside_peer,
        {name: CASES[name] for name in ["20 × 5"]},
        [ZERO, BETWEEN, CEILING, POWER_ZERO, POWER_BETWEEN, *PEER_COLUMNS],
    ),
}
