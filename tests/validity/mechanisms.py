"""Prints the recovery table of docs/mechanisms.md: how often each mechanism is chosen.

Each run simulates 18 participants whose geometry is a network's RDM, at a layer drawn anew. A
case names the way from there to neural RDMs, and the level of the noise.
"""

import argparse
import collections
import itertools
import shutil
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from examples.simulation import eeg
from tests.support.neural import MECHANISMS, put_epochs, put_network, put_neural, reordered
from tests.support.operations import attributes_of, labels_of
from tests.support.rdms import table
from tests.support.server import SHARED_DATA, Server

TRUTHS = ["fatigue", "sharpening", "no suppression", "other classes", "noise"]
CASES = [("direct", 0.2), ("crossnobis", 0.1), ("decode", 0.1), ("decode", 1.0)]
VERDICTS = [*MECHANISMS, "undecided"]
LAYERS = ["conv1_2", "conv2_2", "conv3_2", "conv4_1", "conv4_3", "conv5_2", "fc6", "fc8"]
SAMPLING = eeg.Sampling(channels=16, rate=12.5, start=0, samples=10)


def geometry(truth, network, rng):
    """A square RDM, from a network's [mechanism, layer, pair]."""
    if truth == "noise":
        return np.zeros((9, 9))
    if truth == "other classes":
        return squareform(pdist(np.repeat(rng.normal(size=(3, 2)), 3, axis=0), "sqeuclidean"))
    return squareform(rng.choice(network[TRUTHS.index(truth)]))


def neural_rdms(server, rdm, way, noise, rng, participants):
    if way == "direct":
        rdms = noise * rng.normal(size=(participants, SAMPLING.samples, 36))
        if rdm.any():
            rdms[:, 3:8] += stats.zscore(squareform(rdm))
        return put_neural(server, rdms)
    epochs = []
    for index in range(participants):
        own = eeg.simulate_epochs(rdm, eeg.trial_counts(rng), rng, noise, sampling=SAMPLING)
        conditions = [eeg.CONDITIONS[each] for each in own.conditions]
        timing = {"rate": SAMPLING.rate, "start": SAMPLING.start}
        epochs.append(put_epochs(server, own.volts, conditions, own.runs, f"s{index}", **timing))
    source = {"epochs": epochs, "keep_unbalanced": True}
    if way == "decode":
        decoded = server.run("Decode", epochs=epochs, average=5, iterations=10)
        source = {"accuracies": {"digest": decoded.outputs[0].digest}}
    return {"digest": server.run("ComputeNeuralRdms", **source).outputs[0].digest}


def verdict(server, network, truth, way, noise, rng, participants=18):
    data = neural_rdms(server, geometry(truth, network, rng), way, noise, rng, participants)
    trained = put_network(server, network)
    result = server.run("TestSuppression", data=data, trained=trained, permutations=1000)
    found = table(result)
    return next(iter(found["mechanism"][found["chosen"] == "yes"]), "undecided")


def network_rdms(stimuli):
    """VGG-16's [mechanism, layer, pair], for images named stimuli_f001.bmp and so on."""
    with tempfile.TemporaryDirectory() as folder, Server(f"{folder}/home") as server:
        images = Path(folder, "images")
        for kind in eeg.CLASSES:
            (images / kind).mkdir(parents=True)
            for image in stimuli.glob(f"stimuli_{kind[0]}*"):
                shutil.copy(image, images / kind)
        result = server.run(
            "ComputeLayerSuppressionRdms",
            stimuli={"digest": server.import_path("stimuli", images).digest},
            model={"name": "vgg16"},
            layers=LAYERS,
        )
        settings, conditions = attributes_of(result, 0)["mechanism"], labels_of(result)["pair"]
        rdms = server.read_array(result.outputs[0])[[settings.index(m) for m in MECHANISMS]]
        return reordered(rdms, [conditions.index(each) for each in eeg.CONDITIONS])


def share(count, runs):
    interval = stats.binomtest(count, runs).proportion_ci(method="wilson")
    return f"{count / runs:.0%} ({100 * interval.low:.0f}–{100 * interval.high:.0f})"


def case(text):
    way, noise = text.split(":")
    if way not in dict(CASES):
        raise ValueError(way)
    return way, float(noise)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=case, default=CASES, help="such as decode:2")
    parser.add_argument("--runs", type=int, default=200, help="of each row")
    parser.add_argument("--truth", nargs="+", choices=TRUTHS, default=TRUTHS)
    parser.add_argument("--stimuli", type=Path, default=SHARED_DATA / "lu-ku/stimuli")
    parser.add_argument("--network", type=Path, help="an .npy file that keeps the network's RDMs")
    options = parser.parse_args()
    if options.network and options.network.exists():
        network = np.load(options.network)
    elif not options.stimuli.is_dir():
        parser.error(f"There is no {options.stimuli}. Give Lu and Ku's images with --stimuli.")
    else:
        network = network_rdms(options.stimuli)
        if options.network:
            np.save(options.network, network)

    print("| Way | Noise | Built from | Runs | Fatigue | Sharpening | None | Undecided |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    for (way, noise), truth in itertools.product(options.cases, options.truth):
        rng = np.random.default_rng([TRUTHS.index(truth), round(100 * noise)])
        with (
            tempfile.TemporaryDirectory() as home,
            Server(home, LIKENESS_DISK_BUDGET="500MB") as server,
        ):
            counts = collections.Counter(
                verdict(server, network, truth, way, noise, rng) for _ in range(options.runs)
            )
        shares = " | ".join(share(counts[each], options.runs) for each in VERDICTS)
        print(f"| {way} | {noise:g} | {truth} | {options.runs} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
