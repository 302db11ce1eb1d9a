"""Valid similarity and the choice of a mechanism, against NumPy and SciPy, and by simulation."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from examples.simulation import eeg
from tests.support import neural
from tests.support.messages import as_columns, output
from tests.support.neural import MECHANISMS, put_network, put_neural, reordered
from tests.support.operations import call
from tests.support.rdms import table
from tests.support.server import JobError
from tests.validity.mechanisms import verdict

TRAINED, UNTRAINED = (neural.toy_network(np.random.default_rng(seed)) for seed in (0, 1))


def simulate(rng, rdm, times=(8,), participants=12, noise=0.5):
    """RDMs in noise, with `rdm` in the later half of each axis of times."""
    rdms = noise * rng.normal(size=(participants, *times, 36))
    rdms[:, *(slice(size // 2, None) for size in times)] += stats.zscore(rdm)
    return rdms


def suppression(server, rdms, trained=TRAINED, **fields):
    data = rdms if isinstance(rdms, dict) else put_neural(server, rdms)
    given = trained if isinstance(trained, dict) else put_network(server, trained)
    return server.run("TestSuppression", data=data, trained=given, **{"permutations": 500} | fields)


def chosen(result):
    found = table(result)
    return list(found["mechanism"][found["chosen"] == "yes"])


@pytest.mark.parametrize("times", [(8,), (6, 6)])
def test_valid_similarity_is_trained_less_untrained_and_is_tested(server, times):
    rdms = simulate(np.random.default_rng(0), TRAINED[0, 1], times).round(1)
    order = np.random.default_rng(1).permutation(9)
    untrained = put_network(
        server,
        reordered(UNTRAINED, order)[::-1, ::-1],
        "random",
        MECHANISMS[::-1],
        np.array(eeg.CONDITIONS)[order],
        layer=["l1", "l0"],
    )
    result = suppression(server, rdms, untrained=untrained)
    scores = [neural.spearman(each.reshape(6, 36), rdms) for each in (TRAINED, UNTRAINED)]
    expected = np.moveaxis(scores[0] - scores[1], -1, 1).reshape(12, 3, 2, *times)
    similarity = output(result, "similarity")
    np.testing.assert_allclose(server.read_array(similarity), expected, atol=1e-13)

    courses = expected if len(times) == 1 else np.diagonal(expected, 0, -2, -1)
    np.testing.assert_allclose(
        table(result, "courses")["mean"], courses.mean(0).ravel(), atol=1e-13
    )
    layers = output(result, "layers")
    np.testing.assert_allclose(server.read_array(layers), courses.mean(0), atol=1e-13)
    assert layers.figure.maps.p_output == "layers_p"
    maps = [{"digest": similarity.digest}]
    p, _ = call(server, "ClusterTest", maps=maps, chance=0, permutations=500)
    ours = output(result, "layers_p" if len(times) == 1 else "maps_p")
    np.testing.assert_array_equal(server.read_array(ours), p)
    assert p[0, 1].min() < 0.05
    drawn = server.read_array(output(result, "untrained"))
    np.testing.assert_array_equal(drawn, reordered(UNTRAINED, np.argsort(eeg.CONDITIONS)))


@pytest.mark.parametrize(("truth", "times"), [(0, (8,)), (1, (6, 5))])
def test_the_choice_matches_a_plain_calculation(server, truth, times):
    rdms = simulate(np.random.default_rng(2), TRAINED[truth, 0], times)
    result = suppression(server, rdms, put_network(server, TRAINED, alpha=[0.5, np.nan, np.nan]))
    assert chosen(result) == [MECHANISMS[truth]]
    assert result.finding.startswith(f"{MECHANISMS[truth].capitalize()} is chosen")

    effects = neural.repetition_effects(rdms, TRAINED[:2])
    effect = output(result, "effect")
    mean = server.read_array(effect) if len(times) == 2 else table(result, "effect")["mean"]
    np.testing.assert_allclose(np.ravel(mean), effects.mean(0).ravel(), atol=1e-12)
    fits, curvatures, of_models = neural.held_out_fits(rdms, effects, TRAINED)
    np.testing.assert_allclose(table(result, "participants")["r"], fits.ravel(), atol=1e-12)
    np.testing.assert_allclose(table(result, "participants")["curvature"], curvatures.ravel())
    tests = [
        stats.ttest_rel(fits[:, a], fits[:, b], alternative="greater")
        for a, b in [(0, 1), (0, 2), (1, 0), (1, 2)]
    ]
    np.testing.assert_allclose(table(result, "contrasts")["t"], [t.statistic for t in tests], 1e-8)
    clusters = table(result, "effect_clusters")
    p_effect = [clusters["p"][clusters["mechanism"] == m].min(initial=1) for m in MECHANISMS[:2]]
    p = np.maximum(2 * np.reshape([t.pvalue for t in tests], (2, 2)).max(1), p_effect)
    np.testing.assert_allclose(table(result)["p"], [*np.minimum(p, 1), np.nan], 1e-8)
    assert table(result)["layer"][truth] == "l0"

    sweep = table(result, "sweep")
    assert list(sweep)[:4] == ["setting", "mechanism", "alpha", "layer"]
    np.testing.assert_allclose(sweep["r"], of_models.mean(0).ravel(), atol=1e-12)
    *_, straight = neural.held_out_fits(rdms, effects, TRAINED, curvatures=[0])
    np.testing.assert_allclose(sweep["r_straight"], straight.mean(0).ravel(), atol=1e-12)
    gains = of_models - of_models[:, 2:]
    np.testing.assert_allclose(sweep["gain"], gains.mean(0).ravel(), atol=1e-12)
    with_none = [
        np.corrcoef(own[layer], TRAINED[2, layer])[0, 1] for own in TRAINED for layer in (0, 1)
    ]
    np.testing.assert_allclose(sweep["r_with_none"], with_none)
    small = suppression(server, rdms * 1e-26)
    np.testing.assert_allclose(table(small)["p"], table(result)["p"], 1e-8)


@pytest.mark.parametrize("truth", [0, 1])
def test_dissimilarities_that_level_off_are_fitted_by_their_curvature(server, truth):
    rng, model = np.random.default_rng(12), TRAINED[truth, 0]
    rdms = simulate(rng, -np.exp(-8 * (model - model.min()) / np.ptp(model)), noise=0.05)
    rdms[2, :, 20] = np.nan  # Between two classes.
    result = suppression(server, rdms)
    assert chosen(result) == [MECHANISMS[truth]]
    found = table(result, "participants")
    np.testing.assert_allclose(found["curvature"][truth::3], 8)
    fits, *_ = neural.held_out_fits(rdms, neural.repetition_effects(rdms, TRAINED[:2]), TRAINED)
    np.testing.assert_allclose(found["r"], fits.ravel(), atol=1e-12)


def test_classes_that_suit_one_mechanism_are_no_repetition_effect(server):
    """Only the contrasts of trained models would credit these data to fatigue in most runs."""
    places = np.repeat([[0, 0], [1, 0], [0, 3]], 3, axis=0)
    classes = pdist(places, "sqeuclidean")
    trained = TRAINED.copy()
    trained[0] += 0.05 * classes
    given, rng = put_network(server, trained), np.random.default_rng(3)
    results = [suppression(server, simulate(rng, classes), given) for _ in range(60)]
    assert np.mean([table(r, "contrasts")["p_corrected"][:2].max() < 0.05 for r in results]) > 0.5
    assert sum(chosen(result) in (["fatigue"], ["sharpening"]) for result in results) <= 3
    assert results[0].finding.startswith("No repetition suppression was detected")


def test_mechanisms_that_fit_alike_leave_the_choice_open(server):
    rng = np.random.default_rng(4)
    between = stats.zscore(TRAINED[0, 0]) + stats.zscore(TRAINED[1, 0])
    given = put_network(server, TRAINED)
    results = [suppression(server, simulate(rng, between), given) for _ in range(40)]
    open_ones = [result for result in results if not chosen(result)]
    assert len(open_ones) >= 35
    assert "but no mechanism is chosen" in open_ones[0].finding


@pytest.mark.parametrize(
    ("truth", "way", "noise", "expected"),
    [
        ("fatigue", "decode", 1, "fatigue"),
        ("sharpening", "decode", 0.1, "sharpening"),
        ("sharpening", "crossnobis", 0.1, "sharpening"),
        ("other classes", "decode", 1, "none"),
        ("noise", "decode", 1, "none"),
    ],
)
def test_recovery_from_simulated_epochs(server, truth, way, noise, expected):
    rng = np.random.default_rng(5)
    assert verdict(server, TRAINED, truth, way, noise, rng, participants=10) == expected


def test_simulated_patterns_follow_their_rdm():
    distances = pdist(eeg.points(squareform(TRAINED[0, 0])), "sqeuclidean")
    assert np.corrcoef(distances, TRAINED[0, 0])[0, 1] == pytest.approx(1)
    assert distances.mean() == pytest.approx(1)


def test_a_sweep_uses_every_setting_and_maps_those_asked_for(server):
    trained = np.concatenate([(TRAINED[:1] + TRAINED[2:]) / 2, TRAINED])
    names = ["weak", "strong", "sharp", "plain"]
    given = put_network(server, trained, mechanisms=["fatigue", *MECHANISMS], setting=names)
    rdms = simulate(np.random.default_rng(6), TRAINED[0, 1], noise=0.2)
    result = suppression(server, rdms, given, settings=["sharp"])
    assert (table(result)["setting"][0], table(result)["layer"][0]) == ("strong", "l1")
    assert len(table(result, "sweep")["r"]) == 8
    expected = np.moveaxis(neural.spearman(TRAINED[1], rdms), -1, 1)[:, None]
    found = server.read_array(output(result, "similarity"))
    np.testing.assert_allclose(found, expected, atol=1e-13)
    with pytest.raises(JobError, match='no setting "shrap". Did you mean "sharp"'):
        suppression(server, rdms, given, settings=["shrap"])


def test_a_mechanism_that_hardly_alters_the_network_is_pointed_out(server):
    trained = TRAINED.copy()
    trained[1] = 0.99 * TRAINED[2] + 0.01 * TRAINED[0]
    result = suppression(server, simulate(np.random.default_rng(11), TRAINED[0, 0]), trained)
    assert any(note.startswith('"sharpening" hardly alters') for note in result.notes)
    assert not any(note.startswith('"fatigue" hardly alters') for note in result.notes)


def test_constant_rdms_and_missing_pairs_do_no_harm(server):
    rdms = simulate(np.random.default_rng(7), TRAINED[0, 0])
    rdms[:, 0] = rdms[3] = 1
    rdms[5, :, 0] = np.nan
    result = suppression(server, rdms)
    assert chosen(result) == ["fatigue"]
    assert list(table(result)["n"]) == [11] * 3
    assert any("contrasts of mechanisms" in note and '"4"' in note for note in result.notes)
    assert any("is constant on the pairs compared" in note for note in result.notes)


def test_two_presentations_need_the_level_of_chance(server):
    kept = [0, 1, 3, 4, 6, 7]
    conditions = [eeg.CONDITIONS[each] for each in kept]
    rdms = 0.5 + 0.02 * np.random.default_rng(8).normal(size=(12, 8, 36))
    rdms[:, 4:] += TRAINED[0, 0] - TRAINED[0, 0].min()
    data = put_neural(server, reordered(rdms, kept), conditions)
    given = put_network(server, reordered(TRAINED, kept), conditions=conditions)
    assert "as chance (--chance)" in suppression(server, data, given).finding
    assert chosen(suppression(server, data, given, chance=0.5)) == ["fatigue"]


def test_a_presentation_may_have_an_underscore_in_its_name(server):
    rdms = simulate(np.random.default_rng(13), TRAINED[0, 0])
    shown = ["new", "lag_0", "lag_10"]
    conditions = [f"{kind}_{each}" for kind in eeg.CLASSES for each in shown]
    given = put_network(server, TRAINED, conditions=conditions)
    given["value"]["array"]["dimensions"][2]["attributes"] = as_columns(presentation=shown * 3)
    result = suppression(server, put_neural(server, rdms, conditions), given)
    np.testing.assert_allclose(table(result)["p"], table(suppression(server, rdms))["p"])


def test_where_no_choice_can_be_made_the_finding_says_why(server):
    rdms = simulate(np.random.default_rng(9), TRAINED[0, 0])
    biased = put_neural(server, rdms)
    biased["value"]["array"]["dimensions"][2]["attributes"] = as_columns(unequal_trials=range(9))
    for why, arguments in {
        "only one participant": [rdms[:1]],
        "With 4 participants, no repetition effect can reach": [rdms[:4]],
        "larger for conditions with fewer trials": [biased],
        'No setting has the mechanism "none"': [
            rdms,
            put_network(server, TRAINED[:2], mechanisms=MECHANISMS[:2]),
        ],
        "Name them CLASS_PRESENTATION": [
            put_neural(server, rdms, "abcdefghi"),
            put_network(server, TRAINED, conditions="abcdefghi"),
        ],
    }.items():
        result = suppression(server, *arguments)
        assert why in result.finding
        assert not chosen(result)
        assert output(result, "layers").figure.HasField("maps")


def test_networks_that_do_not_fit_are_refused(server):
    rdms = simulate(np.random.default_rng(10), TRAINED[0, 0])
    flat = TRAINED.copy()
    flat[1, 0] = 1
    renamed = [name.replace("delayed", "late") for name in eeg.CONDITIONS]
    for message, fields in {
        'Only "net" has "familiar_late"': {
            "trained": put_network(server, TRAINED, conditions=renamed)
        },
        '"net/sharpening/l0" is constant': {"trained": flat},
        "The networks' layers differ": {"untrained": put_network(server, UNTRAINED[:, :1])},
        '"alpha" is "0.5" for the trained network and "0.4"': {
            "trained": put_network(server, TRAINED, alpha=[0.5, 0, 0]),
            "untrained": put_network(server, UNTRAINED, alpha=[0.4, 0, 0]),
        },
        r"RDMs are \[setting, layer, pair\]": {"trained": put_neural(server, rdms)},
    }.items():
        with pytest.raises(JobError, match=message):
            suppression(server, rdms, **fields)
