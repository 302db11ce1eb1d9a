"""Simulated trials of similarity experiments, and short ways to hand them to the server."""

import csv
import itertools

import numpy as np
from scipy.spatial.distance import pdist, squareform

from tests.support import rdms
from tests.support.messages import output, table_input


def stimulus_ids(count):
    return [f"item{index + 1}" for index in range(count)]


def by_column(names, rows):
    return dict(zip(names.split(), map(list, zip(*rows, strict=True)), strict=True))


def put_table(columns, label="trials"):
    """An Input for {name: values}."""
    return table_input(label, **columns)


def write_csv(path, columns):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def import_input(server, content, path, **fields):
    return {"digest": server.import_path(content, path, **fields).digest, "label": path.stem}


def shuffled(rng, columns):
    order = rng.permutation(len(next(iter(columns.values()))))
    return {name: [values[row] for row in order] for name, values in columns.items()}


def run(server, method, trials, **fields):
    """`trials` is {name: values}, an Input or a list of those."""
    given = trials if isinstance(trials, list) else [trials]
    inputs = [each if "label" in each else put_table(each) for each in given]
    return rdms.run(server, method, trials=inputs, **fields)


def values(server, result, name=""):
    return server.read_array(output(result, name))


def labels(result, name=""):
    return {each.name: list(each.labels) for each in output(result, name).data.array.dimensions}


def simulate_ratings(rng, stimuli, people, missing=0.0):
    """Ratings from 1 to 7 [person, pair], higher for less alike, with NaN for no answer."""
    truth = pdist(rng.normal(size=(stimuli, 3)))
    biases = rng.normal(0, 0.5, (people, 1))
    noisy = 1.6 * truth + biases + rng.normal(size=(people, len(truth)))
    return np.where(rng.random(noisy.shape) < missing, np.nan, np.clip(np.round(noisy), 1, 7))


def rating_trials(ratings):
    """A long table, in which every other participant saw each pair the other way round."""
    ids = stimulus_ids(len(squareform(ratings[0], checks=False)))
    rows = [
        (f"p{person + 1}", *pair[:: -1 if person % 2 else 1], rating)
        for person, own in enumerate(ratings)
        for pair, rating in zip(itertools.combinations(ids, 2), own, strict=True)
    ]
    return by_column("participant a b rating", rows)


def simulate_arrangements(rng, stimuli, people, trials):
    """Positions in an arena of diameter 1. The first trial has all stimuli, the others subsets."""
    ids, points, rows = stimulus_ids(stimuli), rng.normal(size=(stimuli, 3)), []
    for person, trial in itertools.product(range(people), range(trials)):
        shown = rng.permutation(stimuli)[: rng.integers(3, stimuli // 3 + 4) if trial else stimuli]
        centred = points[shown] - points[shown].mean(0)
        flat = centred[:, rng.permutation(3)[:2]] + rng.normal(0, 0.2, (len(shown), 2))
        flat *= 0.48 / np.linalg.norm(flat, axis=1).max()
        rows += [
            (f"p{person + 1}", trial + 1, ids[i], *xy) for i, xy in zip(shown, flat, strict=True)
        ]
    return by_column("participant trial stimulus x y", rows)


def trial_distances(positions, participant, stimuli):
    """[trial, pair], with NaN for the pairs that a trial did not show."""
    ids, trials = {name: index for index, name in enumerate(stimulus_ids(stimuli))}, {}
    for who, trial, stimulus, x, y in zip(*positions.values(), strict=True):
        if who == participant:
            trials.setdefault(trial, np.full((stimuli, 2), np.nan))[ids[stimulus]] = x, y
    return np.array([pdist(points) for points in trials.values()])


def simulate_triplets(rng, truth, counts):
    """Noisy choices [trial, (person, x, y, z)], sorted so that y is nearer the target x than z."""
    square, people = squareform(truth), np.repeat(np.arange(len(counts)), counts)
    x, y, z = np.argsort(rng.random((len(people), len(square))), axis=1)[:, :3].T
    swap = square[x, y] - square[x, z] > rng.normal(0, 0.8, len(people))
    return np.column_stack([people, x, np.where(swap, z, y), np.where(swap, y, z)])


def triplet_trials(choices, names="participant head winner loser"):
    rows = [(f"p{who + 1}", *(f"item{each + 1}" for each in shown)) for who, *shown in choices]
    return by_column(names, rows)
