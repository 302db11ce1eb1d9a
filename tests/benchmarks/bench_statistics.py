"""The statistics service beside rsatoolbox and NumPy."""

import contextlib
import io
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import rsatoolbox
from scipy.spatial.distance import squareform

from tests.benchmarks.harness import Row, benchmark, race, timed
from tests.support.rdms import RSATOOLBOX_NAMES, put_rdms, run, simulate, table
from tests.support.server import ROOT


def store(server, name, given):
    server.call("CreateItem", name=name, data=given)
    return {"name": name}


def store_rdms(server, name, values):
    return store(server, name, put_rdms(server, values))


def race_slow_peer(rounds, draw, check, ours, peer):
    """Like race(), but the peer, which takes seconds to minutes, runs only in the first round."""
    first = race(1, draw, check, ours=ours, peer=peer)
    later = [timed(ours, draw())[0] for _ in range(rounds - 1)]
    return statistics.median([first["ours"], *later]), first["peer"]


def bootstrap_row(server, rng, rounds, measure, shape, resamples, target):
    def draw():
        people, models = simulate(rng, *shape)
        given = store_rdms(server, "models", models)
        return people, models, {"data": store_rdms(server, "people", people), "models": [given]}

    def ours(drawn):
        options = {"measure": measure, "resamples": resamples, "permutations": 0}
        return table(run(server, "Evaluate", **drawn[2], **options))

    def peer(drawn):
        data, method = rsatoolbox.rdm.RDMs(drawn[0]), RSATOOLBOX_NAMES[measure]
        models = [rsatoolbox.model.ModelFixed("model", rdm) for rdm in drawn[1]]
        with contextlib.redirect_stderr(io.StringIO()):  # Its progress bar.
            resampled = rsatoolbox.inference.eval_bootstrap(models, data, None, method, resamples)
        means = rsatoolbox.rdm.compare(rsatoolbox.rdm.RDMs(drawn[1]), data, method).mean(1)
        order = np.argsort(-means)
        return means[order], resampled.evaluations.std(0, ddof=1)[order]

    def check(ours, peer):
        np.testing.assert_allclose(ours["mean"], peer[0], atol=1e-9)
        np.testing.assert_allclose(ours["bootstrap_sd"], peer[1], rtol=5 / np.sqrt(resamples))

    work = "Two-factor bootstrap, {}, {} items × {} people × {} models, {:,} resamples"
    seconds = race_slow_peer(rounds, draw, check, ours, peer)
    return Row(
        work.format(measure, *shape, resamples), seconds[0], "rsatoolbox", seconds[1], target
    )


@benchmark
def bootstrap(server, rng, rounds):
    yield bootstrap_row(server, rng, rounds, "rho-a", (92, 16, 8), 1000, 200)
    yield bootstrap_row(server, rng, rounds, "pearson", (92, 16, 8), 1000, 100)
    yield bootstrap_row(server, rng, rounds, "spearman", (37, 23, 3), 200, None)


def rdm_row(server, rng, rounds, shape, target):
    def draw():
        values = rng.standard_normal(shape, np.float32)
        return values, store(server, "features", server.put_array(values, ["stimulus", "unit"]))

    def ours(drawn):
        return run(server, "ComputeRdm", features=drawn[1], distance="correlation")

    def peer(drawn):
        return rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(drawn[0]), "correlation")

    def check(ours, peer):
        found = server.read_array(ours.outputs[0])
        np.testing.assert_allclose(found, peer.dissimilarities[0], atol=1e-5)

    seconds = race_slow_peer(rounds, draw, check, ours, peer)
    work = "Correlation RDM, {:,} × {:,}".format(*shape)
    return Row(work, seconds[0], "rsatoolbox", seconds[1], target)


def kernel_row(rng, rounds, shape, target):
    ours, peer = [], []
    with tempfile.TemporaryDirectory() as folder:
        features, out = Path(folder, "features"), Path(folder, "rdm")
        for _ in range(rounds):
            values = rng.standard_normal(shape, np.float32)
            values.tofile(features)
            command = [ROOT / "build/benchmarks/rdm_kernel", *map(str, shape), features, out]
            ours.append(float(subprocess.check_output(command)))
            np.corrcoef(values)  # Ours is timed warm too.
            seconds, matrix = timed(np.corrcoef, values)
            peer.append(seconds)
            expected = squareform(1 - matrix, checks=False)
            np.testing.assert_allclose(np.fromfile(out), expected, atol=1e-6)
    work = "Correlation RDM, {:,} × {:,}, the kernel alone".format(*shape)
    return Row(work, statistics.median(ours), "numpy.corrcoef", statistics.median(peer), target)


@benchmark
def rdm(server, rng, rounds):
    yield rdm_row(server, rng, rounds, (1854, 4096), 50)
    yield kernel_row(rng, rounds, (1854, 4096), 2)
    yield kernel_row(rng, rounds, (451, 25_087), None)


def comparison_row(server, rng, rounds, measure, stimuli, target):
    def draw():
        data, models = simulate(rng, stimuli, 1, 8)
        rdms, against = store_rdms(server, "data", data), store_rdms(server, "models", models)
        return data, models, {"rdms": [rdms], "against": [against]}

    def ours(drawn):
        return table(run(server, "Compare", **drawn[2], measure=measure))["value"]

    def peer(drawn):
        return rsatoolbox.rdm.compare(drawn[0], drawn[1], RSATOOLBOX_NAMES[measure])[0]

    def check(ours, peer):
        np.testing.assert_allclose(ours, peer, atol=1e-9)

    seconds = race_slow_peer(rounds, draw, check, ours, peer)
    work = f"{measure} of 8 models with one {stimuli:,}-item RDM"
    return Row(work, seconds[0], "rsatoolbox", seconds[1], target)


@benchmark
def comparison(server, rng, rounds):
    yield comparison_row(server, rng, rounds, "rho-a", 1854, 15)
    yield comparison_row(server, rng, rounds, "tau-a", 1854, 10)
    yield comparison_row(server, rng, rounds, "tau-a", 613, None)


def permutation_row(server, rng, rounds, stimuli, target, permutations=10_000):
    def draw():
        rdms = np.array([simulate(rng, stimuli, 1, 1)[0][0] for _ in range(2)])
        return rdms, store_rdms(server, "rdms", rdms)

    def ours(drawn):
        result = run(server, "Compare", rdms=[drawn[1]], permutations=permutations)
        return table(result)["p"][0]

    def peer(drawn):
        """Ranks once, then gathers and multiplies batches that fit the cache."""
        x, y = drawn[0].argsort().argsort().astype(float)
        square, (a, b), as_high = squareform(x), np.triu_indices(stimuli, 1), 0
        batch, observed = max(1, 42_000 // len(x)), x @ y
        cells, columns, values = (np.empty((batch, len(x)), dtype) for dtype in (int, int, float))
        orders = rng.permuted(np.tile(np.arange(stimuli), (permutations, 1)), axis=1)
        for some in orders.reshape(-1, batch, stimuli):
            (some * stimuli).take(a, 1, cells, "clip")
            cells += some.take(b, 1, columns, "clip")
            as_high += (square.take(cells, None, values, "clip") @ y >= observed).sum()
        return (as_high + 1) / (permutations + 1)

    def check(ours, peer):
        assert abs(ours - peer) < 5 * np.sqrt(0.5 / permutations)

    seconds = race(rounds, draw, check, ours=ours, peer=peer)
    work = f"Label permutation test, {stimuli} items, {permutations:,} permutations"
    return Row(work, seconds["ours"], "a vectorised NumPy loop", seconds["peer"], target)


@benchmark
def permutation(server, rng, rounds):
    yield permutation_row(server, rng, rounds, 92, 10)
    yield permutation_row(server, rng, rounds, 211, None)
