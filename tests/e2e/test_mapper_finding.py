"""What mappers learn with their defaults, and whether their finding can be trusted."""

import itertools

import numpy as np
import pytest

from tests.support.mappers import (
    BRIEF,
    NETWORK,
    fit,
    held_out,
    mapped,
    names,
    p_of,
    p_of_shuffled_pairs,
    photos_of,
    put,
    record_of,
    run_map,
    simulate,
)


def test_defaults_beat_the_ridge_regression_on_a_curved_manifold(server):
    features, latents = simulate(np.random.default_rng(5), 1200, 96, (64,))
    fitted = fit(server, features[:1000], latents[:1000])
    ridge = fit(server, features[:1000], latents[:1000], steps=0)
    errors = [
        ((mapped(server, each, features[1000:]) - latents[1000:]) ** 2).mean()
        for each in (fitted, ridge)
    ]
    assert errors[0] < 0.7 * errors[1] < 0.2 * latents.var(0).mean()
    assert fitted.finding.startswith("The features predict the latents")
    assert record_of(server, fitted)["informative"]


def test_defaults_beat_the_ridge_regression_on_wide_noisy_latents(server):
    """Flows on every direction, or without weight decay, learn these faces by heart instead."""
    features, latents = simulate(np.random.default_rng(13), 4000, 200, (400,), causes=20, noise=0.1)
    unexplained = {
        name: 1 - share
        for name, share in held_out(fit(server, features, latents), "variance_explained").items()
    }
    assert unexplained["mapper"] < 0.7 * unexplained["ridge regression alone"]


@pytest.mark.parametrize("seed", range(3))
def test_mapper_of_shuffled_pairs_is_at_chance_and_says_so(server, seed):
    rng = np.random.default_rng(seed)
    features, latents = simulate(rng, 600, 96, (3, 16))
    fitted = fit(server, features[rng.permutation(500)], latents[:500], steps=300)
    assert fitted.finding.startswith("The features tell nothing")
    assert held_out(fitted, "variance_explained")["mapper"] < 0.03
    result = run_map(server, fitted, features[500:])
    assert "told nothing" in " ".join(result.notes)
    ours = server.read_array(result.outputs[0]).reshape(100, 1, -1)
    nearest = ((ours - latents[500:].reshape(100, -1)) ** 2).sum(-1).argmin(1)
    assert (nearest == np.arange(100)).sum() <= 5


def test_p_is_uniform_on_shuffled_pairs_though_the_held_out_faces_choose_the_weights(server):
    """tests/validity/shuffled_pairs.py is the long form."""
    p = [p_of_shuffled_pairs(server, "W+", seed) for seed in range(16)]
    assert 0.3 < np.mean(p) < 0.7
    assert min(p) > 0.001


def test_p_matches_an_enumeration_of_the_pairings(server):
    """Identities have 2 to 5 photos, and the test takes equally many of each."""
    people = np.repeat(range(70), 2 + np.arange(70) % 4)
    features, latents = photos_of(np.random.default_rng(10), people, 12, (2, 5), known=0.1)
    given = put(server, features, NETWORK, person=[str(each) for each in people])
    options = BRIEF | {"identity_column": "person", "keep_last": True}
    fitted, ridge = (fit(server, given, latents, **options | {"steps": n}) for n in (40, 0))
    held = np.isin(names(len(people)), record_of(server, fitted)["held_out_ids"])
    _, starts, sizes = np.unique(people[held], return_index=True, return_counts=True)
    assert 1 < sizes.min() < sizes.max()

    def units(values):
        means = values[starts[:, None] + range(sizes.min())].mean(1, float).reshape(7, -1)
        means -= means.mean(0)
        return means / np.linalg.norm(means, axis=1, keepdims=True)

    predicted = sum(units(mapped(server, each, features[held])) for each in (fitted, ridge))
    cosines = predicted @ units(latents[held]).T
    sums = cosines[range(7), np.array(list(itertools.permutations(range(7))))].sum(1)
    assert 0.001 < p_of(fitted) < 0.9
    assert p_of(fitted) == pytest.approx((sums >= sums[0]).mean(), rel=5e-3)


def test_p_does_not_depend_on_when_the_held_out_faces_end_the_training(server):
    rng = np.random.default_rng(3)
    features, latents = simulate(rng, 200)[0], rng.exponential(size=(200, 6, 4)).astype(np.float32)
    options = BRIEF | {"check_every": 4, "decay_step": 8, "stale_checks": 3, "learning_rate": 0.03}
    ended = fit(server, features, latents, **options | {"steps": 400})
    fixed = fit(server, features, latents, **options | {"steps": 20, "keep_last": True})
    assert 20 < record_of(server, ended)["step"] < 400
    assert p_of(ended) == p_of(fixed)


def test_a_prediction_that_no_line_holds_is_found(server):
    rng = np.random.default_rng(12)
    features = rng.normal(size=(600, 3))
    latents = np.abs(features) @ rng.normal(size=(3, 6)) + 0.1 * rng.normal(size=(600, 6))
    options = BRIEF | {"steps": 400, "learning_rate": 0.005}
    fitted = fit(server, features.astype(np.float32), latents.astype(np.float32), **options)
    explained = held_out(fitted, "variance_explained")
    assert explained["ridge regression alone"] < 0.05
    assert explained["mapper"] > 0.7
    assert fitted.finding.startswith("The features predict the latents")
