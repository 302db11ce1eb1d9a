"""Decoding beside MNE, hand-tuned scikit-learn and NeuroRA."""

import contextlib
import io
import itertools
import os
import statistics

import joblib
import mne
import numpy as np
import sklearn
from mne.decoding import GeneralizingEstimator, SlidingEstimator
from neurora.decoding import ct_decoding_kfold
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from tests.benchmarks.harness import Row, benchmark, timed
from tests.support.decoding import decode, put_epochs, simulate
from tests.support.messages import output

CORES = len(os.sched_getaffinity(0))
STUDY_C = [150, 75, 75] * 3


def hold_out(rng, first, second, average):
    """One iteration's samples and labels, for training and for testing."""
    groups = min(len(first), len(second)) // average
    samples = np.stack(
        [
            each[rng.permutation(len(each))[: groups * average].reshape(groups, -1)].mean(1)
            for each in (first, second)
        ],
        1,
    ).reshape(2 * groups, *first.shape[1:])
    labels, cut = np.tile([1, 0], groups), 2 * round(groups * 2 / 3)
    return samples[:cut], labels[:cut], samples[cut:], labels[cut:]


def with_mne(train, labels, test, truth):
    """Naming the score lets MNE batch it, which is many times faster than its default."""
    model = make_pipeline(StandardScaler(), SVC(kernel="linear"))
    across = GeneralizingEstimator(model, scoring="accuracy", verbose="error")
    return across.fit(train, labels).score(test, truth)


def hand_tuned(train, labels, test, truth):
    """All times are scaled at once, fitted without checks, and scored in one product."""
    mean, scale = train.mean(0), train.std(0)
    scaled = np.ascontiguousarray(((train - mean) / scale).transpose(2, 0, 1), float)
    model, weights, biases = SVC(kernel="linear"), [], []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for samples in scaled:
            model.fit(samples, labels)
            weights.append(model.coef_[0])
            biases.append(model.intercept_[0])
    weights = np.array(weights, np.float32) / scale.T
    decisions = weights @ test + (biases - (weights * mean.T).sum(1))[:, None]
    return ((decisions > 0) == truth[:, None, None]).mean(0)


def peer_iterations(score, pairs, average, seed):
    """One iteration of each pair, on one core. Returns the seconds in all, and the mean score."""
    mne.set_log_level("error")
    rng = np.random.default_rng(seed)
    with threadpool_limits(1):
        score(*hold_out(rng, *pairs[0], average))
        seconds, found = timed(lambda: [score(*hold_out(rng, *each, average)) for each in pairs])
    return seconds, np.mean(found, 0)


def time_peer(score, x, conditions, average, rng):
    """A process for each core takes a share of the pairs. Starting it is not timed."""
    trials = [x[conditions == name] for name in np.unique(conditions)]
    pairs = list(itertools.combinations(trials, 2)) * (1 + 12 // len(trials))
    shares = joblib.Parallel(CORES, max_nbytes=None)(
        joblib.delayed(peer_iterations)(score, pairs[core::CORES], average, rng.integers(1 << 30))
        for core in range(CORES)
    )
    seconds, found = zip(*shares, strict=True)
    return statistics.mean(seconds) / len(pairs), np.mean(found, 0)


def time_neurora(x, conditions):
    """Three folds train on two thirds, as an iteration does. Half the times cost a quarter."""
    kept = np.isin(conditions, ["b", "c"])
    x, labels = x[None, kept, :, ::2], (conditions[None, kept] == "b").astype(int)
    options = {"navg": 5, "time_win": 1, "time_step": 1, "nfolds": 3, "nrepeats": 1}
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        seconds, _ = timed(lambda: ct_decoding_kfold(x, labels, normalization=True, **options))
    return seconds * 4 / 3 / CORES  # As if it ran a process on each core.


def time_ours(server, epochs, **fields):
    """Seconds until the operation ends, and the scores."""
    seconds, result = timed(lambda: decode(server, *epochs, **fields))
    return seconds, server.read_array(output(result))


def cross_temporal(server, rng, rounds, counts, shape, average):
    """Seconds for an iteration: ours, MNE's and hand-tuned. Also the last input."""
    seconds = []
    for _ in range(rounds):
        x, conditions = simulate(rng, counts, *shape, 0.7, np.float32)
        epochs = [put_epochs(server, x, conditions)]
        elapsed, found = time_ours(server, epochs, cross_temporal=True, average=average)
        seconds.append(elapsed / len(found) / 100)
    peers = []
    for score in (with_mne, hand_tuned):
        elapsed, theirs = time_peer(score, x, conditions, average, rng)
        half = shape[1] // 2
        for part in (np.s_[half:, half:], np.s_[:half]):
            assert abs(found.mean(0)[part].mean() - theirs[part].mean()) < 0.04
        peers.append(elapsed)
    return statistics.median(seconds), *peers, (x, conditions)


@benchmark
def decoding(server, rng, rounds):
    ours, usual, tuned, last = cross_temporal(server, rng, rounds, STUDY_C, (70, 100), 5)
    work = "Cross-temporal decoding, 70 channels × 100 times, for each iteration"
    yield Row(work, ours, "MNE", usual, 100)
    yield Row(work, ours, "hand-tuned scikit-learn", tuned, 50)
    yield Row(work, ours, "NeuroRA", time_neurora(*last), None)

    people = [
        put_epochs(server, *simulate(rng, STUDY_C, 70, 100, 0.7, np.float32), f"p{person}")
        for person in range(18)
    ]
    whole, _ = time_ours(server, people, cross_temporal=True, average=5)
    work = "The same, 18 people × 36 pairs × 100 iterations"
    yield Row(work, whole, "MNE, extrapolated", usual * 18 * 36 * 100, 100)


@benchmark
def odd_decoding(server, rng, rounds):
    ours, usual, tuned, _ = cross_temporal(server, rng, rounds, [83, 61, 97, 70], (37, 53), 3)
    work = "Cross-temporal decoding, 37 channels × 53 times, averages of 3, for each iteration"
    yield Row(work, ours, "MNE", usual, 100)
    yield Row(work, ours, "hand-tuned scikit-learn", tuned, 50)


@benchmark
def single_trial_decoding(server, rng, _):
    times, folds = 32, 5
    x, conditions = simulate(rng, [1000, 1000], 306, times, 1.0, np.float32)
    epochs = [put_epochs(server, x, conditions)]

    def peer(classifier, step, processes=(1, CORES)):
        """One fold at every step-th time, scaled up. The faster of threads and processes."""
        x_part, cut = x[..., ::step].astype(float), len(x) * (folds - 1) // folds
        seconds = []
        for jobs in processes:
            model = make_pipeline(StandardScaler(), classifier)
            sliding = SlidingEstimator(model, n_jobs=jobs, verbose="error")
            if jobs > 1:  # Starts the processes.
                sliding.fit(x_part[:50], conditions[:50])
            elapsed, _ = timed(sliding.fit, x_part[:cut], conditions[:cut])
            scoring, found = timed(sliding.score, x_part[cut:], conditions[cut:])
            seconds.append((elapsed + scoring) * step * folds)
        return min(seconds), found[len(found) // 2 :].mean()

    peers = {
        "SVC": peer(SVC(kernel="linear"), max(times // max(CORES, 2), 1), [CORES]),
        "LinearSVC": peer(LinearSVC(), 2),
        "LogisticRegression": peer(LogisticRegression(), 1),
        "shrinkage LDA": peer(LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"), 2),
    }
    fastest = min(peers, key=peers.get)
    for classifier, like in (("svm", "SVC"), ("lda", "shrinkage LDA")):
        ours, found = time_ours(server, epochs, folds=folds, iterations=1, classifier=classifier)
        assert abs(found[0, times // 2 :].mean() - peers[like][1]) < 0.08
        work = (
            f"Single trials by {classifier.upper()}, 2,000 × 306 channels × {times} times, 5 folds"
        )
        for name in dict.fromkeys([like, fastest]):
            yield Row(work, ours, f"MNE with {name}", peers[name][0], 5)
