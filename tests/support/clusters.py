"""Short ways to call cluster-test, and a brute-force reference for it."""

import itertools
from types import SimpleNamespace

import numpy as np
from scipy import ndimage, stats

from tests.support.rdms import table

RATE, START = 50, -0.2
SIGNS = {"above": [1], "below": [-1], "both": [1, -1]}


def put_maps(server, values, dimensions=None, label="maps", rate=RATE, start=START, **labels):
    """By default [participant, time] or [participant, train, test]. Keywords label dimensions."""
    usual = "participant time" if values.ndim == 2 else "participant train test"
    given = server.put_array(values, (dimensions or usual).split(), labels)
    for dimension in given["value"]["array"]["dimensions"]:
        if dimension["name"] in ("time", "train", "test"):
            dimension["timing"] = {"rate": rate, "start": start}
    return given | {"label": label}


def start(server, maps, method="mass", tail="above", family="all", **fields):
    """Runs the job to its Result."""
    maps = put_maps(server, maps) if isinstance(maps, np.ndarray) else maps
    choices = {"method": method, "tail": tail, "family": family}
    fields |= {name: f"cluster_{name}_{word}".upper() for name, word in choices.items()}
    return server.run("ClusterTest", maps=maps if isinstance(maps, list) else [maps], **fields)


def read(server, result):
    """The result, its arrays (the main one as p) and its table of clusters."""
    arrays = {
        output.name or "p": server.read_array(output)
        for output in result.outputs
        if output.data.HasField("array")
    }
    clusters, notes = table(result, "clusters"), " ".join(result.notes)
    return SimpleNamespace(result=result, clusters=clusters, notes=notes, **arrays)


def cluster_test(server, maps, **fields):
    return read(server, start(server, maps, **fields))


def smooth_maps(rng, people, shape, effect=0.0, width=1.5):
    """Noise of unit variance, with an early bump above zero and a late one below."""
    noise = rng.normal(size=(people, *shape))
    noise = ndimage.gaussian_filter(noise, (0, *[width] * len(shape)), mode="wrap")
    places = np.meshgrid(*(np.linspace(0, 1, size) for size in shape), indexing="ij")
    up, down = (np.exp(-sum((each - at) ** 2 for each in places) / 0.04) for at in (0.3, 0.8))
    return noise / noise.std() + effect * (up - down)


def t_values(values):
    n = np.sum(~np.isnan(values), axis=0)
    return np.nanmean(values, axis=0) / np.nanstd(values, axis=0, ddof=1) * np.sqrt(n)


def masses(t, threshold):
    """At each point, the mass of its cluster, or 0."""
    numbers, _ = ndimage.label(t > threshold)
    return np.where(numbers, np.bincount(numbers.ravel(), t.ravel())[numbers], 0)


def enhanced(t, extent_power=0.5, height_power=2):
    """Smith & Nichols's (2009) integral, piece by piece between the points' heights."""
    scores = np.zeros_like(t)
    for low, high in itertools.pairwise([0, *np.unique(t[t > 0])]):
        numbers, _ = ndimage.label(t >= high)
        piece = (high ** (height_power + 1) - low ** (height_power + 1)) / (height_power + 1)
        scores += (numbers > 0) * np.bincount(numbers.ravel())[numbers] ** extent_power * piece
    return scores


def enumerated(values, method="mass", tail="above", threshold=None, **powers):
    """Each point's statistic, and the largest under every flip of the participants' signs."""
    if threshold is None:
        threshold = stats.t.isf(0.05 / len(SIGNS[tail]), np.sum(~np.isnan(values), axis=0) - 1)
    of_side = {
        "mass": lambda t: masses(t, threshold),
        "tfce": lambda t: enhanced(t, **powers),
        "max_t": lambda t: t,
    }[method]

    def statistic(signs):
        t = t_values((values.T * signs).T)
        return np.max([of_side(side * t) for side in SIGNS[tail]], axis=0)

    flips = itertools.product([1, -1], repeat=len(values))
    return statistic(1), np.array([statistic(signs).max() for signs in flips])


def p_values(observed, largest):
    return np.mean(largest >= observed[..., None] - 1e-9, axis=-1)


def by_mne(values, tail="above", permutations=5000, **options):
    """t, each point's p, and the clusters' masses and sizes by falling |mass|."""
    import mne

    sign = sum(SIGNS[tail])
    threshold = (sign or 1) * stats.t.isf(0.05 / len(SIGNS[tail]), len(values) - 1)
    t, clusters, cluster_p, _ = mne.stats.permutation_cluster_1samp_test(
        values, threshold, permutations, sign, out_type="indices", verbose="error", **options
    )
    p = np.ones_like(t)
    for cluster, value in zip(clusters, cluster_p, strict=True):
        p[cluster] = value
    clusters = sorted(clusters, key=lambda cluster: -abs(t[cluster].sum()))
    mass, size = [t[each].sum() for each in clusters], [t[each].size for each in clusters]
    return {"t": t, "p": p, "mass": mass, "size": size}
