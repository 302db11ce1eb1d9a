"""The mapper's arithmetic, against PyTorch's autograd and Adam, and NumPy's least squares."""

import functools
import itertools
import math

import numpy as np
import pytest
import torch

from tests.support.jobs import digests
from tests.support.mappers import (
    BRIEF,
    GENERATOR,
    NETWORK,
    Reference,
    fit,
    held_out,
    mapped,
    names,
    photos_of,
    put,
    record_of,
    simulate,
    stored,
    to_normal,
)
from tests.support.messages import output
from tests.support.server import Server, columns
from tests.support.training import random_words, shuffled, weights_of

BATCHES, HOLD_OUT, JITTER = 54, 55, 57
JITTER_STARTS = 1 << 16
STATE = "optimizer.safetensors"


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home"), LIKENESS_DEVICE="cpu-portable") as running:
        yield running


def relative_error(ours, expected):
    return np.linalg.norm(ours - expected) / np.linalg.norm(expected)


def reference_of(server, fitted):
    return Reference(weights_of(server, output(fitted)), record_of(server, fitted)["options"])


@functools.cache
def jitter_pool():
    words = itertools.islice(random_words(0, JITTER, 0), 2 * (JITTER_STARTS + 200))
    first, second = np.array([(word >> 11) / 2**53 for word in words]).reshape(-1, 2).T
    return torch.tensor(np.sqrt(-2 * np.log1p(-first)) * np.cos(2 * np.pi * second))


def penalties_of(state, scores):
    """[flow, direction], from their places on the scale."""
    places = state["penalties"].double()
    penalties = 10 ** (places / 3 - 3) * scores.square().sum(0).mean()
    return penalties.masked_fill(places == 25, 1e30)


def training_points(reference, state, features, latents, folds=None):
    """Each face's residual under a ridge regression on all the other folds, by brute force."""
    folds = torch.arange(len(features)) if folds is None else torch.tensor(folds)
    scores, seen = reference.conditions(features)
    targets = torch.tensor(latents).double().transpose(0, 1) @ reference.tensors["latents.basis"]
    design = torch.cat([scores, torch.ones(len(scores), 1)], 1)
    ridge = torch.diag(torch.tensor([1.0] * scores.shape[1] + [0.0])).double()
    penalties = penalties_of(state, scores)
    points = torch.empty_like(targets)
    for penalty in penalties.unique():
        for face in range(len(scores)):
            others = folds != folds[face]
            gram = design[others].T @ design[others] + penalty * ridge
            weights = design[others] @ torch.linalg.solve(gram, design[face])
            residuals = targets[:, face] - weights @ targets[:, others]
            points[:, face] = torch.where(penalties == penalty, residuals, points[:, face])
    return points / reference.tensors["latents.deviation"][:, None], seen


SHAPES = {
    "small and odd": ((2, 7), {"hidden_units": 5, "couplings": 3, "batch_size": 12}),
    "over a panel": ((1, 135), {"hidden_units": 70, "batch_size": 37, "components": 0}),
    "one face": ((3, 2), {"hidden_units": 64, "couplings": 2, "batch_size": 1}),
}


@pytest.mark.parametrize("which", ["server", "portable"])
@pytest.mark.parametrize("case", SHAPES)
def test_gradients_and_adams_steps_match_pytorch(request, which, case):
    server = request.getfixturevalue(which)
    shape, options = SHAPES[case]
    features, latents = simulate(np.random.default_rng(1), 30, 9, shape, noise=0.3)
    options = options | {"steps": 6, "decay_step": 4, "learning_rate": 0.003, "weight_decay": 2}
    options |= {"held_out_share": 0, "directions": shape[1]}
    start = fit(server, features, latents, until_step=0, **options)
    end = fit(server, features, latents, **options)

    order = shuffled(range(30), 0, 0, HOLD_OUT)
    reference = reference_of(server, start)
    state = weights_of(server, output(start, "checkpoint"), STATE)
    points, seen = training_points(reference, state, features[order], latents[order])
    scale = state["jitter"] / reference.tensors["latents.deviation"][:, None]
    weights = {name: each.clone().requires_grad_() for name, each in reference.flows.items()}
    adam = torch.optim.AdamW(weights.values(), 0.003, weight_decay=2)
    for step in range(1, 7):
        words = random_words(0, BATCHES, step)
        draws = [
            (next(words) * 30 >> 64, next(words) * JITTER_STARTS >> 64)
            for _ in range(options["batch_size"])
        ]
        faces = [face for face, _ in draws]
        jitter = torch.stack([jitter_pool()[first : first + shape[1]] for _, first in draws])
        z, log_determinant = to_normal(weights, points[:, faces] + scale * jitter, seen[faces])
        adam.param_groups[0]["lr"] = 0.003 if step <= 4 else 0.0003
        adam.zero_grad()
        (z.square().sum(-1) / 2 - log_determinant).mean(1).sum().backward()
        adam.step()

    ours = weights_of(server, output(end))
    moments = weights_of(server, output(end, "checkpoint"), STATE)
    for name, expected in weights.items():
        begun = reference.flows[name]
        assert (
            relative_error((ours[name] - begun).numpy(), (expected - begun).detach().numpy()) < 5e-3
        )
        for kind, key in (("mean", "exp_avg"), ("square", "exp_avg_sq")):
            theirs = adam.state[expected][key].numpy()
            assert relative_error(moments[f"{kind}.{name}"].numpy(), theirs) < 2e-3, name


def test_portable_path_trains_as_the_tuned_one_does_and_resumes(server, portable):
    """cpu-portable runs the code of --device cuda. The rate is low, so rounding does not grow."""
    features, latents = simulate(np.random.default_rng(8), 210, shape=(3, 13))
    options = BRIEF | {"steps": 60, "learning_rate": 3e-4, "weight_decay": 0.1, "keep_last": True}
    pairs = features[:200], latents[:200]
    tuned, plain = (fit(each, *pairs, **options) for each in (server, portable))
    assert "cpu-portable" in plain.provenance.device
    ridge = mapped(server, fit(server, *pairs, steps=0), features[200:])
    moved = mapped(server, tuned, features[200:]) - ridge
    assert np.abs(moved).max() > 0.003
    assert relative_error(mapped(portable, plain, features[200:]) - ridge, moved) < 0.01
    curves = [columns(output(each, "likelihood"))["log_likelihood"] for each in (tuned, plain)]
    np.testing.assert_allclose(*curves, atol=1e-3)
    part = stored(fit(portable, *pairs, until_step=23, **options), "checkpoint")
    assert digests(fit(portable, *pairs, resume=part, **options)) == digests(plain)


@pytest.mark.parametrize(("count", "width"), [(23, 9), (4, 30)])
def test_variances_are_those_of_identities_that_a_regression_has_not_seen(server, count, width):
    rng = np.random.default_rng(9)
    people = np.repeat(range(count), rng.integers(1, 7, count))
    features, latents = photos_of(rng, people, width, (2, 5), known=0.9)
    given = put(server, features, NETWORK, person=[str(each) for each in people])
    options = {"identity_column": "person", "held_out_share": 0, "steps": 0}
    fitted = fit(server, given, latents, **options)
    reference = reference_of(server, fitted)
    state = weights_of(server, output(fitted, "checkpoint"), STATE)
    assert (state["penalties"] < 25).any()
    places, folds = np.argsort(shuffled(range(count), 0, 0, HOLD_OUT)), min(count, 10)
    fold = np.searchsorted(np.arange(folds) * count // folds, places[people], side="right")
    points, _ = training_points(reference, state, features, latents, fold)
    jitter = state["jitter"] / reference.tensors["latents.deviation"]
    np.testing.assert_allclose(points.square().mean(1) + jitter.square(), 1, atol=1e-3)


def test_mapper_does_not_learn_identities_by_heart(server):
    """With more units than people, a regression can tell each person's latent exactly."""
    people = np.repeat(range(160), 8)
    features, latents = photos_of(np.random.default_rng(10), people, 100, (2, 11))
    given = put(server, features[:640], NETWORK, person=[str(each) for each in people[:640]])
    squares, errors = {}, {}
    for column in ("person", ""):
        fitted = fit(server, given, latents[:640], identity_column=column, **BRIEF)
        squares[column] = (score(server, fitted, features[640:], latents[640:])[1] ** 2).mean()
        errors[column] = ((mapped(server, fitted, features[640:]) - latents[640:]) ** 2).mean()
    assert 0.5 < squares["person"] < 1.3
    assert squares[""] > 2
    assert errors["person"] < min(0.75 * latents.var(0).mean(), 0.75 * errors[""])


@pytest.fixture(scope="module")
def bent(server):
    """A mapper whose flows are far from the identity, and new pairs."""
    features, latents = simulate(np.random.default_rng(2), 406, shape=(2, 11))
    options = {"steps": 300, "hidden_units": 32, "learning_rate": 0.005, "directions": 7}
    fitted = fit(server, features[:400], latents[:400], keep_last=True, **options)
    return fitted, features[400:], latents[400:]


def score(server, fitted, features, latents):
    result = server.run(
        "ScoreLatents",
        mapper=stored(fitted),
        features=put(server, features, NETWORK, names(len(features), "new")),
        latents=put(server, latents, GENERATOR, names(len(latents), "new")),
    )
    return columns(output(result))["log_likelihood"], server.read_array(output(result, "z"))


def test_likelihood_has_the_determinant_of_autograds_jacobian(server, bent):
    fitted, features, latents = bent
    reference = reference_of(server, fitted)
    likelihoods, z = score(server, fitted, features, latents)
    whitening = -reference.tensors["latents.deviation"].log().sum()
    for face, latent in enumerate(torch.tensor(latents).double()):
        whole = functools.partial(reference.z, features=features[face : face + 1])
        jacobian = torch.autograd.functional.jacobian(whole, latent[None]).reshape(22, 22)
        log_determinant = jacobian.slogdet()[1]
        assert abs(log_determinant - whitening) > 0.1
        expected = torch.distributions.Normal(0.0, 1.0).log_prob(whole(latent[None])).sum()
        assert likelihoods[face] == pytest.approx(expected + log_determinant, abs=1e-3)
        np.testing.assert_allclose(z[face], whole(latent[None])[0], atol=1e-4)


def test_flows_invert(server, bent):
    fitted, features, _ = bent
    reference = reference_of(server, fitted)
    features = np.tile(features, (20, 1))
    recovered = {}
    for temperature in (0, 0.5, 1):
        latents = mapped(server, fitted, features, temperature=temperature)
        recovered[temperature] = score(server, fitted, features, latents)[1]
        expected = reference.z(torch.tensor(latents).double(), features)
        np.testing.assert_allclose(recovered[temperature], expected, atol=1e-4)
    np.testing.assert_allclose(recovered[0], 0, atol=1e-4)
    np.testing.assert_allclose(recovered[0.5], recovered[1] / 2, atol=1e-4)
    assert abs(recovered[1].mean()) < 0.06
    assert recovered[1].std() == pytest.approx(1, abs=0.05)


def test_flows_of_the_studys_width_invert(server):
    features, latents = simulate(np.random.default_rng(14), 610, 512, (1, 512), causes=12)
    options = {"steps": 300, "components": 0, "directions": 512, "keep_last": True}
    fitted = fit(server, features[:600], latents[:600], **options)
    drawn = mapped(server, fitted, features[600:], temperature=1)
    z = score(server, fitted, features[600:], drawn)[1]
    ridge = fit(server, features[:600], latents[:600], steps=0)  # It draws the same z.
    straight = mapped(server, ridge, features[600:], temperature=1)
    assert np.abs(drawn - straight).max() > 0.1
    np.testing.assert_allclose(z, score(server, ridge, features[600:], straight)[1], atol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_any_shape_inverts_and_resumes_to_the_same_bits(server, seed):
    rng = np.random.default_rng(seed)

    def one_of(*values):
        return values[rng.integers(len(values))]

    people = np.repeat(range(count := one_of(3, 9, 40)), rng.integers(4, 9, count))
    shape = (*one_of((), (1,), (3,)), one_of(2, 3, 65, 130))
    features, latents = photos_of(rng, people, one_of(1, 5, 70, 1030), shape)
    given = put(server, features, NETWORK, person=[str(each) for each in people])
    options = {
        "steps": 9,
        "check_every": 4,
        "identity_column": one_of("", "person"),
        "hidden_units": one_of(1, 17, 64, 65),
        "couplings": one_of(2, 3, 5),
        "batch_size": one_of(1, 16, 17, 50),
        "components": one_of(0, 1, 1024),
        "directions": one_of(2, 3, 1024),
        "keep_last": one_of(False, True),
    }
    whole = fit(server, given, latents, **options)
    part = stored(fit(server, given, latents, until_step=one_of(1, 4, 7), **options), "checkpoint")
    assert digests(fit(server, given, latents, resume=part, **options)) == digests(whole)
    central = mapped(server, whole, features[:3])
    np.testing.assert_allclose(score(server, whole, features[:3], central)[1], 0, atol=1e-4)


@pytest.mark.parametrize(("faces", "width"), [(60, 20), (40, 1100)])
def test_with_no_steps_it_is_a_ridge_regression(server, faces, width):
    features, latents = simulate(np.random.default_rng(3), faces + 5, width, (6,), noise=0.3)
    fitted = fit(server, features[:faces], latents[:faces], steps=0, held_out_share=0)
    reference = reference_of(server, fitted)
    standard = (features - features[:faces].mean(0, float)) / features[:faces].std(0, float)
    known, centred = standard[:faces], latents[:faces] - latents[:faces].mean(0, float)
    scores = reference.conditions(features[:faces])[0]
    state = weights_of(server, output(fitted, "checkpoint"), STATE)
    penalties = penalties_of(state, scores)[0] * (known**2).sum() / scores.square().sum()
    expected = latents[:faces].mean(0, float)
    axes = reference.tensors["latents.basis"][0].T.numpy()
    for axis, penalty in zip(axes, penalties.numpy(), strict=True):
        dual = np.linalg.solve(known @ known.T + penalty * np.eye(faces), centred @ axis)
        expected = expected + np.outer(standard[faces:] @ known.T @ dual, axis)
    assert (penalties < 1e20).any()
    np.testing.assert_allclose(mapped(server, fitted, features[faces:]), expected, atol=1e-4)


def test_held_out_table_matches_the_mapped_latents_and_a_gaussian(server):
    features, latents = simulate(np.random.default_rng(4), 300, shape=(8,))
    fitted = fit(server, features, latents, **BRIEF | {"steps": 200, "jitter": 0.01})
    held = np.isin(names(300), record_of(server, fitted)["held_out_ids"])
    assert held.sum() == 30
    mean = latents[~held].mean(0, float)
    errors = latents[held] - mapped(server, fitted, features[held])
    explained = 1 - (errors**2).sum() / ((latents[held] - mean) ** 2).sum()
    assert held_out(fitted, "variance_explained")["mapper"] == pytest.approx(explained, abs=1e-5)

    floor = 0.01**2 * latents[~held].var(0, float).mean()
    covariance = np.cov(latents[~held].T, bias=True) + floor * np.eye(8)
    scatter = (latents[held] - mean).T @ (latents[held] - mean) / 30 + floor * np.eye(8)
    squares = np.trace(np.linalg.solve(covariance, scatter))
    gaussian = -(squares + np.linalg.slogdet(covariance)[1] + 8 * math.log(2 * math.pi)) / 2
    likelihoods = held_out(fitted, "log_likelihood")
    assert likelihoods["no features"] == pytest.approx(gaussian, abs=1e-3)
    exact = np.mean(score(server, fitted, features[held], latents[held])[0])
    assert likelihoods["mapper"] == pytest.approx(exact, abs=0.15)  # The jitter is slight.

    curve = columns(output(fitted, "likelihood"))
    checked = np.array(curve["log_likelihood"])[np.array(curve["faces"]) == "held-out"]
    assert likelihoods["ridge regression alone"] == pytest.approx(checked[0], abs=1e-4)
    assert likelihoods["mapper"] == pytest.approx(checked.max(), abs=1e-4)


def test_latents_do_not_depend_on_any_unit_of_measure(server):
    rng = np.random.default_rng(6)
    features, latents = simulate(rng, 210)
    features[:, 3] = 7  # A unit that never varies.
    usual = mapped(server, fit(server, features[:200], latents[:200], **BRIEF), features[200:])
    other = (features * 2.0 ** rng.integers(-60, 60, features.shape[1])).astype(np.float32)
    fitted = fit(server, other[:200], latents[:200] * np.float32(2**-70), **BRIEF)
    np.testing.assert_allclose(mapped(server, fitted, other[200:]) * 2.0**70, usual, atol=1e-4)


@pytest.mark.parametrize("keep_last", [False, True])
def test_same_bits_in_one_job_or_several_on_any_threads_in_any_order(server, tmp_path, keep_last):
    rng = np.random.default_rng(7)
    features, latents = simulate(rng, 700, shape=(3, 10))
    options = BRIEF | {"keep_last": keep_last}
    whole = digests(fit(server, features, latents, **options))
    order = rng.permutation(700)
    with Server(tmp_path, LIKENESS_THREADS=1 if keep_last else 3) as other:
        mixed = put(other, features[order], NETWORK, [names(700)[face] for face in order])
        for until_step in (0, 7, 20, 33, 1000, 1000):
            part = fit(other, mixed, latents, until_step=until_step, **options)
            assert record_of(other, part).get("finished", False) == (until_step > 40)
            options["resume"] = stored(part, "checkpoint")
    assert digests(part) == whole
