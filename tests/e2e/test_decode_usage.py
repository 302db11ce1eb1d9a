"""Decoding from files, on real EEG, and what it refuses."""

import numpy as np
import pytest

from tests.support.decoding import decode, put_epochs, scores, simulate
from tests.support.jobs import metadata, under_way, until_idle
from tests.support.messages import output
from tests.support.server import JobError, Server


@pytest.fixture(scope="module")
def people(server):
    rng = np.random.default_rng(0)
    given = []
    for label, counts in {"p1": [12, 12, 12], "p2": [12, 7]}.items():
        x, conditions = simulate(rng, counts, 3, 4)
        first = [index == list(conditions).index("b") for index in range(len(x))]
        blocks = np.where(conditions == "a", np.arange(len(x)) % 2, np.where(first, 0, 2))
        given.append(put_epochs(server, x, conditions, label, block=blocks, kind=conditions))
    return given


AB = {"conditions": ["a", "b"]}
REFUSALS = [
    ({}, '"p2" has no trials of the condition "c".*--condition.*--exclude'),
    (AB | {"average": 4}, '"p2" has 7 trials of "b", and needs 8 .*lower --average to 3'),
    (AB | {"average": 3, "classifier": "lda"}, "needs 9 for 3 averages of 3"),
    (AB | {"folds": 8}, '"p2" has 7 trials of "b", and needs 8.*fewer --folds'),
    (AB | {"split": "leave-one-run-out"}, 'Not every trial of "p1" has a run'),
    (AB | {"run_column": "kind"}, 'no run of "p1" has 1 trial of each condition'),
    (AB | {"fold_column": "folds"}, 'no column "folds"'),
    (AB | {"folds": 3, "train_share": 0.5}, "--train-share and --folds"),
    (AB | {"folds": 3, "split": "hold-out"}, "--folds has no effect with --split hold-out"),
    (AB | {"classifier": "lda", "cost": 2}, "--cost is the SVM's"),
    (AB | {"decisions": True, "iterations": 10_000}, "fewer --iterations"),
    ({"conditions": ["a"]}, 'needs two conditions, and there is only "a"'),
    ({"contrasts": ["a,x"]}, '"x" is none of the conditions'),
    ({"contrasts": ["a b"]}, "Write it as A,B"),
    ({"contrasts": ["a,a"]}, "names one condition twice"),
    ({"contrasts": ["a,b", "b vs a"]}, "asked for twice"),
    ({"test_contrasts": ["a,b"]}, "a --test-contrast for each --contrast"),
    ({"excluded_participants": ["p3"]}, '"p3" is none of the participants'),
    ({"excluded_participants": ["p1", "p2"]}, "leaves no participant"),
]


@pytest.mark.parametrize(("fields", "message"), REFUSALS, ids=[each[1] for each in REFUSALS])
def test_refusal_names_its_cause(server, people, fields, message):
    with pytest.raises(JobError, match=message):
        decode(server, *people, **fields)


def test_run_without_both_conditions_only_trains(server, people):
    result = decode(server, people[1], run_column="block", iterations=2)
    assert any('only trained: "p2: 1" and "p2: 2"' in note for note in result.notes)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (1e30, "1e15 times")])
def test_impossible_sample_is_refused_by_place(server, value, message):
    x, conditions = simulate(np.random.default_rng(1), [9, 9], 3, 4)
    x[10, 1, 2] = value
    with pytest.raises(JobError, match=f'{message}.*trial 11.*channel "2"'):
        decode(server, put_epochs(server, x, conditions))


def test_copied_trial_is_reported(server):
    x, conditions = simulate(np.random.default_rng(1), [9, 9], 3, 4)
    assert not decode(server, put_epochs(server, x, conditions)).notes
    first, second = np.flatnonzero(conditions == "b")[[2, 5]]
    x[second] = x[first]
    (note,) = decode(server, put_epochs(server, x, conditions)).notes
    assert f'"p1: trials {first + 1} and {second + 1}"' in note


def test_trials_that_were_imported_twice_are_refused(server):
    """Noise, which the copies alone would lift far above chance."""
    x, conditions = simulate(np.random.default_rng(0), [15, 15], 20, 2, effect=0)
    with pytest.raises(JobError, match="30 trials .* are copies of others"):
        decode(server, put_epochs(server, np.r_[x, x], np.r_[conditions, conditions]))


def drifting(server, conditions, runs):
    """Epochs with no effect, whose channels wander as unfiltered EEG's do."""
    steps = np.random.default_rng(0).normal(size=(len(conditions), 8, 1))
    given = put_epochs(server, steps.cumsum(0), conditions, run=runs)
    times = {"name": "sample", "numbers": list(range(len(conditions)))}
    given["value"]["array"]["dimensions"][0]["attributes"].append(times)
    return given


@pytest.mark.parametrize(
    ("runs", "why"),
    [(np.arange(120) // 20, "differ between runs"), (np.zeros(120, int), "come in series")],
)
def test_conditions_in_blocks_get_no_random_split_unasked(server, runs, why):
    blocked = np.repeat(list("ababab"), 20)
    epochs = drifting(server, blocked, runs)
    with pytest.raises(JobError, match=f"recorded in blocks.*{why}"):
        decode(server, epochs)
    assert scores(server, epochs, split="hold-out").mean() > 0.65  # All of it is drift.
    if not runs.any():
        with pytest.raises(JobError, match="recorded in blocks.*--folds"):
            server.run("ComputeNeuralRdms", epochs=[epochs])
    mixed = drifting(server, np.random.default_rng(0).permutation(blocked), runs)
    assert scores(server, mixed).mean() == pytest.approx(0.5, abs=0.1)


def test_finding_gives_the_peak_and_claims_no_test(server):
    rng = np.random.default_rng(5)
    people = []
    for label in ("p1", "p2"):
        x, conditions = simulate(rng, [20, 20, 20], 3, 4, 0)
        x[:, 0, 2] += 4 * (conditions == "c") - 4 * (conditions == "a")
        x[:, 1] *= label == "p1"
        people.append(put_epochs(server, x, conditions, label))
    assert decode(server, *people, score="auc", cross_temporal=True, contrasts=["a,c"]).finding == (
        'The highest AUC, in the mean of 2 participants, was 1.000, for "a vs c", trained at 20 ms '
        "and tested at 20 ms. It has not been tested against chance (0.5), which a peak exceeds "
        "even in noise. 1 participant had flat channels, which got no weight."
    )
    finding = decode(server, people[0]).finding
    assert 'for "a vs c" at 20 ms' in finding and "flat" not in finding


@pytest.mark.parametrize("factors", [[[1e-13], [10], [10]], [1, 1, 1, 1e8, 1, 1]])
def test_small_channel_or_loud_time_changes_no_score(server, factors):
    """As of teslas beside microvolts in a plain array, or of a stimulator's pulse."""
    x, conditions = simulate(np.random.default_rng(6), [20, 20], 3, 6)
    found, expected = (scores(server, put_epochs(server, v, conditions)) for v in (x * factors, x))
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_names_of_conditions_may_hold_separators(server):
    x, conditions = simulate(np.random.default_rng(2), [6, 6], 3, 2)
    epochs = put_epochs(server, x, np.where(conditions == "a", "old, seen", "new vs unseen"))
    result = decode(server, epochs, contrasts=["old, seen,new vs unseen"])
    assert output(result).data.array.dimensions[0].labels == ["old, seen vs new vs unseen"]


def test_small_server_refuses_by_memory_and_shows_progress_until_cancelled(tmp_path):
    rng = np.random.default_rng(3)
    with Server(tmp_path, LIKENESS_MEMORY_BUDGET="64MB") as small:
        long = put_epochs(small, *simulate(rng, [3, 3], 1, 5000))
        with pytest.raises(JobError, match=r"--downsample.* needs .* of memory"):
            decode(small, long, cross_temporal=True)
        epochs = put_epochs(small, *simulate(rng, [40, 40], 20, 60))
        job = small.call("Decode", epochs=[epochs], cross_temporal=True, iterations=100_000)
        assert metadata(small, under_way(small, job)).progress.stage == "Decoding"
        small.call("CancelOperation", name=job.name)
        with pytest.raises(JobError, match="cancelled"):
            small.wait(job)
        until_idle(small.process)


def test_plain_array_and_labels_decode_from_the_command_line(server, tmp_path):
    x, conditions = simulate(np.random.default_rng(4), [30, 20, 20], 8, 40, 3, np.float32)
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "y.csv").write_text("\n".join(["condition", *conditions]))
    flags = "--cross-temporal --downsample 5 --average 2 --iterations 7 --out acc.npy"
    server.cli("decode", "x.npy", "--labels", "y.csv", *flags.split(), cwd=tmp_path)
    found = np.load(tmp_path / "acc.npy")
    binned = put_epochs(server, x.reshape(70, 8, 8, 5).mean(3, np.float64), conditions)
    expected = scores(server, binned, cross_temporal=True, average=2, iterations=7)
    assert found.shape == (3, 8, 8) and found[:, 4:, 4:].min() > 0.9
    assert np.abs(found - expected).mean() < 1e-3


def test_real_eeg_gives_the_accuracies_that_scikit_learn_gave(server, shared_data, tmp_path):
    """Those of its SOURCE.md are from one draw of 400 answers, whose s.d. is about 0.015."""
    files = sorted((shared_data / "eeg-uci-match").glob("*-epo.fif"))
    flags = "--channel eeg --channel misc --folds 5 --iterations 20"
    server.cli("decode", *files, *flags.split(), "--out", tmp_path / "acc.npy")
    found = np.load(tmp_path / "acc.npy")
    assert found.shape == (20, 3, 32)
    first_or_match, _, match_or_not = found.mean(0)
    assert first_or_match[[0, 1, 2, 10]] == pytest.approx([0.50, 0.53, 0.54, 0.81], abs=0.04)
    assert match_or_not[[0, 1, 2, 12, 15]] == pytest.approx([0.48, 0.47, 0.49, 0.7, 0.7], abs=0.04)
