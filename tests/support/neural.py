"""Short ways to call neural-rdms, correlate and suppression, and plain references for them."""

import itertools

import numpy as np
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from examples.simulation.eeg import CLASSES, CONDITIONS
from tests.support.operations import put

MECHANISMS = ["fatigue", "sharpening", "none"]
CURVATURES = (0, *np.geomspace(0.5, 256, 37))


def put_timed(server, values, label, attributes=None, rate=50, start=-0.1, **labels):
    """As put(), with a timing on each dimension of times."""
    given = put(server, values, label, attributes, **labels)
    for dimension in given["value"]["array"]["dimensions"]:
        if dimension["name"] in ("time", "train", "test"):
            dimension["timing"] = {"rate": rate, "start": start}
    return given


def put_neural(server, rdms, conditions=CONDITIONS, participants=None):
    """[participant, time, pair] or [participant, train, test, pair]."""
    times = dict.fromkeys(["time"] if rdms.ndim == 3 else ["train", "test"])
    return put_timed(server, rdms, "eeg", participant=participants, **times, pair=conditions)


def put_epochs(server, samples, conditions, runs=None, participant="p1", types=None, **timing):
    trials = {"participant": [participant] * len(samples), "condition": list(conditions)}
    if runs is not None:
        trials["run"] = [str(run) for run in runs]
    attributes = {"trial": trials} | ({"channel": {"type": types}} if types else {})
    return put_timed(
        server, samples, participant, attributes, **timing, trial=None, channel=None, time=None
    )


def put_network(server, rdms, label="net", mechanisms=MECHANISMS, conditions=CONDITIONS, **given):
    """[setting, layer, pair]. Keywords replace the settings' and layers' labels, or add columns."""
    setting = given.pop("setting", mechanisms)
    layer = given.pop("layer", [f"l{index}" for index in range(rdms.shape[1])])
    attributes = {"setting": {"mechanism": mechanisms, **given}}
    return put(server, rdms, label, attributes, setting=setting, layer=layer, pair=conditions)


def reordered(rdms, order):
    """RDMs [..., pair] of the conditions at `order`."""
    places = squareform(np.arange(rdms.shape[-1]))[np.ix_(order, order)]
    return rdms[..., squareform(places)]


def rho_a(x, y):
    size = len(x)
    ranks = stats.rankdata([x, y], axis=1) - (size + 1) / 2
    return 12 * (ranks[0] @ ranks[1]) / (size**3 - size)


def spearman(models, rdms):
    """[..., model], of [model, pair] and [..., pair]."""
    standard = [stats.zscore(stats.rankdata(x, axis=-1), axis=-1) for x in (rdms, models)]
    return standard[0] @ standard[1].T / rdms.shape[-1]


def residuals_about(samples, cells):
    """[trial and time, channel] about each cell's mean, and their degrees of freedom."""
    found = [samples[cells == cell] - samples[cells == cell].mean(0) for cell in np.unique(cells)]
    found = np.concatenate([each for each in found if len(each) > 1])
    df = (len(samples) - len(np.unique(cells))) * samples.shape[2]
    return found.transpose(0, 2, 1).reshape(-1, samples.shape[1]), df


def crossnobis(samples, conditions, runs, precision):
    """[train, test, pair]. A pair's folds are those with both conditions inside and outside."""

    def difference(a, b, among):
        sides = [samples[among & (conditions == each)] for each in (a, b)]
        return sides[0].mean(0) - sides[1].mean(0) if all(map(len, sides)) else None

    pairs = []
    for a, b in itertools.combinations(np.unique(conditions), 2):
        folds = [(difference(a, b, runs != k), difference(a, b, runs == k)) for k in set(runs)]
        products = [u.T @ precision @ v for u, v in folds if u is not None and v is not None]
        pairs.append(np.mean(products, 0) / samples.shape[1])
    return np.stack(pairs, -1)


def toy_network(rng, layers=2, images=8, units=300):
    """[mechanism, layer, pair] over CONDITIONS, from random rectified activations."""

    def repeated(row, mechanism, strength):
        active = np.argsort(-row, kind="stable")[: np.count_nonzero(row)]
        place, factors = np.arange(len(active)) / len(active), np.ones(len(row))
        if mechanism == "fatigue":
            factors[active] = np.minimum(1 - strength + strength * place / 0.9, 1)
        elif mechanism == "sharpening":
            factors[active] = place < 1 - strength
        return row * factors

    found = np.empty((3, layers, 36))
    for layer in range(layers):
        kinds = rng.normal(size=(len(CLASSES), 1, units)) * rng.uniform(0.1, 0.4, (3, 1, 1))
        shown = rng.normal(size=units) + kinds + 0.7 * rng.normal(size=(3, images, units))
        for index, mechanism in enumerate(MECHANISMS):
            rows = [
                repeated(row, mechanism, strength)
                for kind in np.maximum(shown, 0)
                for strength in (0, 0.5, 0.05)
                for row in kind
            ]
            square = squareform(pdist(rows - np.mean(rows, 0), "correlation"))
            blocks = square.reshape(9, images, 9, images).mean((1, 3))
            found[index, layer] = squareform(blocks.round(12), checks=False)
    return found


def repetition_effects(rdms, trained):
    """[participant, mechanism, layer, ...], from [participant, ..., pair] and suppressed models."""
    places = squareform(np.arange(36))
    within = np.array([squareform(places[k : k + 3, k : k + 3]) for k in (0, 3, 6)])
    weights = trained[..., within] - trained[..., within].mean(-1, keepdims=True)
    weights /= np.linalg.norm(weights, axis=(-1, -2), keepdims=True)
    return np.einsum("p...cw,mlcw->pml...", rdms[..., within], weights)


def held_out_fits(rdms, effects, trained, curvatures=CURVATURES):
    """r and curvature, [participant, mechanism], and then r, [participant, mechanism, layer]."""
    people = len(rdms)
    rdms = rdms.reshape(people, -1, 36)
    effects = effects.reshape(people, -1, rdms.shape[1])
    shares = (trained - trained.min(-1, keepdims=True)) / np.ptp(trained, axis=-1, keepdims=True)
    curves = np.stack([1 - np.exp(-k * shares) if k else trained for k in curvatures], 2)
    found = []
    for out in range(people):
        weights = max(np.maximum(np.delete(effects, out, 0).mean(0), 0) ** 2, key=np.sum)
        r = []
        for mean in np.average(rdms, 1, weights):
            has = ~np.isnan(mean)
            r.append(stats.zscore(curves[..., has], -1) @ stats.zscore(mean[has]) / has.sum())
        others = np.delete(r, out, 0).mean(0)
        bent = others.argmax(2)
        of_models = np.take_along_axis(r[out], bent[..., None], 2)[..., 0]
        best = np.arange(len(trained)), others.max(2).argmax(1)
        found.append((of_models[best], np.take(curvatures, bent[best]), of_models))
    return map(np.array, zip(*found, strict=True))
