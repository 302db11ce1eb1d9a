"""Decoding's numbers: its splits, decision values and scores, and what must not change them."""

import numpy as np
import pytest

from tests.support.decoding import (
    decode,
    put_epochs,
    replay,
    score_of,
    scores,
    simulate,
    splits,
    svm,
)
from tests.support.jobs import digests
from tests.support.messages import output
from tests.support.server import Server, columns

SCHEMES = {
    "hold-out": {"average": 3},
    "k-fold": {"folds": 3, "average": 2},
    "runs": {"split": "leave-one-run-out", "average": 2},
    "unbalanced": {"keep_unbalanced": True, "average": 2, "train_share": 0.5},
    "shuffled": {"shuffle_labels": True, "average": 3},
}


def runs_of(conditions, count=3):
    runs = np.zeros(len(conditions), int)
    for condition in set(conditions):
        runs[conditions == condition] = np.arange((conditions == condition).sum()) % count
    return runs


def decisions_of(server, result):
    return server.read_array(output(result, "decisions"))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_decisions_are_those_of_a_plain_svm_that_never_saw_a_test_trial(server, scheme):
    x, conditions = simulate(np.random.default_rng(1), [19, 14], 21, 19)
    epochs = put_epochs(server, x, conditions, run=runs_of(conditions))
    fields = SCHEMES[scheme] | {"iterations": 2, "decisions": True, "tolerance": 1e-5}
    result = decode(server, epochs, cross_temporal=True, **fields)
    for split in splits(result).values():
        (train, trained, _), (test, tested, _) = split["train"], split["test"]
        used = np.concatenate([train, test])
        assert len(np.unique(used)) == used.size and used.shape[1] == fields["average"]
        assert ((trained == "a").mean() == 0.5) == (scheme != "unbalanced")
        true = (conditions[used] == np.concatenate([trained, tested])[:, None]).all()
        assert true == (scheme != "shuffled")
        if scheme == "runs":
            assert not set(runs_of(conditions)[train].flat) & set(runs_of(conditions)[test].flat)
    found = decisions_of(server, result)
    np.testing.assert_allclose(found, replay(x, result, "a"), atol=2e-4)
    across = server.read_array(output(result))[0]
    np.testing.assert_allclose(across, score_of(found, result, "a"), atol=1e-14)
    np.testing.assert_array_equal(scores(server, epochs, **fields)[0], np.diag(across))


def test_hold_out_trains_on_two_thirds_of_the_smaller_condition(server):
    x, conditions = simulate(np.random.default_rng(2), [150, 77], 2, 1)
    result = decode(server, put_epochs(server, x, conditions), average=5, decisions=True)
    drawn = list(splits(result).values())
    assert len({split["test"][0].tobytes() for split in drawn}) == 100
    assert {(split["train"][0].shape, split["test"][0].shape) for split in drawn} == {
        ((20, 5), (10, 5))
    }
    assert len(np.unique([split["test"][0] for split in drawn])) == len(x)
    assert columns(output(result, "trials"))["trials"] == [150, 77]
    assert columns(output(result, "participants"))["train_samples"] == [20]


def test_k_fold_tests_every_trial_once_an_iteration(server):
    x, conditions = simulate(np.random.default_rng(3), [13, 13], 2, 1)
    fields = {"split": "k-fold", "iterations": 1, "decisions": True}
    drawn = splits(decode(server, put_epochs(server, x, conditions), **fields))
    assert len(drawn) == 5
    assert sorted(np.concatenate([each["test"][0] for each in drawn.values()]).flat) == [*range(26)]


def test_given_folds_are_used_as_they_are_and_decisions_come_in_the_trials_order(server):
    x, conditions = simulate(np.random.default_rng(4), [13, 9], 20, 1)
    folds = runs_of(conditions, 4)
    fields = {"keep_unbalanced": True, "decisions": True, "tolerance": 1e-5}
    result = decode(server, put_epochs(server, x, conditions, f=folds), fold_column="f", **fields)
    found = decisions_of(server, result)[:, 0]
    for fold in range(4):
        train = x[folds != fold, :, 0]
        scaled = (x[..., 0] - train.mean(0)) / train.std(0)
        weights, bias = svm(scaled[folds != fold], conditions[folds != fold] == "a")
        np.testing.assert_allclose(
            found[folds == fold], scaled[folds == fold] @ weights + bias, 0, 2e-4
        )
    assert "1 iteration" in result.methods


@pytest.mark.parametrize("trials", [[9, 14], [800, 790]], ids=["counted", "sorted"])
def test_auc_counts_ties_as_half(server, trials):
    x, conditions = simulate(np.random.default_rng(5), trials, 2, 3, 2)
    fields = {"train_share": 0.5, "keep_unbalanced": True, "iterations": 2, "decisions": True}
    epochs = put_epochs(server, np.sign(x), conditions)
    result = decode(server, epochs, score="auc", classifier="lda", **fields)
    found = decisions_of(server, result)
    assert len(np.unique(found[:, 0])) <= 8
    expected = score_of(found, result, "a", auc=True)
    np.testing.assert_allclose(server.read_array(output(result))[0], expected, atol=1e-14)


@pytest.mark.parametrize("tested", ["c,d", "a,d"])
def test_classifier_transfers_to_other_conditions(server, tested):
    x, conditions = simulate(np.random.default_rng(6), [9, 11, 8, 13], 16, 3, 0)
    x[np.isin(conditions, ["a", "c"]), :, 1] += 3
    x[np.isin(conditions, ["a", "d"]), :, 2] += 3
    fields = {"iterations": 3, "decisions": True, "tolerance": 1e-5, "cross_temporal": True}
    epochs = put_epochs(server, x, conditions)
    result = decode(server, epochs, contrasts=["a vs b"], test_contrasts=[tested], **fields)
    np.testing.assert_allclose(decisions_of(server, result), replay(x, result, "a"), atol=2e-4)
    for split in splits(result).values():
        assert not set(split["train"][0].flat) & set(split["test"][0].flat)
        assert set(conditions[split["test"][0]].flat) == set(tested.split(","))
    found = np.diag(server.read_array(output(result))[0])
    assert list(found[1:]) == [1, 0 if tested == "c,d" else 0.5]
    assert any("both trains and tests" in note for note in result.notes) == (tested == "a,d")


def test_unscaled_channels_keep_their_unit(server):
    x, conditions = simulate(np.random.default_rng(7), [8, 8], 14, 2)
    x *= np.linspace(0.5, 6, 14)[:, None]
    fields = {"iterations": 2, "decisions": True, "tolerance": 1e-5, "cross_temporal": True}
    result = decode(server, put_epochs(server, x, conditions), scaling="none", **fields)
    expected = replay(x, result, "a", standardise=False)
    np.testing.assert_allclose(decisions_of(server, result), expected, atol=2e-4)


def test_a_test_trial_changes_no_other_test_trials_decision(server):
    x, conditions = simulate(np.random.default_rng(8), [12, 12], 20, 3)
    folds = runs_of(conditions)
    fields = {"fold_column": "fold", "decisions": True, "tolerance": 1e-5}
    before = decisions_of(
        server, decode(server, put_epochs(server, x, conditions, fold=folds), **fields)
    )
    for trial in np.flatnonzero(folds == 0):
        changed = x.copy()
        changed[trial] = 1000 * x[trial] + 500
        epochs = put_epochs(server, changed, conditions, fold=folds)
        moved = np.abs(decisions_of(server, decode(server, epochs, **fields)) - before).max(1)
        assert [*np.flatnonzero((moved > 1e-4) & (folds == 0))] == [trial]
        assert moved[folds != 0].min() > 1e-3


@pytest.mark.parametrize("scheme", SCHEMES)
def test_noise_and_shuffled_labels_give_chance_with_unbalanced_classes(server, scheme):
    rng = np.random.default_rng(9)
    effect = 5 if scheme == "shuffled" else 0
    people = []
    for person in range(30):
        x, conditions = simulate(rng, [45, 19], 5, 32, effect, np.float32)
        people.append(put_epochs(server, x, conditions, f"p{person}", run=runs_of(conditions)))
    means = scores(server, *people, iterations=10, **SCHEMES[scheme]).mean((1, 2))
    error = means.std(ddof=1) / np.sqrt(len(means))
    assert abs(means.mean() - 0.5) < 3 * error < 0.04


@pytest.mark.parametrize("score", ["accuracy", "auc"])
def test_trials_that_are_all_alike_give_exactly_chance(server, score):
    epochs = put_epochs(server, np.full((30, 3, 4), 0.1), ["a"] * 21 + ["b"] * 9)
    assert (scores(server, epochs, score=score, keep_unbalanced=True, folds=4) == 0.5).all()


def test_result_depends_on_no_other_participant_or_contrast(server):
    rng = np.random.default_rng(10)
    drawn = [simulate(rng, [15, 12, 20], 7, 18) for _ in range(3)]
    people = [put_epochs(server, *each, f"p{index}") for index, each in enumerate(drawn)]
    fields = {"iterations": 9, "average": 2, "cross_temporal": True}
    result = decode(server, *people, **fields)
    dimensions = output(result).data.array.dimensions
    assert [each.name for each in dimensions] == ["participant", "contrast", "train", "test"]
    assert dimensions[1].labels == ["a vs b", "a vs c", "b vs c"]
    together = server.read_array(output(result))
    alone = scores(server, people[2] | {"label": "renamed"}, conditions=["c", "b"], **fields)
    np.testing.assert_array_equal(alone[0], together[2, 2])
    some = scores(server, *people, contrasts=["a,c"], excluded_participants=["p0"], **fields)
    np.testing.assert_array_equal(some[:, 0], together[1:, 1])
    assert not np.array_equal(scores(server, *people, seed=1, **fields), together)

    mean = together.mean(0)
    np.testing.assert_allclose(server.read_array(output(result, "maps")), mean)
    np.testing.assert_allclose(
        columns(output(result, "course"))["mean"], mean.diagonal(0, 1, 2).flat
    )
    peaks = columns(output(result, "participants"))
    train, test = np.divmod(together.reshape(9, -1).argmax(1), 18)
    assert peaks["peak"] == list(together.max((2, 3)).flat)
    np.testing.assert_allclose([peaks["train_time"], peaks["test_time"]], [train / 100, test / 100])
    np.testing.assert_allclose(columns(output(result, "peaks"))["peak"], mean.max((1, 2)))


def test_naming_a_pair_the_other_way_round_only_turns_its_decisions(server):
    epochs = put_epochs(server, *simulate(np.random.default_rng(11), [9, 12], 4, 3))
    forth, back = (
        decode(server, epochs, contrasts=[pair], iterations=3, decisions=True)
        for pair in ("a,b", "b,a")
    )
    np.testing.assert_array_equal(decisions_of(server, forth), -decisions_of(server, back))
    attributes = output(back).data.array.dimensions[0].attributes
    assert {each.name: each.texts[0] for each in attributes} == {"first": "b", "second": "a"}


@pytest.mark.parametrize("classifier", ["svm", "lda"])
def test_units_and_offsets_change_nothing(server, classifier):
    rng = np.random.default_rng(12)
    x, conditions = simulate(rng, [24, 30], 12, 20)
    fields = {"iterations": 10, "average": 2, "cross_temporal": True, "classifier": classifier}

    def of(values):
        return scores(server, put_epochs(server, values, conditions), **fields)

    expected = of(x)
    assert expected[0, 10:, 10:].mean() > 0.65
    for unit in (1e-6, 1e-30, 1e30, np.tile([1e-13, 1e-5], 6)[:, None]):
        np.testing.assert_array_equal(of(x * unit), expected)
    assert np.abs(of(x + 1e7 * rng.normal(size=(12, 1))) - expected).mean() < 1e-4
    # Offsets that take all but 7 bits of a float32, on values that need no more.
    coarse = np.round(x * 16)
    assert np.abs(of((coarse + 2**22).astype(np.float32)) - of(coarse)).mean() < 1e-4


def test_flat_channels_are_reported_and_do_no_harm(server):
    rng = np.random.default_rng(13)
    x, conditions = simulate(rng, [18, 18], 6, 4, 2, np.float32)
    of_a = np.broadcast_to((conditions == "a")[:, None], (36, 4))
    level = np.float32(0.37)
    # Differences that are mere rounding would, if standardised, tell the conditions apart.
    flat = [0 * of_a, level + 0 * of_a, np.where(of_a, level, np.nextafter(level, 1)), 1e-17 * of_a]
    padded = np.concatenate([x, np.stack(flat, 1).astype(np.float32)], 1)
    fields = {"iterations": 20, "average": 3, "cross_temporal": True}
    result = decode(server, put_epochs(server, padded, conditions), **fields)
    expected = scores(server, put_epochs(server, x, conditions), **fields)
    np.testing.assert_array_equal(server.read_array(output(result)), expected)
    table = columns(output(result, "flat"))
    assert (table["channel"], table["share"]) == (["7", "8", "9", "10"], [1] * 4)
    assert any("flat" in note and '"7" in "p1"' in note for note in result.notes)


def test_channel_that_is_flat_in_one_training_set_gets_no_weight_there(server):
    x, conditions = simulate(np.random.default_rng(14), [12, 12], 5, 3)
    folds = runs_of(conditions)
    x[folds != 0, 4] = 0.3
    x[:, :, 0] = 0.7  # As after subtracting one sample as a baseline.
    fields = {"fold_column": "fold", "decisions": True}
    result = decode(server, put_epochs(server, x, conditions, fold=folds), **fields)
    without = decode(server, put_epochs(server, x[:, :4], conditions, fold=folds), **fields)
    found, expected = (decisions_of(server, each)[folds == 0] for each in (result, without))
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert server.read_array(output(result))[0, 0] == 0.5
    assert columns(output(result, "flat"))["share"] == pytest.approx([1 / 3] * 4 + [5 / 9])


def test_shards_and_threads_change_no_byte(tmp_path, server):
    def run(client):
        rng = np.random.default_rng(15)
        people = [put_epochs(client, *simulate(rng, [30, 24, 27], 20, 150), id) for id in "pq"]
        return digests(decode(client, *people, cross_temporal=True, folds=3, iterations=12))

    with Server(tmp_path, "--shard-time=0.001", LIKENESS_THREADS=3) as sharding:
        assert run(sharding) == run(server)
