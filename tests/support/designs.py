"""Simulated scores and memory tests, and the peers' analyses of them."""

import itertools

import numpy as np

SIX_POINTS = {"sure_new": 1, "sure_old": 6, "old_from": 4}


def take(rows, which):
    return {name: np.asarray(values)[which] for name, values in rows.items()}


def stack(rows):
    """{column: array} for a list of rows."""
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def simulate_scores(rng, between, within, sizes):
    """A long table without sphericity, for groups of `sizes`. Factors are {name: level count}."""

    def cells(factors):
        levels = ([f"{name[0]}{i:02}" for i in range(count)] for name, count in factors.items())
        return [dict(zip(factors, cell, strict=True)) for cell in itertools.product(*levels)]

    conditions, rows, people = cells(within), [], itertools.count(1)
    mixing = rng.normal(size=(len(conditions),) * 2) * 0.1 / np.sqrt(len(conditions))
    for group, size in zip(cells(between), sizes, strict=True):
        means = rng.normal(0.3, 0.04, len(conditions))
        for person in itertools.islice(people, size):
            scores = means + rng.normal(0, 0.05) + mixing @ rng.normal(size=len(conditions))
            rows += [
                {"participant": person, **group, **condition, "score": score}
                for condition, score in zip(conditions, scores, strict=True)
            ]
    return stack(rows)


def afex_script(between, within, more, options=""):
    """An R script that fits `fit` to the data frame `scores`, and ends with `more`."""
    b, w = (f"c({', '.join(map(repr, names))})" for names in (between, within))
    return f"""
        suppressMessages({{ library(afex); library(emmeans) }})
        quietly <- function(x) suppressMessages(suppressWarnings(x))
        fit <- quietly(aov_ez('participant', 'score', scores,
                              between = {b}, within = {w} {options}))
        {more}"""


def simulate_memory(rng, people, images, studied, tested, lists=3, effect=4.0, item_sd=0.5):
    """Returns (test, study, ids, features, memorability).

    Every fourth person has two recordings. Each recording has one of `lists` random splits of the
    images into studied and new, and tests `tested` of either kind. False alarms fall by `effect`
    with the least distance, and have effects of items and of people besides.
    """
    ids = np.array([f"img{i:04}" for i in range(images)])
    features = rng.normal(size=(images, 12))
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    category = np.array(["cars", "faces", "houses", "tools"])[np.arange(images) % 4]
    memorability, lure = rng.uniform(0.5, 1, images), rng.normal(0, item_sd, images)
    orders = [rng.permutation(images) for _ in range(lists)]
    test, study, recordings = [], [], itertools.count(1)
    for person in range(1, people + 1):
        bias = rng.normal(0, 0.6)
        for recording in itertools.islice(recordings, 1 + (person % 4 == 0)):
            order = orders[recording % lists]
            old, new = order[:studied], order[studied : studied + tested]
            least = (1 - unit[new] @ unit[old].T).min(1)
            shown = np.concatenate([old[:tested], new])
            is_old = np.arange(len(shown)) < min(studied, tested)
            drive = np.concatenate(
                [np.ones(is_old.sum()), lure[new] - effect * (least - least.mean()) - 1]
            )
            rating = np.clip(np.floor(drive + bias + rng.logistic(size=len(shown))) + 4, 1, 6)
            who = {"participant": person, "recording": recording}
            study.append(
                {name: np.full(studied, code) for name, code in who.items()} | {"image": ids[old]}
            )
            test.append(
                {name: np.full(len(shown), code) for name, code in who.items()}
                | {
                    "image": ids[shown],
                    "category": category[shown],
                    "is_old": is_old * 1,
                    "response": rating,
                }
            )
    test, study = (
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for parts in (test, study)
    )
    return test, study, ids, features, memorability


def put_features(server, features, ids, label):
    return server.put_array(features, ["stimulus", "unit"], {"stimulus": list(ids)}) | {
        "label": label
    }


def new_trials(test, study, **distances):
    """The answered new trials, with `alarm` and their least distances by plain search.

    Each of `distances` is (ids, square matrix).
    """
    rows = take(test, (test["is_old"] == 0) & ~np.isnan(test["response"]))
    rows["alarm"] = (rows["response"] >= 4) * 1.0
    for name, (ids, square) in distances.items():
        place = {each: index for index, each in enumerate(ids)}
        rows[name] = np.empty(len(rows["alarm"]))
        for recording in np.unique(rows["recording"]):
            own = rows["recording"] == recording
            old = [place[each] for each in study["image"][study["recording"] == recording]]
            rows[name][own] = square[np.ix_([place[each] for each in rows["image"][own]], old)].min(
                1
            )
    return rows
