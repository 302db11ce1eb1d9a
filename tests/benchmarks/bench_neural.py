"""RDMs over time, their correlation with models, and suppression, beside their peers."""

import contextlib
import io
from functools import partial

import numpy as np
import rsatoolbox
from mne.stats import permutation_cluster_1samp_test
from neurora.corr_cal_by_rdm import rdms_corr
from scipy import stats
from scipy.spatial.distance import squareform

from examples.simulation import eeg
from tests.benchmarks.bench_statistics import race_slow_peer, store
from tests.benchmarks.harness import Row, benchmark, race, timed
from tests.support import neural
from tests.support.messages import output
from tests.support.operations import put, run_job

SAMPLING = eeg.Sampling(rate=50, samples=100)


def rdm_row(server, rng, rounds, distance, participants=4):
    def draw():
        rdm = squareform(rng.uniform(size=36))
        people = [
            eeg.simulate_epochs(rdm, eeg.trial_counts(rng), rng, sampling=SAMPLING)
            for _ in range(participants)
        ]
        given = [
            neural.put_epochs(server, own.volts, map(str, own.conditions), own.runs, f"s{index}")
            for index, own in enumerate(people)
        ]
        return people, [store(server, each["label"], each) for each in given]

    def ours(drawn):
        fields = {"distance": distance, "keep_unbalanced": True}
        return run_job(server, "ComputeNeuralRdms", epochs=drawn[1], **fields)

    def movie(own):
        samples, noise = own.volts / np.float64(eeg.MICROVOLT), None
        if distance == "crossnobis":  # From the same 17 times as ours.
            residuals, df = neural.residuals_about(samples[..., ::6], own.conditions * 9 + own.runs)
            noise = rsatoolbox.data.prec_from_residuals(residuals, df, "shrinkage_diag")
        data = rsatoolbox.data.TemporalDataset(
            samples,
            obs_descriptors={"condition": own.conditions, "run": own.runs},
            time_descriptors={"time": SAMPLING.times()},
        )
        return rsatoolbox.rdm.calc_rdm_movie(data, distance, "condition", noise, "run")

    def check(ours, peer):
        expected = [each.dissimilarities for each in peer]
        np.testing.assert_allclose(server.read_array(ours.outputs[0]), expected, atol=1e-9)

    seconds = race_slow_peer(rounds, draw, check, ours, lambda drawn: list(map(movie, drawn[0])))
    work = f"RDMs by {distance}, {participants} people × 890 trials × 70 channels × 100 times"
    return Row(work, seconds[0], "rsatoolbox", seconds[1], 2)


@benchmark
def neural_rdms(server, rng, rounds):
    yield rdm_row(server, rng, rounds, "crossnobis")
    yield rdm_row(server, rng, rounds, "correlation")


def correlate_row(server, rng, rounds, times, measure, peer_name, peer):
    """peer(models, RDMs) gives [participant, ..., model]."""

    def draw():
        rdms, models = rng.integers(50, 100, (18, *times, 36)) / 100, rng.uniform(size=(8, 36))
        given = store(server, "models", put(server, models, layer=None, pair=eeg.CONDITIONS))
        data = store(server, "eeg", neural.put_neural(server, rdms))
        return models, rdms, {"data": data, "models": [given]}

    def check(ours, peer):
        found = server.read_array(ours.outputs[0])[:, 0]
        np.testing.assert_allclose(np.moveaxis(found, 1, -1), peer, atol=1e-12)

    seconds = race(
        rounds,
        draw,
        check,
        ours=lambda drawn: run_job(server, "Correlate", **drawn[2], measure=measure),
        peer=lambda drawn: peer(*drawn[:2]),
    )
    shape = " × ".join(map(str, times))
    work = f"{measure.capitalize()} of 8 models with 18 people × {shape} times"
    return Row(work, seconds["ours"], peer_name, seconds["peer"], 2)


def by_rsatoolbox(models, rdms):
    given = (rsatoolbox.rdm.RDMs(each) for each in (rdms.reshape(-1, 36), models))
    return rsatoolbox.rdm.compare(*given, "rho-a").reshape(*rdms.shape[:-1], -1)


def by_neurora(models, rdms):
    places = squareform(np.arange(36))
    squares = [each[..., places] * (1 - np.eye(9)) for each in (models, rdms)]
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        return rdms_corr(*squares)[..., 0]


@benchmark
def correlate(server, rng, rounds):
    yield correlate_row(server, rng, rounds, (100, 100), "spearman", "SciPy", neural.spearman)
    yield correlate_row(server, rng, 1, (53, 47), "rho-a", "rsatoolbox", by_rsatoolbox)
    yield correlate_row(server, rng, 1, (100,), "spearman", "NeuroRA", by_neurora)


@benchmark
def suppression(server, rng, rounds):
    trained, untrained = (neural.toy_network(rng, layers=8) for _ in range(2))
    networks = {
        "trained": neural.put_network(server, trained),
        "untrained": neural.put_network(server, untrained, "untrained"),
    }
    seconds = []
    for _ in range(rounds):
        rdms = 0.5 + 0.05 * rng.normal(size=(18, 100, 100, 36))
        rdms[:, 35:55, 35:55] += 0.2 * trained[0, 3]
        data = store(server, "eeg", neural.put_neural(server, rdms))
        elapsed, result = timed(partial(server.run, "TestSuppression", data=data, **networks))
        seconds.append(elapsed)
    assert result.finding.startswith("Fatigue is chosen")

    # The peers give valid similarity alone, and test only the first of its 24 maps.
    scoring, scores = timed(neural.spearman, np.reshape([trained, untrained], (48, 36)), rdms)
    valid = scores[..., :24] - scores[..., 24:]
    found = server.read_array(output(result, "similarity")).reshape(18, 24, 100, 100)
    np.testing.assert_allclose(np.moveaxis(found, 1, -1), valid, atol=1e-12)
    options = {"threshold": stats.t.isf(0.05, 17), "tail": 1, "verbose": False}
    test = partial(permutation_cluster_1samp_test, valid[..., 0], **options)
    test(n_permutations=2)  # What it does only once must not count 24 times.
    testing, _ = timed(partial(test, n_permutations=5000))
    work = "Suppression, 18 people × 100 × 100 times × 8 layers × 3 settings × 2 networks"
    yield Row(work, np.median(seconds), "SciPy and MNE, extrapolated", scoring + 24 * testing, 2)
