"""Short ways to call layout, select and verify, and plain references for their figures."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from tests.support.messages import table_input
from tests.support.rdms import put_rdms, table


def choice(kind, word):
    return f"{kind}_{word}".upper().replace("-", "_")


def as_input(server, rdm, label="rdm"):
    return rdm if isinstance(rdm, dict) else put_rdms(server, rdm, label)


def layout(server, rdm, method="tsne", **fields):
    method = choice("layout_method", method)
    return server.run("Layout", rdm=as_input(server, rdm), method=method, **fields)


def select(server, rdms, count, goal="least", method="search", **fields):
    given = [as_input(server, rdm, f"m{index}") for index, rdm in enumerate(rdms)]
    goal, method = choice("selection_goal", goal), choice("selection_method", method)
    return server.run("Select", rdms=given, count=count, goal=goal, method=method, **fields)


def clusters(rng, stimuli, groups=5, units=12, spread=1.0):
    """Points around several centres, and the centre of each."""
    group = np.arange(stimuli) % groups
    return rng.normal(size=(groups, units))[group] + spread * rng.normal(
        size=(stimuli, units)
    ), group


def points(result):
    found = table(result)
    axes = [name for name in found if name in ("x", "y", "z") or name.startswith("axis_")]
    return np.column_stack([found[name] for name in axes])


def fit(result):
    return {name: values[0] for name, values in table(result, "fit").items()}


def affinities(rdm, perplexity):
    """t-SNE's joint probabilities, by bisection. A missing pair's is NaN."""
    squares = squareform(rdm**2, checks=False)
    np.fill_diagonal(squares, np.nan)
    known = ~np.isnan(squares)
    wanted = np.log(perplexity * known.sum(1) / (len(squares) - 1))
    excess = np.nan_to_num((squares - np.nanmin(squares, 1)[:, None]) / np.nanmax(squares))
    low, high = np.full(len(squares), -10.0), np.full(len(squares), 30.0)
    for _ in range(40):
        middle = (low + high) / 2
        exponent = np.exp(middle)[:, None] * excess
        weights = known * np.exp(-np.minimum(exponent, 500))
        p = weights / weights.sum(1)[:, None]
        wide = np.log(weights.sum(1)) + (p * exponent).sum(1) > wanted
        low, high = np.where(wide, middle, low), np.where(wide, high, middle)
    return squareform(np.where(known, p + p.T, np.nan), checks=False) / (2 * len(p))


def divergence(p, places):
    """KL(P || Q) over the pairs that P has."""
    known = ~np.isnan(p)
    p, weights = p[known], 1 / (1 + pdist(places, "sqeuclidean")[known])
    return 2 * p @ np.log(np.maximum(p, 1e-300) * 2 * weights.sum() / weights)


def stress(targets, places):
    known = ~np.isnan(targets)
    distances = pdist(places)[known]
    return np.linalg.norm(distances - targets[known]) / np.linalg.norm(distances)


def pairs_table(**columns):
    return table_input("pairs", **columns)
