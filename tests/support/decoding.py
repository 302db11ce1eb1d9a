"""Simulated epochs, short ways to decode them, and a plain replay of the splits that were used."""

from collections import defaultdict

import numpy as np
from scipy.optimize import minimize

from tests.support.messages import output
from tests.support.server import columns

ENUMS = {
    "split": "trial_split",
    "classifier": "classifier_kind",
    "score": "decoding_score",
    "scaling": "channel_scaling",
}


def simulate(rng, counts, channels, times, effect=1.0, dtype=np.float64):
    """Trials in random order, and their conditions (a, b, ...), which differ in the later half."""
    which = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    x = rng.standard_normal((len(which), channels, times), dtype)
    patterns = effect * rng.standard_normal((len(counts), channels, 1), dtype) / channels**0.5
    x[:, :, times // 2 :] += patterns[which]
    return x, np.array([chr(ord("a") + index) for index in which])


def put_epochs(server, x, conditions, label="p1", **attributes):
    """An Input of epochs at 100 Hz from 0 s. Keywords are further attributes of the trials."""
    given = server.put_array(x, ["trial", "channel", "time"])
    trials, _, time = given["value"]["array"]["dimensions"]
    trials["attributes"] = [
        {"name": name, "texts": [str(value) for value in values]}
        for name, values in {"condition": conditions, **attributes}.items()
    ]
    time["timing"] = {"rate": 100}
    return given | {"label": label}


def decode(server, *epochs, **fields):
    """Runs Decode, with choices spelt as people type them: split="k-fold"."""
    for name in set(ENUMS) & set(fields):
        fields[name] = f"{ENUMS[name]}_{fields[name]}".upper().replace("-", "_")
    return server.run("Decode", epochs=epochs, **fields)


def scores(server, *epochs, **fields):
    return server.read_array(output(decode(server, *epochs, **fields)))


def splits(result):
    """{(iteration, fold): {side: (trials [sample, averaged], conditions, rows)}} of one contrast.

    The test side's rows are its rows in the decisions.
    """
    table = columns(output(result, "splits"))
    found = defaultdict(lambda: defaultdict(list))
    tested = 0
    names = ("iteration", "fold", "side", "condition", "trials")
    for iteration, fold, side, condition, trials in zip(*map(table.get, names), strict=True):
        places = [int(trial) - 1 for trial in trials.split()]
        found[iteration, fold][side].append((places, condition, tested))
        tested += side == "test"
    return {
        key: {side: tuple(map(np.array, zip(*rows, strict=True))) for side, rows in sides.items()}
        for key, sides in found.items()
    }


def svm(train, positive, cost=1.0):
    """The weights and bias of the SVM, from its dual problem. Some multiplier must be free."""
    sign = np.where(positive, 1.0, -1.0)
    signed = train * sign[:, None]
    gram = signed @ signed.T
    alpha = minimize(
        lambda a: (a @ gram @ a / 2 - a.sum(), gram @ a - 1),
        np.zeros(len(sign)),
        jac=True,
        method="SLSQP",
        bounds=[(0, cost)] * len(sign),
        constraints={"type": "eq", "fun": lambda a: a @ sign, "jac": lambda _: sign},
        options={"ftol": 1e-14},
    ).x
    weights = alpha @ signed
    free = (alpha > 1e-6) & (alpha < cost - 1e-6)
    return weights, np.mean(sign[free] - train[free] @ weights)


def replay(x, result, first, fit=svm, standardise=True):
    """The decisions [sample, train, test] that fit(train, positive) gives on a result's splits."""
    samples = output(result, "decisions").data.array.dimensions[0].size
    decisions = np.full((samples, x.shape[2], x.shape[2]), np.nan)
    for split in splits(result).values():
        train, test = (x[split[side][0]].mean(1) for side in ("train", "test"))
        for time in range(x.shape[2]):
            mean = train[..., time].mean(0)
            scale = train[..., time].std(0) if standardise else 1
            weights, bias = fit((train[..., time] - mean) / scale, split["train"][1] == first)
            decisions[split["test"][2], time] = (weights / scale) @ (test - mean[:, None]) + bias
    return decisions


def score_of(decisions, result, first, auc=False):
    """The mean over a result's splits of the balanced accuracy or AUC, with ties half right."""
    each, decisions = [], decisions.astype(float)
    for split in splits(result).values():
        _, conditions, rows = split["test"]
        ones, others = decisions[rows[conditions == first]], decisions[rows[conditions != first]]
        if auc:
            each.append(np.sign(ones[:, None] - others).mean((0, 1)))
        else:
            each.append((np.sign(ones).mean(0) - np.sign(others).mean(0)) / 2)
    return (1 + np.mean(each, 0)) / 2
