"""RDMs over time, against SciPy, a plain crossnobis and rsatoolbox."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from tests.support.neural import crossnobis, put_epochs, put_timed, reordered, residuals_about
from tests.support.operations import attributes_of, call, labels_of, table_of
from tests.support.rdms import table
from tests.support.server import JobError, Server

NAMES = np.array(["a", "b2", "b10", "c"])
COUNTS = np.array([[4, 3, 5], [2, 2, 3], [3, 4, 2], [2, 5, 3]])  # [condition, run]


def trials(seed=0, counts=COUNTS, channels=6, times=4, signal=1.0):
    rng = np.random.default_rng(seed)
    cells = rng.permutation(np.repeat(np.arange(counts.size), counts.ravel()))
    conditions, runs = np.divmod(cells, counts.shape[1])
    samples = rng.normal(size=(len(cells), channels, times))
    samples += signal * rng.normal(size=(len(counts), channels, times))[conditions]
    mixture = np.eye(channels) + 0.4 * rng.normal(size=(channels, channels))
    return 1e-5 * (3 + mixture @ samples), conditions, runs


def rdms(server, samples, conditions, runs=None, types=None, **fields):
    epochs = put_epochs(server, samples, NAMES[conditions], runs, types=types)
    found, result = call(server, "ComputeNeuralRdms", epochs=[epochs], **fields)
    return found[0], result


def of_every_trial(server, *trials, **fields):
    return rdms(server, *trials, keep_unbalanced=True, **fields)


def means_of(samples, conditions):
    return np.array([samples[conditions == each].mean(0) for each in np.unique(conditions)])


def noted(result, words):
    return any(words in note for note in result.notes)


@pytest.mark.parametrize("times", [["time"], ["train", "test"]])
def test_accuracies_are_placed_by_their_conditions(server, times):
    rng = np.random.default_rng(0)
    expected = rng.uniform(0.4, 1, (3, *[5, 4][: len(times)], 6))
    order = rng.permutation(6)
    sides = np.array(list(itertools.combinations(NAMES, 2)))[order]
    sides[::2] = sides[::2, ::-1]
    given = put_timed(
        server,
        np.moveaxis(expected[..., order], -1, 1),
        "acc",
        participant=["s10", "s2", "s1"],
        contrast=[f"{a} vs {b}" for a, b in sides],
        **dict.fromkeys(times),
    )
    found, result = call(server, "ComputeNeuralRdms", accuracies=given)
    np.testing.assert_array_equal(found, expected[::-1])
    assert labels_of(result) == {
        "participant": ["s1", "s2", "s10"],
        **{name: [] for name in times},
        "pair": list(NAMES),
    }
    assert result.outputs[0].data.array.dimensions[1].timing.rate == 50
    np.testing.assert_allclose(
        server.read_array(result.outputs[-1]), expected.reshape(-1, 6).mean(0)
    )
    if times == ["time"]:
        np.testing.assert_allclose(table(result, "level")["mean"], expected.mean((0, 2)))


def test_pairs_that_were_not_decoded_are_missing_and_doubles_are_refused(server):
    def run(*contrasts, **fields):
        given = put_timed(server, np.full((2, 3), 0.6), "acc", contrast=contrasts, time=None)
        return call(server, "ComputeNeuralRdms", accuracies=given, **fields)

    found, result = run("a vs b", "c vs b")
    np.testing.assert_array_equal(found, np.tile([0.6, np.nan, 0.6], (1, 3, 1)))
    assert noted(result, "Only 2 of the 3 pairs")
    with pytest.raises(JobError, match='More than one contrast is between "b" and "a"'):
        run("a vs b", "b vs a")
    with pytest.raises(JobError, match='"x" does not name two conditions'):
        run("a vs b", "x")
    with pytest.raises(JobError, match="Accuracies take no options"):
        run("a vs b", "a vs c", tmin=0)


@pytest.mark.parametrize("distance", ["correlation", "cosine", "euclidean", "sqeuclidean"])
def test_distances_between_mean_patterns_match_scipy(server, distance):
    samples, conditions, _ = trials()
    found, result = of_every_trial(server, samples, conditions, distance=distance, downsample=2)
    means = means_of(samples, conditions).reshape(4, 6, 2, 2).mean(3)
    np.testing.assert_allclose(found, [pdist(means[..., t], distance) for t in (0, 1)], 1e-9)
    assert noted(result, "unequal numbers of trials")
    assert attributes_of(result, 2) == {"unequal_trials": list(COUNTS.sum(1))}


def test_correlation_across_times_is_the_product_of_the_differences(server):
    samples, conditions, _ = trials()
    found, _ = of_every_trial(
        server, samples, conditions, distance="correlation", cross_temporal=True
    )
    means = means_of(samples, conditions)
    for pair, (a, b) in enumerate(itertools.combinations(range(4), 2)):
        r = np.corrcoef(means[a].T, means[b].T).reshape(2, 4, 2, 4)
        expected = (r[0, :, 0] + r[1, :, 1] - r[0, :, 1] - r[1, :, 0]) / 2
        np.testing.assert_allclose(found[..., pair], expected, atol=1e-12)


@pytest.mark.parametrize("times", [4, 29])
def test_crossnobis_matches_a_plain_loop_where_a_run_lacks_a_condition(server, times):
    counts = COUNTS.copy()
    counts[1, 0] = 0
    samples, conditions, runs = trials(1, counts, times=times)
    residuals, df = residuals_about(samples, conditions * 3 + runs)
    expected = crossnobis(samples, conditions, runs, np.linalg.inv(residuals.T @ residuals / df))
    found, _ = of_every_trial(server, samples, conditions, runs, noise="full", cross_temporal=True)
    np.testing.assert_allclose(found, expected, atol=1e-10)
    found, result = of_every_trial(server, samples, conditions, runs, noise="full")
    np.testing.assert_allclose(found, np.diagonal(expected).T, atol=1e-10)
    assert "Each run was left out in turn" in result.methods
    assert not result.notes


@pytest.mark.parametrize("distance", ["crossnobis", "mahalanobis", "correlation"])
def test_distances_match_rsatoolbox(server, peer, distance):
    samples, conditions, runs = trials(2)

    def compute():
        import rsatoolbox

        cells = conditions * 3 + runs if distance == "crossnobis" else conditions
        residuals, df = residuals_about(samples * 1e5, cells)
        noise = rsatoolbox.data.prec_from_residuals(residuals, df, "shrinkage_diag")
        data = rsatoolbox.data.TemporalDataset(
            samples * 1e5,
            obs_descriptors={"condition": conditions, "run": runs},
            time_descriptors={"time": np.arange(4)},
        )
        return rsatoolbox.rdm.calc_rdm_movie(
            data, distance, "condition", noise=noise, cv_descriptor="run"
        ).dissimilarities

    found, _ = of_every_trial(server, samples, conditions, runs, distance=distance)
    np.testing.assert_allclose(found, peer(compute), 1e-9)


@pytest.mark.parametrize("runs", [2, 4])
def test_crossnobis_is_unbiased_where_each_run_shows_each_condition_once(server, runs):
    """One estimate of the noise from all runs would put this mean over 10 standard errors up."""
    rng = np.random.default_rng(runs)
    conditions, run = np.divmod(np.arange(6 * runs), runs)
    samples = rng.normal(size=(200, len(run), 8, 4))
    people = np.repeat([f"p{index}" for index in range(200)], len(run))
    epochs = put_epochs(server, np.concatenate(samples), list(NAMES[:1]) * len(people))
    epochs["value"]["array"]["dimensions"][0]["attributes"] = [
        {"name": name, "texts": [str(each) for each in np.resize(values, len(people))]}
        for name, values in {"participant": people, "condition": conditions, "run": run}.items()
    ]
    found, result = call(server, "ComputeNeuralRdms", epochs=[epochs], noise="full")
    means = found.mean((1, 2))
    assert abs(means.mean()) < 3 * means.std() / np.sqrt(len(means))
    assert not result.notes


def test_crossnobis_of_noise_is_zero_on_average_and_balance_evens_the_others(server):
    counts = np.array([[24], [6], [6], [24]])
    samples, conditions, _ = trials(3, counts, channels=12, times=1500, signal=0)
    found, result = rdms(server, samples, conditions, folds=3)
    assert np.all(np.abs(found.mean(0)) < 3.5 * found.std(0) / np.sqrt(len(found)))
    assert "dealt at random (seed 0) into 3 folds" in result.methods
    assert not np.array_equal(found, rdms(server, samples, conditions, folds=3, seed=1)[0])

    biased = of_every_trial(server, samples, conditions, distance="sqeuclidean")[0].mean(0)
    even, result = rdms(server, samples, conditions, distance="sqeuclidean")
    np.testing.assert_allclose(biased[3] / biased[2], 4, 0.1)  # (1/6 + 1/6) / (1/24 + 1/24)
    np.testing.assert_allclose(even.mean(0), biased[3], 0.1)
    assert noted(result, "left out 36 of 60")


def test_noise_does_not_rank_with_the_numbers_of_trials(server):
    """Crossnobis is skewed, so where it is noisier its median is lower."""
    counts = np.array([[30], [6], [6], [30]])
    samples, conditions, _ = trials(7, counts, channels=3, times=3000, signal=0)

    def rarest_below_commonest(found):
        return stats.binomtest(int(np.sum(found[0][:, 3] < found[0][:, 2])), 3000).pvalue

    assert rarest_below_commonest(of_every_trial(server, samples, conditions)) < 1e-6
    assert rarest_below_commonest(rdms(server, samples, conditions)) > 0.01


def test_balanced_conditions_still_meet_in_runs_and_a_lone_trial_costs_the_others_nothing(server):
    counts = np.ones((4, 12), int)
    counts[0, 1:], counts[1, 2:] = 0, 0
    found, result = rdms(server, *trials(8, counts))
    np.testing.assert_array_equal(np.isnan(found[0]), [True] * 3 + [False] * 3)
    assert noted(result, "left out 20 of 27")


@pytest.mark.parametrize("distance", ["crossnobis", "correlation", "euclidean"])
def test_units_and_flat_channels_change_nothing(server, distance):
    samples, conditions, runs = trials(4)
    types = ["eeg"] * 3 + ["mag"] * 3
    expected, result = rdms(server, samples, conditions, runs, types, distance=distance)
    assert "divided by its standard deviation" in result.methods
    changed = samples * np.repeat([1e6, 1e-8], 3)[:, None]
    changed = np.insert(changed, 2, 7.0, axis=1)
    found, result = rdms(server, changed, conditions, runs, ["eeg", *types], distance=distance)
    np.testing.assert_allclose(found, expected, 1e-9)
    assert noted(result, 'Flat channels were left out: "p1: 3"')


def test_crossnobis_survives_an_average_reference_and_a_large_offset(server):
    samples, conditions, runs = trials(5)
    samples -= samples.mean(1, keepdims=True)
    expected, _ = of_every_trial(server, samples, conditions, runs)
    assert np.all(expected > 0)
    found, _ = of_every_trial(server, samples + 1, conditions, runs)
    np.testing.assert_allclose(found, expected, 1e-7)


def test_pairs_without_a_value_are_missing_with_their_cause(server):
    samples, conditions, runs = trials(6)
    kept = conditions != 0
    epochs = [
        put_epochs(server, samples, NAMES[conditions], runs),
        put_epochs(server, samples[kept], NAMES[conditions][kept], runs[kept], "p2"),
        put_epochs(server, samples, NAMES[conditions], conditions, "p3"),
    ]
    found, result = call(server, "ComputeNeuralRdms", epochs=epochs)
    np.testing.assert_array_equal(np.isnan(found).all(1).sum(1), [0, 3, 6])
    np.testing.assert_array_equal(found[0], rdms(server, samples, conditions, runs)[0])
    assert noted(result, 'no distances: "p2: a"')
    assert noted(result, "Where runs do not mix the conditions, give --folds")
    with pytest.raises(JobError, match="No participant has one. The folds are the runs"):
        call(server, "ComputeNeuralRdms", epochs=epochs[2:])

    samples[conditions == 0, :, 1] = 0
    found, result = rdms(server, samples, conditions, distance="correlation")
    np.testing.assert_array_equal(np.argwhere(np.isnan(found)), [[1, 0], [1, 1], [1, 2]])
    assert noted(result, "patterns are not constant")


def test_a_condition_column_named_repetition_is_not_taken_for_the_runs(server):
    samples, conditions, _ = trials()
    found, _ = call(
        server,
        "ComputeNeuralRdms",
        epochs=[put_epochs(server, samples, NAMES[conditions])],
        labels=table_of(repetition=list(NAMES[conditions])),
        condition_columns=["repetition"],
    )
    np.testing.assert_array_equal(found[0], rdms(server, samples, conditions)[0])


def test_chosen_conditions_keep_their_order(server):
    samples, conditions, _ = trials()
    every, _ = of_every_trial(server, samples, conditions, distance="euclidean")
    epochs = [put_epochs(server, samples, NAMES[conditions])]
    found, result = call(
        server,
        "ComputeNeuralRdms",
        epochs=epochs,
        distance="euclidean",
        conditions=["c", "a", "b2"],
        keep_unbalanced=True,
    )
    np.testing.assert_allclose(found[0], reordered(every, [3, 0, 1]))
    assert labels_of(result)["pair"] == ["c", "a", "b2"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"distance": "poisson"}, "is for counts"),
        ({"distance": "euclidean", "cross_temporal": True}, "has no root"),
        ({"distance": "correlation", "folds": 3}, "Only crossnobis has folds"),
        ({"distance": "correlation", "noise": "full"}, "Leave out --noise"),
        ({"balance": True, "keep_unbalanced": True}, "not both"),
        ({"conditions": ["a"]}, "conditions, and there is 1"),
    ],
)
def test_options_that_cannot_work_are_refused(server, fields, message):
    samples, conditions, _ = trials()
    epochs = [put_epochs(server, samples, NAMES[conditions])]
    with pytest.raises(JobError, match=message):
        call(server, "ComputeNeuralRdms", epochs=epochs, **fields)


def test_threads_and_shards_change_no_bit(server, tmp_path):
    def run(each):
        people = [trials(seed, times=30) for seed in range(7)]
        epochs = [
            put_epochs(each, x, NAMES[c], None, f"p{i}") for i, (x, c, _) in enumerate(people)
        ]
        made = each.run("ComputeNeuralRdms", epochs=epochs, cross_temporal=True).outputs[0]
        model = put_timed(each, np.arange(6.0), "m", pair=NAMES)
        scores = each.run("Correlate", data={"digest": made.digest}, models=[model], measure=2)
        return made.digest, scores.outputs[0].digest

    with Server(tmp_path / "home", "--shard-time=0.001", LIKENESS_THREADS=1) as other:
        assert run(other) == run(server)
