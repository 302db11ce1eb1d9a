"""Cluster tests, on simulated maps and on the scores of decoding and of neural RDMs.

Each job holds many studies, as separate maps that are each their own family.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import pdist

from tests.support import clusters, decoding
from tests.support.operations import call
from tests.support.rdms import put_rdms
from tests.validity.harness import PERMUTATIONS, Column, Kind, Part, in_batches

METHODS = {
    Column("Mass", Kind.NULL): {},
    Column("Mass, both tails", Kind.NULL): {"tail": "both"},
    Column("TFCE", Kind.NULL): {"method": "tfce"},
    Column("Max t", Kind.NULL): {"method": "max_t"},
}
POWER, POWER_TFCE = Column("Power, mass"), Column("Power, TFCE")
MNE, MNE_POWER = Column("MNE", Kind.PEER), Column("Power, MNE", Kind.PEER)
TIMES = 10  # Of each study's epochs.


def least_p(server, rng, maps, **fields):
    """Of each study in [participant, study, ...]."""
    times = "time" if maps.ndim == 3 else "train test"
    given = clusters.put_maps(server, maps, f"participant study {times}")
    fields |= {"permutations": PERMUTATIONS, "seed": rng.integers(2**31)}
    result = clusters.start(server, given, family="each", **fields)
    return server.read_array(result.outputs[0]).reshape(maps.shape[1], -1).min(1)


@dataclass(frozen=True)
class Maps:
    people: int
    shape: tuple
    width: float = 2  # Of the smoothing, in points.
    missing: float = 0.0
    unequal: bool = False  # Some people are far noisier than others.


def smooth_noise(server, rng, case, studies, peer_studies):
    noise = rng.normal(size=(case.people, studies, *case.shape))
    noise = ndimage.gaussian_filter(noise, (0, 0, *[case.width] * len(case.shape)), mode="wrap")
    noise /= noise.std()
    if case.unequal:
        noise = (noise.T * rng.lognormal(0, 0.7, (studies, case.people))).T
    noise[rng.random(noise.shape) < case.missing] = np.nan
    places = np.meshgrid(*(np.linspace(-1, 1, size) for size in case.shape), indexing="ij")
    signal = noise + 3 / np.sqrt(case.people) * np.exp(-8 * sum(each**2 for each in places))
    found = {column: least_p(server, rng, noise, **fields) for column, fields in METHODS.items()}
    found[POWER] = least_p(server, rng, signal)
    found[POWER_TFCE] = least_p(server, rng, signal, method="tfce")
    if peer_studies and not case.missing:
        for column, maps in ((MNE, noise), (MNE_POWER, signal)):
            found[column] = [
                clusters.by_mne(maps[:, study], permutations=PERMUTATIONS + 1, rng=study)["p"].min()
                for study in range(peer_studies)
            ]
    return found


@dataclass(frozen=True)
class Experiment:
    people: int
    trials: tuple  # Of each condition.
    channels: int = 16

    def epochs(self, server, rng, studies, effect=0.0):
        """Noise that neighbouring channels and times share. The first condition may differ."""
        found = []
        for person in range(self.people):
            which = rng.permutation(np.repeat(np.arange(len(self.trials)), self.trials))
            x = rng.standard_normal((len(which), self.channels + 1, studies, TIMES + 1), np.float32)
            x = x[:, 1:] + x[:, :-1]
            x = (x[..., 1:] + x[..., :-1]) / 2
            x[which == 0] += effect * rng.normal(size=(self.channels, studies, 1))
            x = x.reshape(len(which), self.channels, -1)
            found.append(decoding.put_epochs(server, x, which, f"p{person}"))
        return found


DECODED, DECODED_MAX_T = Column("Mass", Kind.NULL), Column("Max t", Kind.NULL)
DECODED_POWER = Column("Power")


def decoded(server, rng, case, studies, _):
    experiment, fields = case

    def accuracies(effect):
        epochs = experiment.epochs(server, rng, studies, effect)
        scores = decoding.scores(server, *epochs, seed=rng.integers(2**31), **fields)
        return scores.reshape(experiment.people, studies, TIMES)

    noise = accuracies(0)
    return {
        DECODED: least_p(server, rng, noise, chance=0.5),
        DECODED_MAX_T: least_p(server, rng, noise, chance=0.5, method="max_t"),
        DECODED_POWER: least_p(server, rng, accuracies(0.1), chance=0.5),
    }


UNRELATED, RARE, COMMON = (
    Column(name, Kind.NULL) for name in ("Unrelated model", "Rare are far", "Common are far")
)
UNBALANCED = Column("With every trial")


def correlated(server, rng, case, studies, _):
    """Nothing tells the conditions apart. Two of the models go by their numbers of trials."""
    experiment, way = case
    epochs = experiment.epochs(server, rng, studies)
    if way == "accuracy":
        result = decoding.decode(server, *epochs, iterations=10, seed=rng.integers(2**31))
        source = {"accuracies": {"digest": result.outputs[0].digest}}
    else:
        source = {"epochs": epochs, "distance": way}
    rarity = 1 / np.array(experiment.trials)
    rare = pdist(rarity[:, None], lambda a, b: a[0] + b[0])

    def test(models, **fields):
        _, rdms = call(server, "ComputeNeuralRdms", **source, **fields)
        ids = [str(each) for each in range(len(rarity))]
        given = [put_rdms(server, rdm, f"m{i}", ids) for i, rdm in enumerate(models.values())]
        data = {"digest": rdms.outputs[0].digest}
        scores, _ = call(server, "Correlate", data=data, models=given)
        scores = scores.reshape(experiment.people, len(models), studies, TIMES).swapaxes(0, 1)
        return dict(zip(models, [least_p(server, rng, x, chance=0) for x in scores], strict=True))

    found = test(
        {UNRELATED: pdist(rng.normal(size=(len(rarity), 3))), RARE: rare, COMMON: 1 - rare}
    )
    if way != "accuracy":
        found |= test({UNBALANCED: 1 - rare if way == "crossnobis" else rare}, keep_unbalanced=True)
    return found


PARTS = {
    "clusters": Part(
        in_batches(smooth_noise, 100),
        {
            "6 people × 60 times": Maps(6, (60,)),
            "30 × 60": Maps(30, (60,)),
            "18 × 60, white": Maps(18, (60,), width=0),
            "18 × 60, very smooth": Maps(18, (60,), width=8),
            "18 × 60, unequal noise": Maps(18, (60,), unequal=True),
            "18 × 60, 20% missing": Maps(18, (60,), missing=0.2),
            "18 × 20 × 20": Maps(18, (20, 20)),
        },
        [*METHODS, POWER, POWER_TFCE, MNE, MNE_POWER],
    ),
    "decoding": Part(
        in_batches(decoded, 100),
        {
            "6 people, 20 + 20 trials": (Experiment(6, (20, 20)), {"iterations": 20}),
            "18, 10 + 10": (Experiment(18, (10, 10)), {"iterations": 20}),
            "18, 10 + 10, 2 channels": (Experiment(18, (10, 10), 2), {"iterations": 20}),
            "12, 60 + 30 in fives": (Experiment(12, (60, 30)), {"iterations": 20, "average": 5}),
            "12, 20 + 20, 5 folds, AUC": (
                Experiment(12, (20, 20), 4),
                {"iterations": 4, "folds": 5, "score": "auc"},
            ),
            "12, 30 + 15, LDA": (
                Experiment(12, (30, 15), 8),
                {"iterations": 10, "classifier": "lda"},
            ),
        },
        [DECODED, DECODED_MAX_T, DECODED_POWER],
    ),
    "neural": Part(
        in_batches(correlated, 100),
        {
            "crossnobis, 18 people": (Experiment(18, (20, 10, 10) * 2), "crossnobis"),
            "sqeuclidean, 6 people": (Experiment(6, (20, 10, 10) * 2, 8), "sqeuclidean"),
            "accuracy, 10 people": (Experiment(10, (18, 9, 9, 18, 9), 8), "accuracy"),
        },
        [UNRELATED, RARE, COMMON, UNBALANCED],
    ),
}
